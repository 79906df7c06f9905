"""Recordings that are videos: of masks, or from a camera."""

from collections.abc import Iterator, Mapping

import cv2
import numpy as np

from ...arrays import Pixels
from ...errors import GaitbenchError
from ...files.folders import IMAGE_SUFFIXES, VIDEO_SUFFIXES, File, suffix_of
from ...files.images import decode
from ...files.tree import Tree
from ...files.video import shrunk, spread, video_frames
from ..recordings import Recording
from ..silhouette_checks import are_masks
from .background_subtraction import LEAST_HEIGHT, SHAKY, Background
from .path_labels import PathPattern

_COST_IN_FRAMES = 2000  # A video takes about as long as this many silhouette files.
_SAMPLES = 40


class UnsuitedVideoError(GaitbenchError):
    """Background subtraction can't find the walker in a video, though a model may."""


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
    """Return a whole video as one walk. `empty` shows the scene alone; by default, the median does.

    A video from a camera is split into passes when it is added. Only a data set that was stored
    without its passes reads one in this way.
    """
    reader = Video(video, empty)
    return Recording(
        labels,
        video.where,
        _COST_IN_FRAMES,
        reader.masks,
        footage=reader.footage,
        colour=reader.colour,
        in_colour=reader.in_colour,
        video=reader,
    )


class Video:
    """Reads one video. It remembers whether that is in colour, which takes a pass to find out."""

    length = _COST_IN_FRAMES

    def __init__(self, file: File, empty: File | None = None) -> None:
        self.file, self.empty = file, empty
        self._in_colour: bool | None = None
        self.drifts = False
        """Whether `walkers` has found that the camera moves a little."""

    def in_colour(self) -> bool:
        """Tell whether it comes from a camera, even a grey one, and is not a video of masks."""
        if self._in_colour is None:
            self._sampled()
        return bool(self._in_colour)

    def masks(self) -> Iterator[Pixels]:
        return (mask for _, mask in self.footage())

    def colour(self) -> Iterator[tuple[Pixels | None, Pixels]]:
        return ((frame if self._in_colour else None, mask) for frame, mask in self.footage())

    def footage(self) -> Iterator[tuple[Pixels, Pixels]]:
        for frame, masks in self.walkers():
            is_whole = masks and not (self._in_colour and masks[0][:, [0, -1]].any())
            yield frame, masks[0] if is_whole else np.zeros(frame.shape[:2], np.uint8)

    def walkers(self) -> Iterator[tuple[Pixels, list[Pixels]]]:
        """Yield each frame with its walkers' masks, by background subtraction, largest first."""
        samples = self._sampled()
        if not self._in_colour:
            return ((frame, [_white(frame)]) for frame in video_frames(self.file))
        background = _background(self.file, samples, self.empty)
        self.drifts = background.drifts
        frames = map(shrunk, video_frames(self.file))
        return ((frame, background.walkers(frame)) for frame in frames)

    def _sampled(self) -> list[Pixels]:
        samples = _sample(self.file)
        self._in_colour = not are_masks(frame[::2, ::2] for frame in samples)
        return samples


def _white(frame: Pixels) -> Pixels:
    return np.asarray((cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) > 127) * np.uint8(255))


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
        raise UnsuitedVideoError(
            f"Most of the picture in {video.where} differs{against} from frame to frame: the "
            "camera moves, or the light flickers. Film from a tripod, or use another --segmenter."
        )
    if background.has_shadow:
        raise UnsuitedVideoError(
            f"The masks found in {video.where} are too wide for a person: there is a sharp shadow, "
            "or some clothes have the background's colour. Use another --segmenter."
        )
    if not empty and not background.crossed and background.tallest >= LEAST_HEIGHT:
        raise UnsuitedVideoError(
            f"The walker in {video.where} stays in one part of the picture, as on a treadmill or "
            "towards the camera, so the scene behind them is never seen. Give a picture or a video "
            "of the empty scene as its `background`, or use another --segmenter."
        )
    return background


def _sample(file: File) -> list[Pixels]:
    if suffix_of(file.name) in IMAGE_SUFFIXES:
        return [shrunk(decode(file.read(), file.where, colour=True))]
    return spread(map(shrunk, video_frames(file)), _SAMPLES)
