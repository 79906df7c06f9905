"""Checks that walks are white silhouettes on black. Other pictures would give wrong scores."""

from collections.abc import Iterable, Iterator
from statistics import median

import numpy as np

from ..arrays import Pixels
from ..errors import GaitbenchError
from .alignment import ALIGNED_SHAPES, BLANK_SUM

_DARK, _BRIGHT = 32, 224
_TONES_EVERY = 8  # Grey levels are counted only in some frames, which saves time.


def check_silhouettes(
    frames: Iterable[Pixels], where: str, *, aligned: bool = False
) -> Iterator[Pixels]:
    """Yield a walk's frames, and raise after the last if they are photographs or inverted."""
    borders: list[float] = []
    tones: list[float] = []
    for index, frame in enumerate(frames):
        borders.append(_white_border(frame))
        if (not tones or index % _TONES_EVERY == 0) and frame.any():
            tones.append(_mid_tones(frame, aligned or frame.shape in ALIGNED_SHAPES))
        yield frame
    if tones and median(tones) > 0.5:
        raise GaitbenchError(
            f"{where} holds photographs or other grey pictures, not silhouettes. "
            "Segment them into masks, a white person on black, and add those."
        )
    if borders and median(borders) > 0.5:
        raise GaitbenchError(
            f"{where} is inverted: its frames show a black person on white. "
            "Invert them, so that the person is white on black, and add the data again."
        )


def are_masks(frames: Iterable[Pixels]) -> bool:
    """Return whether a video's frames are black and white, apart from compressed edges."""
    tones = sum(np.histogram(frame, (0, _DARK, _BRIGHT, 256))[0] for frame in frames)
    dark, grey, bright = np.asarray(tones)
    return bool(grey <= min(dark, bright, (dark + bright) / 10))


def _white_border(frame: Pixels) -> float:
    # The border, not the whole frame: a person fills over half of many a tight crop.
    border = np.concatenate([frame[0], frame[-1], frame[1:-1, 0], frame[1:-1, -1]])
    return int(np.count_nonzero(border > 127)) / border.size


def _mid_tones(frame: Pixels, aligned: bool) -> float:
    """Return the share of the lit pixels that are not white. In a mask, only soft edges are."""
    lit = int(np.count_nonzero(frame >= _DARK))
    if not lit:
        # A night photograph or a map of body parts is dim all over; a blank mask has only specks.
        return float(frame.sum() > BLANK_SUM)
    # An aligned person may be grey all over, so only grey around the person shows a photograph.
    return (lit - int(np.count_nonzero(frame >= _BRIGHT))) / (frame.size if aligned else lit)
