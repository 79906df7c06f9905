"""GaitBase: a small ResNet on each frame, the maximum over frames, and horizontal strips.

This file has the network. `shared/set_recognizer.py` has the training.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from gaitbench.submissions.shared.set_recognizer import SetRecognizer
from gaitbench.submissions.shared.set_settings import SetSettings
from gaitbench.submissions.shared.settings import load_settings
from gaitbench.submissions.shared.strips import StripLinear, as_maps, pool_sets, pool_strips

STRIDES = (1, 2, 2, 1)


@dataclass(frozen=True, kw_only=True)
class Settings(SetSettings):
    channels: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (64, 128, 256, 512)
    strips: PositiveInt = 16
    cross_entropy: NonNegativeFloat = 1.0
    steps: NonNegativeInt = 60_000
    milestones: tuple[PositiveInt, ...] = (20_000, 40_000, 50_000)


QUICK = Settings(
    channels=(16, 32, 64, 128),
    shrink=2,
    strips=8,
    dimensions=64,
    walks=4,
    frames=4,
    optimiser="adam",
    rate=3e-3,
    decay=0.05,
    steps=1500,
    steps_per_walk=2,
    milestones=(),
    cosine=True,
)
PRESETS = {
    "paper": Settings(rotate=0.3, erase=0.3),
    "paper-ccpg": Settings(),
    "paper-gait3d": Settings(identities=32, walks=4, perspective=0.2, flip=0.2, rotate=0.2),
    "paper-ou-mvlp": Settings(
        identities=32, walks=8, steps=120_000, milestones=(60_000, 80_000, 100_000)
    ),
    "quick": QUICK,
    "transfer": replace(
        QUICK,
        energy=True,
        mirror=True,
        identities=16,
        frames=24,
        steps=4000,
        flip=0.5,
        erase=0.1,
        jitter=0.3,
        girth=0.3,
    ),
}


def layer(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    """Return a convolution and its batch norm."""
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    nn.init.xavier_uniform_(convolution.weight)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class Block(nn.Module):
    """A basic residual block: two 3 x 3 convolutions and a shortcut."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first, self.second = layer(inputs, outputs, 3, stride), layer(outputs, outputs, 3)
        reshapes = stride > 1 or inputs != outputs
        self.shortcut = layer(inputs, outputs, 1, stride) if reshapes else nn.Identity()

    def forward(self, maps: Tensor) -> Tensor:
        change = self.second(self.first(maps).relu_())
        return change.add_(self.shortcut(maps)).relu_()


class Network(nn.Module):
    """Maps `[walks, frames, height, width]` to embeddings, `[walks, strips, dimensions]`.

    With `lengths`, it takes the frames of several walks end to end: `[frames, height, width]`.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        channels, self.strips = settings.channels, settings.strips
        blocks = map(Block, [channels[0], *channels], channels, STRIDES)
        self.backbone = nn.Sequential(layer(1, channels[0], 3), nn.ReLU(inplace=True), *blocks)
        self.projection = StripLinear(self.strips, channels[-1], settings.dimensions)

    def forward(self, sets: Tensor, lengths: list[int] | None = None) -> Tensor:
        maps = self.backbone(as_maps(sets))  # The paper's ResNet-9, on each frame.
        if lengths is None:
            maxima = pool_sets(maps, len(sets))  # Temporal pooling.
        else:
            maxima = torch.cat([pool_sets(own, 1) for own in torch.split(maps, lengths)])
        strips = pool_strips(maxima, [self.strips])  # Horizontal pooling.
        return self.projection(strips)  # The separate fully connected layers.


class GaitBase(SetRecognizer):
    name = "gaitbase"
    paper = "Fan et al., CVPR 2023: https://arxiv.org/abs/2211.06597"

    def __init__(self, preset: str = "quick", **changes: Any) -> None:
        settings = load_settings(PRESETS, preset, changes)
        settings.check_strips(settings.strips, "strips")
        super().__init__(settings, Network(settings), settings.strips)

    def embed_sets(self, sets: Sequence[Tensor]) -> Tensor:
        # One walk leaves a GPU partly idle. A subclass's own network may not take `lengths`.
        if self.device == "cuda" and type(self.network) is Network:
            return self.network(torch.cat(list(sets)), [len(frames) for frames in sets])
        return super().embed_sets(sets)
