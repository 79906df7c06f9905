"""The triplet-branch network: a small CNN with soft attention for each strip of the body."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

PAPER_SIDE = 240
PAPER_CUTS = (0, 40, 177, 240)
"""The rows at which the head, the body and the legs begin and end."""
FILTERS = (32, 64, 128)
DOWNSAMPLING = 2 ** len(FILTERS)


class SoftAttention(nn.Module):
    """Adds a weighted copy of the maps to them.

    The weights are highest where its kernels respond.
    """

    def __init__(self, channels: int, kernels: int = 16) -> None:
        super().__init__()
        self.kernels = nn.Conv2d(channels, kernels, 3, padding=1)
        self.gamma = nn.Parameter(torch.tensor(0.01))

    def alpha(self, maps: Tensor) -> Tensor:
        """Return `[images, 1, height, width]`, the sum of each kernel's softmax over positions."""
        spread = self.kernels(maps).flatten(2).float().softmax(dim=2)
        return spread.sum(dim=1, keepdim=True).unflatten(2, maps.shape[2:])

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.gamma * self.alpha(maps) * maps


def branch(attention: bool) -> nn.Sequential:
    """Build the CNN for one part of the body."""
    layers: list[nn.Module] = []
    for before, after in pairwise((1, *FILTERS)):
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.ReLU(inplace=True)]
        layers += [nn.BatchNorm2d(after), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, SoftAttention(FILTERS[-1]) if attention else nn.Identity())


class PartBranches(nn.Module):
    """Maps `[images, 1, side, side]` to logits, `[images, branches, classes]`."""

    def __init__(self, classes: int, side: int, single: bool, attention: bool) -> None:
        super().__init__()
        cuts = [round(cut * side / PAPER_SIDE) for cut in PAPER_CUTS]
        self.heights = [side] if single else [end - start for start, end in pairwise(cuts)]
        self.branches = nn.ModuleList(branch(attention) for _ in self.heights)
        self.head = nn.ModuleList(
            nn.Linear(FILTERS[-1] * (height // DOWNSAMPLING) * (side // DOWNSAMPLING), classes)
            for height in self.heights
        )
        self.to(memory_format=torch.channels_last)

    def strips(self, images: Tensor) -> tuple[Tensor, ...]:
        return torch.split(images, self.heights, dim=2)

    def maps(self, images: Tensor) -> list[Tensor]:
        return [own(strip) for own, strip in zip(self.branches, self.strips(images), strict=True)]

    def forward(self, images: Tensor) -> Tensor:
        pairs = zip(self.head, self.maps(images), strict=True)
        return torch.stack([dense(maps.flatten(1)) for dense, maps in pairs], dim=1)

    def embed(self, images: Tensor) -> Tensor:
        """Return unit vectors, in which each part of the body has the same weight."""
        parts = [normalize(maps.mean(dim=3).flatten(1)) for maps in self.maps(images)]
        return torch.cat(parts, dim=1) / len(parts) ** 0.5
