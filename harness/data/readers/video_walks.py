"""Walks that are videos: of masks, or in colour from a fixed camera."""

from collections.abc import Iterator, Mapping

import cv2
import numpy as np

from ...arrays import Pixels
from ...errors import GaitbenchError
from ...files.folders import IMAGE_SUFFIXES, File, suffix_of
from ...files.images import decode
from ...files.video import spread, video_frames
from ..recordings import Recording
from ..silhouette_checks import are_masks
from .background_subtraction import SHAKY, Background

_COST_IN_FRAMES = 2000  # A video takes about as long as this many silhouette files.
_SAMPLES = 40
_LONGEST_SIDE = 960
_LEAST_HEIGHT = 24
_LEAST_SHARE = 0.25  # of the walker's greatest height: enough for a walk towards the camera


def video_walk(labels: Mapping[str, str], video: File, empty: File | None = None) -> Recording:
    """`empty` shows the scene with nobody in it. Without one, the video's own median serves."""
    film = _Film(video, empty)
    return Recording(
        labels,
        video.where,
        _COST_IN_FRAMES,
        film.masks,
        footage=film.footage,
        colour=film.colour,
        in_colour=film.in_colour,
    )


class _Film:
    """It remembers whether its video shows a scene or only masks, which takes a pass to tell."""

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
        return _subtracted(self._video, _background(self._video, samples, self._empty))

    def _sampled(self) -> list[Pixels]:
        samples = _sample(self._video)
        self._in_colour = not are_masks(frame[::2, ::2] for frame in samples)
        return samples


def _white(frame: Pixels) -> Pixels:
    return np.asarray((cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) > 127) * np.uint8(255))


def _subtracted(video: File, background: Background) -> Iterator[tuple[Pixels, Pixels]]:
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
