"""GaitBase: a small ResNet on each frame, the maximum over frames, and horizontal strips.

`resnet.py` has the backbone and `shared/set_recognizer.py` the training. `fused.py` and
`winograd.py` only make inference faster, so you can skip them when you read the paper.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from gaitbench.submissions.gaitbase import resnet
from gaitbench.submissions.gaitbase.fused import FusedBackbone
from gaitbench.submissions.shared.set_recognizer import SetRecognizer
from gaitbench.submissions.shared.set_settings import SetSettings
from gaitbench.submissions.shared.settings import load_settings
from gaitbench.submissions.shared.strips import StripLinear, as_maps, pool_sets, pool_strips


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


class Network(nn.Module):
    """Maps `[walks, frames, height, width]` to embeddings, `[walks, strips, dimensions]`."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.strips, self.backbone = settings.strips, resnet.backbone(settings.channels)
        self.projection = StripLinear(settings.strips, settings.channels[-1], settings.dimensions)

    def forward(self, sets: Tensor) -> Tensor:
        return self.head(pool_sets(self.backbone(as_maps(sets)), len(sets)))

    def head(self, maxima: Tensor) -> Tensor:
        """Pool each walk's map into strips, and give each strip its own linear layer."""
        return self.projection(pool_strips(maxima, [self.strips]))


class GaitBase(SetRecognizer):
    name = "gaitbase"
    paper = "Fan et al., CVPR 2023: https://arxiv.org/abs/2211.06597"
    network: Network

    def __init__(self, preset: str = "quick", **changes: Any) -> None:
        settings = load_settings(PRESETS, preset, changes)
        settings.check_strips(settings.strips, "strips")
        super().__init__(settings, Network(settings), settings.strips)
        self._layers = repr(self.network)
        self._fused: FusedBackbone | None = None

    def embed_sets(self, sets: Sequence[Tensor]) -> Tensor:
        # Use the plain network while FLOPs are counted, because the counter can't see fused
        # operators. Use it also if a subclass has changed the layers.
        if is_in_torch_dispatch_mode() or repr(self.network) != self._layers:
            return super().embed_sets(sets)
        backbone, dtype = self.network.backbone, getattr(torch, self.precision)
        if not (self._fused and self._fused.matches(backbone, dtype)):
            self._fused = FusedBackbone(backbone, dtype)
        return self.network.head(self._fused.set_maxima(sets))
