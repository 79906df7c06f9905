"""A convolution on a very small map, as one matrix product.

ImageNet's networks shrink a silhouette to 2 x 2 pixels. Most of a 3 x 3 kernel then lies on the
padding, and a matrix from every input pixel to every output pixel needs fewer multiplications.
"""

import torch
from torch import Tensor

from .direct import DirectConvolution, Geometry


class SmallMapConvolution:
    """A `DirectConvolution` for 3 x 3 kernels with a stride and a padding of 1, at one size."""

    def __init__(self, weight: Tensor, bias: Tensor, size: tuple[int, ...]) -> None:
        pixels = torch.eye(size[0] * size[1], dtype=weight.dtype, device=weight.device)
        # Which place in the kernel joins each input pixel to each output pixel.
        places = torch.nn.functional.unfold(pixels.view(-1, 1, *size), 3, padding=1)
        matrix = torch.einsum("ock,ikp->poic", weight.flatten(2), places)
        self._multiply = DirectConvolution(
            matrix.reshape(len(pixels) * len(weight), -1, 1, 1),
            bias.repeat(len(pixels)),
            Geometry((1, 1), (0, 0), (1, 1)),
        )

    def __call__(self, maps: Tensor, residual: Tensor | None = None, slope: float = 1) -> Tensor:
        frames, _, height, width = maps.shape
        rows = self._multiply(_rows(maps), None if residual is None else _rows(residual), slope)
        return rows.permute(0, 2, 3, 1).reshape(frames, height, width, -1).permute(0, 3, 1, 2)


def _rows(maps: Tensor) -> Tensor:
    """View maps as one image, with a pixel for each frame."""
    return maps.permute(0, 2, 3, 1).reshape(1, 1, len(maps), -1).permute(0, 3, 1, 2)
