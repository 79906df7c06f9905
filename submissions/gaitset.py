"""GaitSet: treats a walk as an unordered set of silhouettes, and pools it at three depths.

This file has the network. `shared/set_recognizer.py` has the training.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from gaitbench.submissions.shared.set_recognizer import SetRecognizer
from gaitbench.submissions.shared.set_settings import SetSettings
from gaitbench.submissions.shared.settings import load_settings
from gaitbench.submissions.shared.strips import StripLinear, as_maps, pool_sets, pool_strips

POOLINGS: dict[str, Callable[[Tensor, int], Tensor]] = {
    "max": torch.amax,
    "mean": torch.mean,
    "median": lambda sets, axis: sets.median(axis).values,
}


@dataclass(frozen=True, kw_only=True)
class Settings(SetSettings):
    channels: tuple[PositiveInt, PositiveInt, PositiveInt] = (32, 64, 128)
    scales: Literal[1, 2, 3, 4, 5] = 5
    """The levels of the horizontal pyramid (HPM). They have 1, 2, 4, ... strips."""
    pooling: Literal["max", "mean", "median"] = "max"
    """How the frames' feature maps are combined: the paper's set pooling."""
    global_pipeline: bool = True
    """Whether to use the multilayer global pipeline (MGP)."""
    optimiser: Literal["sgd", "adam"] = "adam"
    rate: PositiveFloat = 1e-4
    decay: NonNegativeFloat = 0.0
    steps: NonNegativeInt = 80_000


PRESETS = {
    "paper": Settings(),
    "paper-ou-mvlp": Settings(
        channels=(64, 128, 256), identities=32, steps=250_000, milestones=(150_000,)
    ),
    "quick": Settings(
        channels=(16, 32, 64),
        shrink=2,
        scales=4,
        dimensions=64,
        walks=4,
        frames=4,
        rate=2e-3,
        steps=2500,
        steps_per_walk=2,
        cosine=True,
    ),
}


def stage(inputs: int, outputs: int, *, kernel: int = 3, halve: bool = True) -> nn.Sequential:
    """Return two convolutions, followed by 2 x 2 max pooling if `halve` is set."""
    first = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    second = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
    for convolution in (first, second):
        nn.init.xavier_uniform_(convolution.weight)
    # Pooling before the last activation gives the same maps, with a quarter of the work.
    pool = nn.MaxPool2d(2) if halve else nn.Identity()
    return nn.Sequential(first, nn.LeakyReLU(inplace=True), second, pool, nn.LeakyReLU())


class Network(nn.Module):
    """Maps `[walks, frames, height, width]` to embeddings, `[walks, strips, dimensions]`."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        low, middle, high = settings.channels

        def later_stages() -> list[nn.Module]:
            return [stage(low, middle), stage(middle, high, halve=False)]

        self.frame_stages = nn.ModuleList([stage(1, low, kernel=5), *later_stages()])
        self.set_stages = nn.ModuleList(later_stages() if settings.global_pipeline else [])
        self.pool = POOLINGS[settings.pooling]
        self.counts = [2**scale for scale in reversed(range(settings.scales))]
        self.strips = sum(self.counts) * (1 + settings.global_pipeline)
        self.projection = StripLinear(self.strips, high, settings.dimensions)

    def forward(self, sets: Tensor) -> Tensor:
        maps, pooled = as_maps(sets), []
        for frame_stage in self.frame_stages:
            maps = frame_stage(maps)
            pooled.append(pool_sets(maps, len(sets), self.pool))
        outputs = [pooled[-1]]
        if self.set_stages:  # The global pipeline adds the pooled set from every depth.
            gathered = pooled[0]
            for set_stage, deeper in zip(self.set_stages, pooled[1:], strict=True):
                gathered = set_stage(gathered) + deeper
            outputs.append(gathered)
        return self.projection(torch.cat([pool_strips(o, self.counts) for o in outputs], dim=1))


class GaitSet(SetRecognizer):
    name = "gaitset"
    paper = "Chao et al., AAAI 2019: https://arxiv.org/abs/1811.06186"

    def __init__(self, preset: str = "quick", **changes: Any) -> None:
        settings = load_settings(PRESETS, preset, changes)
        settings.check_strips(2 ** (settings.scales - 1), "scales")
        network = Network(settings)
        super().__init__(settings, network, network.strips)
