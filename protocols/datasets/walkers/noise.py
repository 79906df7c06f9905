"""The errors of background subtraction, made by imitating it.

Each material differs from the background by some contrast, and a pixel is foreground where that
difference, with the background's pattern and the sensor's grain, passes a threshold. So edges are
ragged, weak materials get holes or drop out, and shadows come and go, all from one rule.
"""

from functools import lru_cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from ....harness.arrays import Floats, Ints, Pixels
from .raster import Windows
from .seeded_random import around, stream
from .solid import Material

_THRESHOLD = 72
_CONTRAST = {  # The mean, and the spread between films.
    Material.SHADOW: (46, 20),
    Material.SKIN: (175, 40),
    Material.TROUSERS: (215, 30),
    Material.SHOES: (205, 35),
    Material.TOP: (190, 42),
    Material.HAIR: (215, 30),
    Material.BAG: (215, 20),
}
_PATTERN = 0.22  # The share of the contrast that the background's pattern adds or takes.
_GRAIN = 17.0
_SPECKS = 0.02  # per frame


def draw_contrasts(rng: Generator) -> Ints:
    """Return how well each material stands out in one film, as a shade to paint it with."""
    return np.array([min(round(around(rng, *_CONTRAST[m])), 255) for m in Material])


def segment(painted: Windows, height: int, rng: Generator) -> Windows:
    """Return 0/255 masks of a walker painted in contrasts, in frames of this height."""
    count, *shape = painted.pixels.shape
    # The pattern stays with the background, so holes slide over a walker as they pass.
    behind = painted.corners + rng.integers(height, size=2)
    pattern = _patches(_texture(height, 50), behind, shape)
    grain = _patches(_texture(height, 150), rng.integers(2 * height, size=(count, 2)), shape)
    # The windows' margins are empty, so one tall image can be blurred in place of many.
    tall = painted.pixels.reshape(-1, shape[1])
    lens = cv2.GaussianBlur(tall, (0, 0), height / 170).reshape(count, *shape)
    difference = lens * (1 + _PATTERN * pattern) + _GRAIN * grain
    found = (difference > around(rng, _THRESHOLD, 5)).view(np.uint8) * np.uint8(255)
    masks = _tidy(found.reshape(tall.shape), round(height / 75)).reshape(count, *shape)
    _add_specks(masks, height, rng)
    return Windows(masks, painted.corners)


def _tidy(mask: Pixels, size: int) -> Pixels:
    """Open the mask with a square, as real pipelines do: it drops crumbs and squares off holes."""
    square = np.ones((size, size), np.uint8)
    # Opposite anchors, or a square of even size would shift the picture.
    core = cv2.erode(mask, square, anchor=(0, 0))
    return np.asarray(cv2.dilate(core, square, anchor=(size - 1, size - 1)), np.uint8)


def _add_specks(masks: Pixels, height: int, rng: Generator) -> None:
    for frame in np.flatnonzero(rng.random(len(masks)) < _SPECKS):
        row, column = rng.integers(masks.shape[1:])
        tall, wide = np.ceil(rng.uniform(0.005, 0.02, 2) * height).astype(int)
        masks[frame, row : row + tall, column : column + wide] = 255


@lru_cache(maxsize=4)
def _texture(height: int, fineness: int) -> Floats:
    """Return smooth noise of unit variance that repeats every two frame heights, laid 2 x 2.

    Films cut their noise from it, since drawing it afresh would cost more than all the rest.
    """
    white = stream(0, "texture", fineness).standard_normal((2 * height, 2 * height), np.float32)
    rim = height // 8  # Wider than the blur reaches, so that the tiles meet with no seam.
    smooth = cv2.GaussianBlur(np.pad(white, rim, "wrap"), (0, 0), height / fineness)
    tile = smooth[rim:-rim, rim:-rim]
    return np.tile(np.asarray(tile / tile.std(), np.float32), (2, 2))


def _patches(texture: Floats, corners: Ints, shape: list[int]) -> Floats:
    columns, rows = (corners % (len(texture) // 2)).T
    return np.asarray(sliding_window_view(texture, tuple(shape))[rows, columns])
