"""Scaling and centring silhouettes, bit for bit as published checkpoints expect them."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import cv2
import numpy as np

from ..arrays import Pixels

Alignment = Callable[[Iterable[Pixels], int], Iterator[Pixels | None]]
"""Takes a walk's frames and a height. Yields each frame at that height, or None to drop it."""

BLANK_SUM = 10_000
_ALIGNED_SHAPES = {(64, 64), (64, 44), (128, 128), (128, 88)}


def align_walk(frames: Iterable[Pixels], height: int) -> Iterator[Pixels | None]:
    """Align each frame, unless all have a shape that only aligned frames have."""
    frames = iter(frames)
    held: list[Pixels] = []
    for frame in frames:
        held.append(frame)
        if frame.shape not in _ALIGNED_SHAPES or frame.shape != held[0].shape:
            return (align(raw, height) for raw in chain(held, frames))
    return (_rescale(aligned, height) if aligned.any() else None for aligned in held)


def align(frame: Pixels, height: int) -> Pixels | None:
    """Return the person, `height` tall, in the middle of a square; None for a blank frame."""
    row_sums = cv2.reduce(frame, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()
    if row_sums.sum() <= BLANK_SUM:
        return None
    (rows,) = row_sums.nonzero()
    # The full width is resized: cropping to the person would move the filter's sample points.
    person = _rescale(frame[rows[0] : rows[-1] + 1], height)
    centre = _centre_column(person)
    if centre == 0:
        return None
    left = centre - height // 2
    kept = person[:, max(left, 0) : left + height]
    square = np.zeros((height, height), np.uint8)
    start = max(-left, 0)
    square[:, start : start + kept.shape[1]] = kept
    return square


def _rescale(frame: Pixels, height: int) -> Pixels:
    # A sliver keeps one column. Its centre is then column 0, so it is dropped.
    width = max(int(height * (frame.shape[1] / frame.shape[0])), 1)
    return np.asarray(cv2.resize(frame, (width, height), interpolation=cv2.INTER_CUBIC), np.uint8)


def _centre_column(frame: Pixels) -> int:
    """Return the first column where the running sum exceeds half the total, or 0 if none does."""
    running = cv2.reduce(frame, 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S).cumsum()
    return int((running > running[-1] // 2).argmax())
