"""What a detector sees through: a backbone's last map, or its stages in a feature pyramid."""

from typing import Any

from torch import Tensor
from torchvision.ops import FeaturePyramidNetwork
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from gaitbench.submissions.shared.feature_maps import FeatureMaps


class LastMap(FeatureMaps):
    def __init__(self, backbone: str, pretrained: bool) -> None:
        super().__init__(backbone, pretrained, levels=0)
        self.out_channels: int = self.body.num_features

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return {"0": self.maps(images)[0]}


class Pyramid(FeatureMaps):
    """Its `levels` end at stride 32, and `pooled` adds one at stride 64."""

    def __init__(
        self,
        backbone: str,
        channels: int,
        pretrained: bool,
        *,
        levels: int = 3,
        pooled: bool = True,
        frozen_norms: bool = True,
    ) -> None:
        super().__init__(backbone, pretrained, levels, frozen_norms)
        self.pyramid = FeaturePyramidNetwork(
            self.body.feature_info.channels(), channels, LastLevelMaxPool() if pooled else None
        )
        self.out_channels = channels

    def forward(self, images: Tensor) -> Any:
        return self.pyramid({str(level): each for level, each in enumerate(self.maps(images))})
