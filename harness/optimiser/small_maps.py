"""A 3 x 3 convolution on a map of at most 2 x 2 pixels, by Karatsuba's method.

ImageNet's networks shrink a silhouette to that size, and most of a kernel then lies on the padding.
Along one axis, a kernel `(a, b, c)` turns two pixels `(x, y)` into `(bx + cy, ax + by)`. Three
products give both: `b(x + y)`, `(c - b)y` and `(a - b)x`. So a map needs 9 products, and not 36.
"""

import torch
from torch import Tensor

from .direct import DirectConvolution, Geometry, add_and_activate

_AXES = {
    1: ([[1]], [[0, 1, 0]], [[1]]),
    2: ([[1, 1], [0, 1], [1, 0]], [[0, 1, 0], [0, -1, 1], [1, -1, 0]], [[1, 1, 0], [1, 0, 1]]),
}
"""For each length, three matrices: pixels to factors, kernel to factors, and products to pixels."""
LONGEST_SIDE = max(_AXES)


def count_products(height: int, width: int) -> int:
    return len(_AXES[height][0]) * len(_AXES[width][0])


class SmallMapConvolution:
    """A `DirectConvolution` for 3 x 3 kernels with a stride and a padding of 1, at one size."""

    def __init__(self, weight: Tensor, bias: Tensor, size: tuple[int, ...]) -> None:
        self._to_factors, of_kernel, self._to_pixels = (
            torch.kron(weight.new_tensor(down), weight.new_tensor(across))
            for down, across in zip(_AXES[size[0]], _AXES[size[1]], strict=True)
        )
        kernels = (of_kernel @ weight.reshape(-1, 9).T).view(-1, weight.shape[1], 1, 1)
        geometry = Geometry((1, 1), (0, 0), (1, 1), groups=len(of_kernel))
        self._multiply, self._bias = DirectConvolution(kernels, None, geometry), bias

    def __call__(self, maps: Tensor, residual: Tensor | None = None, slope: float = 1) -> Tensor:
        frames, _, height, width = maps.shape
        factors = self._to_factors.expand(frames, -1, -1).bmm(maps.flatten(2).mT)
        # The frames become the pixels of one image, and each factor a group of its channels.
        products = self._multiply(factors.view(1, 1, frames, -1).permute(0, 3, 1, 2))
        products = products.permute(0, 2, 3, 1).reshape(frames, -1, len(self._bias))
        pixels = self._bias.baddbmm(self._to_pixels.expand(frames, -1, -1), products)
        outputs = pixels.view(frames, height, width, -1).permute(0, 3, 1, 2)
        return add_and_activate(outputs, residual, slope)
