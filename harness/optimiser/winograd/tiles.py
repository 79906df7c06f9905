"""Numba's loops between maps and transformed tiles, on a CPU. All arrays are flat float32.

Maps are `[frames, height, width, channels]`, and tiles are `[frames, rows, columns, 36, channels]`.
The number of channels must be a multiple of `LANES`.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import njit

from ...arrays import Floats
from ...compiled import compiled
from . import transforms
from .transforms import LANES, OUTPUTS, POINTS
from .vectors import leaky_relu, load, store, zeros

_inner = cast(Callable[[Callable[..., Any]], Callable[..., Any]], njit)
_to_points, _from_points = _inner(transforms.to_points), _inner(transforms.from_points)


@_inner
def _six(array: Floats, start: int, step: int) -> tuple[object, ...]:
    return (
        load(array, start),
        load(array, start + step),
        load(array, start + 2 * step),
        load(array, start + 3 * step),
        load(array, start + 4 * step),
        load(array, start + 5 * step),
    )


@compiled
def to_tiles(maps: Floats, tiles: Floats, shape: tuple[int, int, int, int]) -> None:
    """Fill `tiles` from maps of this shape, which count as padded with zeros."""
    frames, height, width, channels = shape
    columns, row = -(-width // OUTPUTS), width * channels
    line = (columns * OUTPUTS + 2) * channels
    lines, tile = np.zeros(POINTS * line, np.float32), 0
    for frame in range(frames):
        for top in range(0, height, OUTPUTS):
            start = (frame * height + top) * row
            for x in range(0, row, LANES):
                at = start + x
                points = _to_points(
                    load(maps, at - row) if top else zeros(),
                    load(maps, at),
                    load(maps, at + row) if top + 1 < height else zeros(),
                    load(maps, at + 2 * row) if top + 2 < height else zeros(),
                    load(maps, at + 3 * row) if top + 3 < height else zeros(),
                    load(maps, at + 4 * row) if top + 4 < height else zeros(),
                )
                for i in range(POINTS):
                    store(lines, i * line + channels + x, points[i])
            for column in range(columns):
                for i in range(POINTS):
                    for c in range(0, channels, LANES):
                        at = i * line + column * OUTPUTS * channels + c
                        points = _to_points(*_six(lines, at, channels))
                        for j in range(POINTS):
                            store(tiles, tile + j * channels + c, points[j])
                    tile += POINTS * channels


@compiled
def from_tiles(
    tiles: Floats,
    maps: Floats,
    shape: tuple[int, int, int, int],
    bias: Floats,
    residual: Floats,
    slope: np.float32,
) -> None:
    """Fill maps of this shape with `leaky_relu(outputs + bias + residual)`.

    `residual` may be empty.
    """
    frames, height, width, channels = shape
    columns, row = -(-width // OUTPUTS), width * channels
    line = columns * OUTPUTS * channels
    lines, tile = np.empty(POINTS * line, np.float32), 0
    for frame in range(frames):
        for top in range(0, height, OUTPUTS):
            for column in range(columns):
                for i in range(POINTS):
                    for c in range(0, channels, LANES):
                        at = i * line + column * OUTPUTS * channels + c
                        outputs = _from_points(*_six(tiles, tile + c, channels))
                        for j in range(OUTPUTS):
                            store(lines, at + j * channels, outputs[j])
                    tile += POINTS * channels
            start = (frame * height + top) * row
            for x in range(0, row, channels):
                for c in range(0, channels, LANES):
                    outputs = _from_points(*_six(lines, x + c, line))
                    for i in range(OUTPUTS):
                        if top + i < height:
                            at, value = start + i * row + x + c, outputs[i] + load(bias, c)
                            if len(residual):
                                value = value + load(residual, at)
                            store(maps, at, leaky_relu(value, slope))
