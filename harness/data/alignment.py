"""Scaling and centring silhouettes, bit for bit as published checkpoints expect them."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import cv2
import numpy as np

from ..arrays import Ints, Pixels

Alignment = Callable[[Iterable[Pixels], int], Iterator[Pixels | None]]
"""Takes a walk's frames and a height. Yields each frame at that height, or None to drop it."""

BLANK_SUM = 10_000
ALIGNED_SHAPES = {(64, 64), (64, 44), (128, 128), (128, 88)}


def align(frame: Pixels, height: int) -> Pixels | None:
    """Return the person, `height` tall, in the middle of a square; None for a blank frame."""
    row_sums = _row_sums(frame)
    if row_sums.sum() <= BLANK_SUM:
        return None
    person = _rescale(_lit_rows(frame, row_sums), height)
    centre = _centre_column(person)
    return _square_about(person, centre) if centre else None


def source_pixels(frame: Pixels, height: int) -> tuple[Ints, Ints]:
    """Return the row of a frame that each row of `align` shows, and the same for the columns.

    The columns may lie outside the frame. The frame must not be empty.
    """
    row_sums = _row_sums(frame)
    lit = _lit_rows(frame, row_sums)
    person, steps = _rescale(lit, height), np.arange(height) + 0.5
    rows = np.flatnonzero(row_sums)[0] + steps * len(lit) / height
    columns = (steps + _centre_column(person) - height // 2) * lit.shape[1] / person.shape[1]
    return np.floor(rows).astype(np.int64), np.floor(columns).astype(np.int64)


def align_by_area(frame: Pixels, height: int) -> Pixels:
    """As `align`, but resize by area and keep every frame, as CCPG's checkpoints expect."""
    if not frame.any():
        return np.zeros((height, height), np.uint8)
    person = _rescale(_lit_rows(frame, _row_sums(frame)), height, cv2.INTER_AREA)
    return _square_about(person, _centre_column(person))


def align_walk(
    frames: Iterable[Pixels], height: int, each: Callable[[Pixels, int], Pixels | None] = align
) -> Iterator[Pixels | None]:
    """Align each frame, unless all have a shape that only aligned frames have."""
    frames = iter(frames)
    held: list[Pixels] = []
    for frame in frames:
        held.append(frame)
        if frame.shape not in ALIGNED_SHAPES or frame.shape != held[0].shape:
            return (each(raw, height) for raw in chain(held, frames))
    return (_rescale(aligned, height) if aligned.any() else None for aligned in held)


def align_each(frames: Iterable[Pixels], height: int) -> Iterator[Pixels | None]:
    """Align each frame, whatever its shape."""
    return (align(frame, height) for frame in frames)


def stretch(frames: Iterable[Pixels], height: int) -> Iterator[Pixels]:
    """Resize each frame to a square and keep them all, as CASIA-E's checkpoints expect."""
    for frame in frames:
        yield frame if len(frame) == height else np.asarray(cv2.resize(frame, (height, height)))


def only_scale(frames: Iterable[Pixels], height: int) -> Iterator[Pixels]:
    """Bring frames that are known to be aligned to a height, and keep them all."""
    return (_rescale(frame, height) for frame in frames)


def scale_energy(images: Iterable[Pixels], height: int) -> Iterator[Pixels | None]:
    """Bring energy images to a height. One that is wider than it is high was never aligned."""
    for image in images:
        if image.shape[1] > image.shape[0]:
            yield align(image, height)
        else:
            yield _rescale(image, height, cv2.INTER_AREA)


def _row_sums(frame: Pixels) -> Ints:
    return np.asarray(cv2.reduce(frame, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S), np.int32).ravel()


def _lit_rows(frame: Pixels, row_sums: Ints) -> Pixels:
    # The full width is kept: cropping to the person would move the filter's sample points.
    (rows,) = row_sums.nonzero()
    return frame[rows[0] : rows[-1] + 1]


def _square_about(person: Pixels, centre: int) -> Pixels:
    height = len(person)
    left = centre - height // 2
    kept = person[:, max(left, 0) : left + height]
    square = np.zeros((height, height), np.uint8)
    start = max(-left, 0)
    square[:, start : start + kept.shape[1]] = kept
    return square


def _rescale(frame: Pixels, height: int, interpolation: int = cv2.INTER_CUBIC) -> Pixels:
    # A very thin frame keeps one column. Its centre is then column 0, so `align` drops it.
    width = max(int(height * (frame.shape[1] / frame.shape[0])), 1)
    return np.asarray(cv2.resize(frame, (width, height), interpolation=interpolation), np.uint8)


def _centre_column(frame: Pixels) -> int:
    """Return the first column where the running sum exceeds half the total, or 0 if none does."""
    running = cv2.reduce(frame, 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S).cumsum()
    return int((running > running[-1] // 2).argmax())
