"""Winograd's convolution on a GPU, where the transforms too are matrix products."""

from functools import lru_cache

import torch
from torch import Tensor

from ..direct import add_and_activate
from .transforms import KERNEL, OUTPUTS, POINTS, matrices, transform_kernels


class GpuWinograd:
    """A `DirectConvolution` for 2D kernels of 3 x 3 with a stride and a padding of 1."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._bias, self._rows = bias, transform_kernels(weight).mT.split(POINTS)  # type: ignore[no-untyped-call]

    def __call__(self, maps: Tensor, residual: Tensor | None = None, slope: float = 1) -> Tensor:
        frames, channels, height, width = maps.shape
        (down, up), (across, back) = _axis(height, maps.device), _axis(width, maps.device)
        images = maps.permute(0, 2, 3, 1).reshape(frames, height, -1)
        sums = self._bias.repeat(frames, height, width)
        for row, kernels in enumerate(self._rows):  # One row of every tile at a time.
            lines = _each(down[row::POINTS], images).bmm(images).view(-1, width, channels)
            points = _each(across, lines).bmm(lines).view(-1, POINTS, channels)
            products = points.new_empty(len(points), POINTS, len(self._bias))
            torch.bmm(points.transpose(0, 1), kernels, out=products.transpose(0, 1))
            lines = _each(back, lines).bmm(products.view(len(lines), len(across), -1))
            sums.baddbmm_(_each(up[:, row::POINTS], sums), lines.view(frames, -1, sums.shape[2]))
        outputs = sums.view(frames, height, width, -1).permute(0, 3, 1, 2)
        return add_and_activate(outputs, residual, slope)


@lru_cache(maxsize=16)
def _axis(length: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the input and output transforms for a whole axis. They also pad and crop it."""
    tiles, (to_points, from_points) = -(-length // OUTPUTS), matrices()
    into = to_points.new_zeros(tiles, POINTS, tiles * OUTPUTS + KERNEL - 1)
    for tile in range(tiles):
        into[tile, :, tile * OUTPUTS :][:, :POINTS] = to_points
    back = torch.block_diag(*[from_points] * tiles)  # type: ignore[no-untyped-call]
    return into.flatten(0, 1)[:, 1 : length + 1].contiguous().to(device), back[:length].to(device)


def _each(matrix: Tensor, stack: Tensor) -> Tensor:
    return matrix.contiguous().expand(len(stack), -1, -1)  # Broadcasting would copy the stack.
