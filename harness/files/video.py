"""Decoding video, a frame at a time."""

import io
import re
from collections.abc import Iterable, Iterator
from typing import TypeVar

import cv2
import numpy as np

from ..arrays import Pixels
from ..errors import GaitbenchError
from . import limits
from .folders import File
from .video_containers import counts_frames, is_cut_short, shown_seconds

Item = TypeVar("Item")

_LONGEST_SIDE = 960

# Whatever a file's name, FFmpeg would open the files that a playlist names. No container starts so.
_TEXT = re.compile(rb"#EXTM3U|[ -~\s]{20}")


class _Stream(io.BufferedReader):  # type: ignore[type-arg, unused-ignore]
    """A stream whose `seek` never raises. OpenCV would crash if a damaged video made it raise."""

    def seek(self, offset: int, whence: int = 0, /) -> int:
        try:
            return super().seek(offset, whence)
        except (OSError, ValueError, OverflowError):
            return -1


def video_frames(file: File, seek: int = 0) -> Iterator[Pixels]:
    """Yield `[height, width, 3]` in blue, green and red.

    `seek` jumps to a frame's time. In some files it lands on another frame, so check the result.
    """
    # Given a path, FFmpeg would act on patterns and protocols in it. A stream is only bytes.
    with _Stream(file.open()) as stream:
        if _TEXT.match(stream.read(20)):
            raise _decode_error(file, "it is text, such as a playlist, and no video")
        cut_short, counted, seconds = (
            is_cut_short(stream),
            counts_frames(stream),
            shown_seconds(stream),
        )
        stream.seek(0)
        capture = cv2.VideoCapture(stream, cv2.CAP_FFMPEG, [])  # type: ignore[call-overload, unused-ignore]
        try:
            declared = int(capture.get(cv2.CAP_PROP_FRAME_COUNT)) if counted else 0
            if seconds:
                declared = min(declared, round(seconds * capture.get(cv2.CAP_PROP_FPS)))
            if seek:
                capture.set(cv2.CAP_PROP_POS_FRAMES, seek)
            yield from _decoded(capture, file, declared - seek, cut_short)
        finally:
            capture.release()


def shrunk(frame: Pixels) -> Pixels:
    """Return a frame at the size at which people are looked for in it."""
    scale = _LONGEST_SIDE / max(frame.shape)
    if scale >= 1:
        return frame
    small = cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.uint8)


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


def _decoded(
    capture: cv2.VideoCapture, file: File, declared: int, cut_short: bool
) -> Iterator[Pixels]:
    sides = capture.get(cv2.CAP_PROP_FRAME_WIDTH), capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
    if max(sides) > limits.IMAGE_SIDE:
        raise _decode_error(file, f"it is over {limits.IMAGE_SIDE} pixels a side")
    limits.check_length(declared, file.where)
    count = 0
    while (frame := capture.read()[1]) is not None:
        count += 1
        limits.check_length(count, file.where)
        yield np.asarray(frame, np.uint8)
    if not count:
        unknown = "it is damaged, no video, or in a codec that OpenCV lacks"
        raise _decode_error(file, "it is damaged, and cut short" if cut_short else unknown)
    if cut_short:
        raise _decode_error(file, f"it is cut short, and ends after {count:,} frames")
    # With some slack, since an edited file may declare a few frames that it never shows.
    if count < 0.9 * declared - 2:
        raise _decode_error(file, f"it ends after {count:,} of its {declared:,} frames")


def _decode_error(file: File, cause: str) -> GaitbenchError:
    return GaitbenchError(
        f"Can't decode {file.where}: {cause}. "
        "Replace it, or convert it to H.264 in .mp4, and add the data again."
    )
