"""Decoding video, a frame at a time."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

import cv2
import numpy as np

from ..arrays import Pixels
from ..errors import GaitbenchError
from . import limits
from .folders import File, suffix_of

Item = TypeVar("Item")

_COUNTED = {"avi", "mp4", "m4v", "mov"}  # Other containers only estimate their number of frames.


def video_frames(file: File) -> Iterator[Pixels]:
    """Yield `[height, width, 3]` in blue, green and red."""
    # Given a path, FFmpeg would act on patterns and protocols in it. A stream is only bytes.
    with file.open() as stream:
        capture = cv2.VideoCapture(stream, cv2.CAP_FFMPEG, [])  # type: ignore[call-overload, unused-ignore]
        try:
            yield from _decoded(capture, file)
        finally:
            capture.release()


def spread(items: Iterable[Item], most: int) -> list[Item]:
    """Return from half of `most` to `most` items, evenly spaced, holding no more at any time."""
    kept: list[Item] = []
    step = 1
    for index, item in enumerate(items):
        if index % step == 0:
            kept.append(item)
            if len(kept) > most:
                kept, step = kept[::2], step * 2
    return kept


def _decoded(capture: cv2.VideoCapture, file: File) -> Iterator[Pixels]:
    declared = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    sides = capture.get(cv2.CAP_PROP_FRAME_WIDTH), capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
    if max(sides) > limits.IMAGE_SIDE:
        raise _refusal(file, f"it is over {limits.IMAGE_SIDE} pixels a side")
    count = 0
    while (frame := capture.read()[1]) is not None:
        count += 1
        limits.check_length(count, file.where)
        yield np.asarray(frame, np.uint8)
    if not count:
        raise _refusal(file, "it is damaged, no video, or in a codec that OpenCV lacks")
    # With some slack, since an edited file may declare a few frames that it never shows.
    if suffix_of(file.name) in _COUNTED and count < 0.9 * declared - 2:
        raise _refusal(file, f"it ends after {count:,} of its {declared:,} frames")


def _refusal(file: File, cause: str) -> GaitbenchError:
    return GaitbenchError(
        f"Can't decode {file.where}: {cause}. "
        "Replace it, or convert it to H.264 in .mp4, and add the data again."
    )
