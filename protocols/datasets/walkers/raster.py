"""Filling outlines with pixels, in a small window that follows the walker."""

from dataclasses import dataclass

import cv2
import numpy as np

from ....harness.arrays import Floats, Ints, Pixels

SPILL = 0.4  # Pixels by which OpenCV's filling widens a polygon.
_FRACTION_BITS = 4


@dataclass(frozen=True)
class Windows:
    """The part of each frame that holds the walker, and where it lies."""

    pixels: Pixels  # [frames, height, width]
    corners: Ints  # [frames, (column, row)], of the top left in the whole frame


def paint(outlines: Floats, shades: Ints, margin: int) -> Windows:
    """Fill polygons [frames, parts, corners, 2] in order, each part with its shade."""
    columns, rows = (outlines[..., axis].reshape(len(outlines), -1) for axis in (0, 1))
    low = np.stack([columns.min(axis=1), rows.min(axis=1)], axis=1)
    high = np.stack([columns.max(axis=1), rows.max(axis=1)], axis=1)
    corners = np.floor(low).astype(np.int32) - margin
    width, height = np.ceil(high - corners).max(axis=0).astype(int) + margin + 1
    fixed = (outlines * (1 << _FRACTION_BITS)).astype(np.int32)
    pixels = np.zeros((len(outlines), height, width), np.uint8)
    colours = shades.tolist()
    for window, polygons, corner in zip(pixels, fixed, corners << _FRACTION_BITS, strict=True):
        # One call each, because polygons that are filled together cancel where they overlap.
        for polygon, colour in zip(polygons - corner, colours, strict=True):
            cv2.fillPoly(window, (polygon,), colour, cv2.LINE_8, _FRACTION_BITS)
    return Windows(pixels, corners)


def paste(windows: Windows, shape: tuple[int, int]) -> Pixels:
    """Return whole frames, without whatever falls outside them."""
    frames = np.zeros((len(windows.pixels), *shape), np.uint8)
    for frame, window, (x, y) in zip(frames, windows.pixels, windows.corners.tolist(), strict=True):
        inside = window[max(-y, 0) : max(shape[0] - y, 0), max(-x, 0) : max(shape[1] - x, 0)]
        frame[max(y, 0) :, max(x, 0) :][: inside.shape[0], : inside.shape[1]] = inside
    return frames
