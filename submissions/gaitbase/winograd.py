"""Winograd's 3 x 3 convolution, with a quarter of the multiplications (Lavin and Gray, 2016).

A convolution is a product of polynomials. So each tile of the image, and each kernel, is evaluated
at six points along each axis. The values are multiplied, and a 4 x 4 tile of outputs is recovered
from the products.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

import torch
from torch import Tensor

OUTPUTS, KERNEL, POINTS = 4, 3, 6


def _values(coefficients: int) -> Tensor:
    """Return the matrix that evaluates a polynomial at six points, chosen to limit rounding."""
    finite = torch.tensor([0, 1, -1, 0.5, -2], dtype=torch.float64)
    at_infinity = torch.eye(coefficients, dtype=torch.float64)[-1:]
    return torch.cat([torch.vander(finite, coefficients, increasing=True), at_infinity])


@lru_cache(maxsize=16)
def _axis(length: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the input and output transforms for one axis. They also pad and crop the axis."""
    tiles = -(-length // OUTPUTS)
    into = torch.zeros(tiles, POINTS, tiles * OUTPUTS + KERNEL - 1)
    for tile in range(tiles):
        into[tile, :, tile * OUTPUTS :][:, :POINTS] = _values(POINTS).inverse().T
    back = torch.block_diag(*[_values(OUTPUTS).T.float()] * tiles)  # type: ignore[no-untyped-call]
    return into.flatten(0, 1)[:, 1 : length + 1].contiguous().to(device), back[:length].to(device)


def kernel_values(weight: Tensor) -> Tensor:
    """Transform a kernel into `POINTS` grouped 1 x 1 convolutions, one for each row of a tile."""
    values = torch.kron(_values(KERNEL), _values(KERNEL)).to(weight)
    return (values @ weight.flatten(2).flatten(0, 1).T).view(POINTS, -1, weight.shape[1], 1, 1)


def convolve(maps: Tensor, products: Sequence[Callable[[Tensor], Tensor]], onto: Tensor) -> Tensor:
    """Add the convolution of `maps` to `onto`. Both must be in channels-last layout.

    `products` apply the transformed kernel. The loop takes one row of every tile at a time, so that
    the values stay in the CPU's cache.
    """
    frames, channels, height, width = maps.shape
    (down, up), (across, back) = _axis(height, maps.device), _axis(width, maps.device)
    images, sums = (each.permute(0, 2, 3, 1).view(frames, height, -1) for each in (maps, onto))
    for row, product in enumerate(products):
        lines = _each(down[row::POINTS], images).bmm(images).view(-1, width, channels)
        tiles = _each(across, lines).bmm(lines).view(1, len(lines), -1, POINTS * channels)
        tiles = product(tiles.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        lines = _each(back, lines).bmm(tiles.view(len(lines), len(across), -1))
        sums.baddbmm_(_each(up[:, row::POINTS], sums), lines.view(frames, -1, sums.shape[2]))
    return onto


def multiply(weight: Tensor, tiles: Tensor) -> Tensor:
    """Apply one result of `kernel_values` as matrix products. On a GPU this beats a convolution."""
    _, _, lines, across = tiles.shape
    points = tiles.permute(0, 2, 3, 1).view(lines * across, POINTS, -1)
    kernels = weight.view(POINTS, -1, points.shape[2])
    found = points.new_empty(len(points), POINTS, kernels.shape[1])
    torch.bmm(points.transpose(0, 1), kernels.mT, out=found.transpose(0, 1))
    return found.view(1, lines, across, -1).permute(0, 3, 1, 2)


def _each(matrix: Tensor, stack: Tensor) -> Tensor:
    return matrix.contiguous().expand(len(stack), -1, -1)  # Broadcasting would copy the stack.
