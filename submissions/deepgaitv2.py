"""DeepGaitV2: a deep residual network over space and time, then GaitBase's pooling and losses.

This file has the network. `shared/set_recognizer.py` has the training. Feature maps are
`[walks, channels, frames, height, width]`, so a 2D convolution is a 3D one that is one frame deep.
"""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from gaitbench.submissions.shared.set_recognizer import SetRecognizer
from gaitbench.submissions.shared.set_settings import SetSettings, Share
from gaitbench.submissions.shared.settings import load_settings
from gaitbench.submissions.shared.strips import StripLinear, pool_strips

Mode = Literal["2d", "3d", "p3d"]
Stages = tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt]

STRIDES = (1, 2, 2, 1)
POINT, SPACE, TIME, SPACE_AND_TIME = (1, 1, 1), (1, 3, 3), (3, 1, 1), (3, 3, 3)


@dataclass(frozen=True, kw_only=True)
class Settings(SetSettings):
    mode: Mode = "p3d"
    """The kind of residual block in the last three stages. The first stage is always 2D."""
    blocks: Stages = (1, 1, 1, 1)
    """The residual blocks in each stage. These give 10 layers, and (1, 4, 4, 1) gives 22."""
    channels: Stages = (64, 128, 256, 512)
    strips: PositiveInt = 16
    ordered: bool = True
    cross_entropy: NonNegativeFloat = 1.0
    steps: NonNegativeInt = 60_000
    milestones: tuple[PositiveInt, ...] = (20_000, 40_000, 50_000)
    flip: Share = 0.2
    rotate: Share = 0.2
    perspective: Share = 0.2


PRESETS = {
    "paper": Settings(),
    "paper-gait3d": Settings(blocks=(1, 4, 4, 1), identities=32, walks=4),
    "paper-grew": Settings(
        blocks=(1, 4, 4, 1),
        identities=32,
        walks=4,
        steps=180_000,
        milestones=(80_000, 120_000, 150_000),
    ),
    "paper-ou-mvlp": Settings(
        identities=32, walks=8, steps=120_000, milestones=(60_000, 80_000, 100_000)
    ),
    "quick": Settings(
        channels=(16, 32, 64, 128),
        shrink=2,
        strips=8,
        dimensions=64,
        walks=4,
        frames=8,
        optimiser="adam",
        rate=3e-3,
        decay=0.05,
        steps=1500,
        steps_per_walk=2,
        milestones=(),
        cosine=True,
        flip=0,
        rotate=0,
        perspective=0,
    ),
}


def layer(
    inputs: int, outputs: int, kernel: tuple[int, int, int], stride: int = 1
) -> nn.Sequential:
    """Return a convolution and its batch norm. The stride never drops frames."""
    padding: Any = tuple(side // 2 for side in kernel)
    convolution = nn.Conv3d(inputs, outputs, kernel, (1, stride, stride), padding, bias=False)
    nn.init.xavier_uniform_(convolution.weight)
    return nn.Sequential(convolution, nn.BatchNorm3d(outputs))


class Block(nn.Module):
    """A residual block with two convolutions.

    In `2d` they see one frame, and in `3d` three. A pseudo-3D block (`p3d`) is the 2D one, with a
    residual convolution along time between the two.
    """

    def __init__(self, inputs: int, outputs: int, stride: int, mode: Mode) -> None:
        super().__init__()
        kernel = SPACE_AND_TIME if mode == "3d" else SPACE
        self.first = layer(inputs, outputs, kernel, stride)
        self.second = layer(outputs, outputs, kernel)
        self.temporal = layer(outputs, outputs, TIME) if mode == "p3d" else None
        reshapes = stride > 1 or inputs != outputs
        self.shortcut = layer(inputs, outputs, POINT, stride) if reshapes else nn.Identity()

    def forward(self, maps: Tensor) -> Tensor:
        change = self.first(maps).relu_()
        if self.temporal:
            change = self.temporal(change).add_(change).relu_()
        return self.second(change).add_(self.shortcut(maps)).relu_()


class Network(nn.Module):
    """Maps `[walks, frames, height, width]` to embeddings, `[walks, strips, dimensions]`."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        width = settings.channels[0]
        self.backbone = nn.Sequential(layer(1, width, SPACE), nn.ReLU(inplace=True))
        for stage, channels in enumerate(settings.channels):
            mode: Mode = settings.mode if stage else "2d"
            for number in range(settings.blocks[stage]):
                stride = 1 if number else STRIDES[stage]
                self.backbone.append(Block(width, channels, stride, mode))
                width = channels
        self.strips = settings.strips
        self.projection = StripLinear(settings.strips, width, settings.dimensions)

    def forward(self, clips: Tensor) -> Tensor:
        maps = self.backbone(clips[..., None].movedim(-1, 1))  # In channels-last layout.
        maxima = maps.movedim(1, -1).amax(dim=1).movedim(-1, 1)  # Over the frames.
        return self.projection(pool_strips(maxima, [self.strips]))


class DeepGaitV2(SetRecognizer):
    name = "deepgaitv2"
    paper = "Fan et al., 2023: https://arxiv.org/abs/2303.03301"

    def __init__(self, preset: str = "quick", **changes: Any) -> None:
        settings = load_settings(PRESETS, preset, changes)
        settings.check_strips(settings.strips, "strips")
        super().__init__(settings, Network(settings), settings.strips)
