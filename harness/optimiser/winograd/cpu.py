"""Winograd's convolution on a CPU: Numba transforms the tiles, and oneDNN multiplies them."""

import numpy as np
from torch import Tensor

from ...arrays import Floats
from ..direct import DirectConvolution, Geometry
from .tiles import from_tiles, to_tiles
from .transforms import POINTS, count_tiles, transform_kernels

BLOCK_BYTES = 2**21
"""The tiles that are multiplied at once should fit in the cache, unless the weights don't."""
_NOTHING = np.empty(0, np.float32)

# Compile them on import, where the files that Numba reads are not taken for the model's.
to_tiles(_NOTHING, _NOTHING, (0, 0, 0, 0))
from_tiles(_NOTHING, _NOTHING, (0, 0, 0, 0), _NOTHING, _NOTHING, np.float32(1))


class CpuWinograd:
    """A `DirectConvolution` for 3 x 3 kernels with a stride and a padding of 1, in float32.

    A 3D kernel slides along the frames of the transformed tiles, so they are transformed once.
    """

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._bias, self._channels = bias.numpy(), len(weight)
        kernels = transform_kernels(weight).view(POINTS**2 * len(weight), weight.shape[1], -1, 1)
        self._extra_frames, self._block = kernels.shape[2] - 1, max(BLOCK_BYTES, kernels.nbytes)
        self._multiply = DirectConvolution(
            kernels, None, Geometry((1, 1), (0, 0), (1, 1), groups=POINTS**2)
        )

    def __call__(self, maps: Tensor, residual: Tensor | None = None, slope: float = 1) -> Tensor:
        _, channels, height, width = maps.shape
        frames, extra = len(maps) - self._extra_frames, self._extra_frames
        tile_shape = count_tiles(height, width), POINTS**2 * channels
        block = max(self._block // (4 * tile_shape[0] * tile_shape[1]), 1 + 2 * extra)
        inputs = _by_frame(maps)
        residuals = _NOTHING if residual is None else _by_frame(residual)
        outputs = maps.new_empty(frames, height, width, self._channels)
        for start in range(0, frames, block):
            count = min(block, frames - start)
            tiles = maps.new_empty(1, count + extra, *tile_shape)
            shape = count + extra, height, width, channels
            to_tiles(inputs[start:].ravel(), tiles.numpy().ravel(), shape)
            from_tiles(
                _by_frame(self._multiply(tiles.permute(0, 3, 1, 2))).ravel(),
                outputs.numpy()[start:].ravel(),
                (count, height, width, self._channels),
                self._bias,
                residuals[start:].ravel(),
                np.float32(slope),
            )
        return outputs.permute(0, 3, 1, 2)


def _by_frame(maps: Tensor) -> Floats:
    return maps.permute(0, 2, 3, 1).contiguous().numpy()
