"""Walks that are videos: of masks, or in colour from a fixed camera."""

from collections.abc import Iterator, Mapping

import cv2
import numpy as np

from ...arrays import Pixels
from ...errors import GaitbenchError
from ...files.folders import IMAGE_SUFFIXES, VIDEO_SUFFIXES, File, suffix_of
from ...files.images import decode
from ...files.tree import Tree
from ...files.video import spread, video_frames
from ..recordings import Recording
from ..silhouette_checks import are_masks
from .background_subtraction import SHAKY, Background
from .path_labels import PathPattern

_COST_IN_FRAMES = 2000  # A video takes about as long as this many silhouette files.
_SAMPLES = 40
_LONGEST_SIDE = 960
_LEAST_HEIGHT = 24
_LEAST_SHARE = 0.25  # of the walker's greatest height: enough for a walk towards the camera


def video_files(
    tree: Tree, pattern: PathPattern, backgrounds: PathPattern | None = None
) -> Iterator[Recording]:
    """Yield a walk for each video that matches.

    Its background is the video or image that matches `backgrounds`, with the same labels.
    """
    shared = list(backgrounds.regex.groupindex) if backgrounds else []
    found = backgrounds.files(tree.folders, VIDEO_SUFFIXES | IMAGE_SUFFIXES) if backgrounds else ()
    by_labels = {tuple(map(labels.get, shared)): file for labels, file in found}
    background_files, without = set(by_labels.values()), []
    for labels, video in pattern.files(tree.folders, VIDEO_SUFFIXES):
        if video in background_files:
            continue
        background = by_labels.get(tuple(map(labels.get, shared)))
        if backgrounds and background is None:
            without.append(video.where)
        yield video_walk(labels, video, background)
    if without:
        tree.remarks.append(
            f"{len(without):,} of the videos have no background video, such as {without[0]}. "
            "The median of their own frames was used."
        )


def video_walk(labels: Mapping[str, str], video: File, empty: File | None = None) -> Recording:
    """Return a video as a walk. `empty` shows the scene alone; by default, the median does."""
    reader = _VideoReader(video, empty)
    return Recording(
        labels,
        video.where,
        _COST_IN_FRAMES,
        reader.masks,
        footage=reader.footage,
        colour=reader.colour,
        in_colour=reader.in_colour,
    )


class _VideoReader:
    """Reads one video. It remembers whether that is in colour, which takes a pass to find out."""

    def __init__(self, video: File, empty: File | None) -> None:
        self._video, self._empty = video, empty
        self._in_colour: bool | None = None

    def in_colour(self) -> bool:
        if self._in_colour is None:
            self._sampled()
        return bool(self._in_colour)

    def masks(self) -> Iterator[Pixels]:
        return (mask for _, mask in self.footage())

    def colour(self) -> Iterator[tuple[Pixels | None, Pixels]]:
        return ((frame if self._in_colour else None, mask) for frame, mask in self.footage())

    def footage(self) -> Iterator[tuple[Pixels, Pixels]]:
        samples = self._sampled()
        if not self._in_colour:
            return ((frame, _white(frame)) for frame in video_frames(self._video))
        return _subtracted(self._video, samples, self._empty)

    def _sampled(self) -> list[Pixels]:
        samples = _sample(self._video)
        self._in_colour = not are_masks(frame[::2, ::2] for frame in samples)
        return samples


def _white(frame: Pixels) -> Pixels:
    return np.asarray((cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) > 127) * np.uint8(255))


def _subtracted(
    video: File, samples: list[Pixels], empty: File | None
) -> Iterator[tuple[Pixels, Pixels]]:
    """Yield each frame with its walker's mask, by background subtraction. It is blank for none."""
    background = _background(video, samples, empty)
    del samples
    for frame in map(_shrunk, video_frames(video)):
        mask = background.walker(frame)
        left, _, width, height = cv2.boundingRect(mask)
        # Half a person at the picture's edge, or a stirring leaf, would be scaled to full height.
        whole = left > 0 and left + width < mask.shape[1]
        tall = height >= max(_LEAST_HEIGHT, _LEAST_SHARE * background.tallest)
        yield frame, mask if whole and tall else np.zeros_like(mask)


def _background(video: File, samples: list[Pixels], empty: File | None) -> Background:
    scene = _sample(empty) if empty else samples
    if empty and scene[0].shape != samples[0].shape:
        raise GaitbenchError(
            f"{video.where} and its background, {empty.where}, differ in size. "
            "Give a background from the same camera."
        )
    background = Background(scene, samples)
    if background.noise > SHAKY:
        against = f" from {empty.where}" if empty else ""
        raise GaitbenchError(
            f"Most of the picture in {video.where} differs{against} from frame to frame: the "
            "camera moves, or the light flickers. Film from a tripod, or segment it into masks "
            "and add those."
        )
    if background.has_shadow:
        raise GaitbenchError(
            f"The masks found in {video.where} are too wide for a person: there is a sharp shadow, "
            "or some clothes have the background's colour. Segment it into masks, and add those."
        )
    if not empty and not background.crossed and background.tallest >= _LEAST_HEIGHT:
        raise GaitbenchError(
            f"The walker in {video.where} stays in one part of the picture, as on a treadmill or "
            "towards the camera, so the scene behind them is never seen. Give a picture or a video "
            "of the empty scene as its `background`, or cut out the time spent standing."
        )
    return background


def _sample(file: File) -> list[Pixels]:
    if suffix_of(file.name) in IMAGE_SUFFIXES:
        return [_shrunk(decode(file.read(), file.where, colour=True))]
    return spread(map(_shrunk, video_frames(file)), _SAMPLES)


def _shrunk(frame: Pixels) -> Pixels:
    scale = _LONGEST_SIDE / max(frame.shape)
    if scale >= 1:
        return frame
    small = cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.uint8)
