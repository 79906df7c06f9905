"""A picture of one frame of any array, chosen by its shape."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ...arrays import Pixels
from .drawing import TILE_HEIGHT, TILE_WIDTH

_MOST_CHANNELS = 4


def draw_array(frame: NDArray[Any]) -> NDArray[Any]:
    """Draw `[points, 2 to 4]` as dots, an image as itself, and anything else as a bar chart."""
    frame = np.nan_to_num(np.squeeze(frame).astype(np.float64), posinf=0, neginf=0)
    if frame.ndim == 2:
        return _dots(frame) if frame.shape[1] <= _MOST_CHANNELS else frame
    if frame.ndim == 3:
        channels = np.moveaxis(frame, 0 if frame.shape[0] < frame.shape[2] else 2, 2)
        if channels.shape[2] == 2:
            return np.dstack([channels, np.zeros(channels.shape[:2])])
        return channels[..., :3] if channels.shape[2] <= _MOST_CHANNELS else channels.max(axis=2)
    return _bars(frame.ravel())


def _dots(points: NDArray[Any]) -> Pixels:
    """Plot the two coordinates that vary most, with the first of them upright."""
    return draw_points(points[:, np.ptp(points[:, :3], axis=0).argsort()[-2:]])


def draw_points(places: NDArray[Any]) -> Pixels:
    """Plot `[points, (right, down)]`, at the scale that fits them into a tile."""
    tile = np.zeros((TILE_HEIGHT, TILE_WIDTH), np.uint8)
    if not len(places):
        return tile
    middle, size = (places.min(axis=0) + places.max(axis=0)) / 2, np.ptp(places, axis=0).max()
    places = (places - middle) * (0.85 * TILE_HEIGHT / (size or 1))
    for x, y in np.rint(places + np.array([TILE_WIDTH, TILE_HEIGHT]) / 2).astype(int).tolist():
        cv2.circle(tile, (x, y), 1 if len(places) < 100 else 0, 255, -1)
    return tile


def _bars(values: NDArray[Any]) -> Pixels:
    """Draw a bar for each value, from top to bottom."""
    low, high = min(values.min(), 0), max(values.max(), 0)
    scale = (TILE_WIDTH - 4) / (high - low or 1)
    ends = (values[np.arange(TILE_HEIGHT) * len(values) // TILE_HEIGHT, None] - low) * scale
    columns, zero = np.arange(TILE_WIDTH), -low * scale
    filled = (np.minimum(ends, zero) <= columns) & (columns <= np.maximum(ends, zero))
    return np.where(filled, 255, 0).astype(np.uint8)
