"""ABDGNet, the network of MSDCS-PHGA: one small CNN for each scale, and a merge layer."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

STRIDES = (1, 1, 2, 2)
MERGED = 100
SMALLEST_SCALE = 44
"""The smallest input that still has a pixel left after the strides and the pooling."""


class Branch(nn.Module):
    """The CNN for one scale. It maps `[images, 1, scale, scale]` to `[images, dense[-1]]`."""

    def __init__(self, scale: int, filters: Sequence[int], dense: Sequence[int]) -> None:
        super().__init__()
        self.convolutions = nn.Sequential()
        for (before, after), stride in zip(pairwise((1, *filters)), STRIDES, strict=True):
            # The paper pools after the ReLU. Pooling first gives the same result with less work.
            block = nn.Conv2d(before, after, 3, stride, padding=1), nn.MaxPool2d(2), nn.ReLU()
            self.convolutions.extend(block)
            scale = -(-scale // stride) // 2
        self.dense = nn.Sequential(nn.Flatten())
        for before, after in pairwise((filters[-1] * scale**2, *dense)):
            self.dense.extend([nn.Linear(before, after), nn.ReLU()])

    def forward(self, images: Tensor) -> Tensor:
        return self.dense(self.convolutions(images))


class ScaleBranches(nn.Module):
    """Maps rows of pixels to logits. A row holds one image at every scale, flattened."""

    def __init__(
        self, classes: int, scales: Sequence[int], filters: Sequence[int], dense: Sequence[int]
    ) -> None:
        super().__init__()
        self.scales = list(scales)
        self.branches = nn.ModuleList(Branch(scale, filters, dense) for scale in scales)
        self.merge = nn.Linear(len(scales) * dense[-1], MERGED)
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(MERGED, classes))
        for layer in self.modules():
            # With torch's default weights, the signal would vanish in these nine layers.
            if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
                nn.init.zeros_(layer.bias)
        self.to(memory_format=torch.channels_last)

    def embed(self, rows: Tensor) -> Tensor:
        pieces = torch.split(rows, [scale**2 for scale in self.scales], dim=1)
        features = [
            branch(piece.reshape(-1, 1, scale, scale))
            for branch, piece, scale in zip(self.branches, pieces, self.scales, strict=True)
        ]
        return self.merge(torch.cat(features, dim=1))

    def forward(self, rows: Tensor) -> Tensor:
        return self.head(self.embed(rows))
