"""Feature maps from a timm backbone: its last map, or a feature pyramid for a detector."""

import logging
from typing import Any, Self

import timm
import torch
from torch import Tensor, nn
from torchvision.ops import FeaturePyramidNetwork
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from gaitbench import GaitbenchError
from gaitbench.submissions.shared.backbones import check_backbone, explain_download_errors

# timm warns that the classifier's weights are unused. We drop them on purpose.
logging.getLogger("timm.models._builder").addFilter(
    lambda record: not record.getMessage().startswith("Unexpected keys")
)


class FeatureMaps(nn.Module):
    """Gives the maps of a backbone's last `levels` stages. With 0, it gives only the final map.

    `frozen_norms` keeps ImageNet's batch statistics, which helps when batches are small.
    """

    def __init__(self, name: str, pretrained: bool, levels: int, frozen_norms: bool = True) -> None:
        super().__init__()
        check_backbone(name)
        if not timm.is_model(name):
            raise GaitbenchError(f"{name} gives no feature maps. Use a backbone from timm.")
        with explain_download_errors(name, pretrained):
            self.body = _create(name, pretrained, levels)
        self.levels = levels
        norms = [layer for layer in self.body.modules() if isinstance(layer, nn.BatchNorm2d)]
        self.frozen = [norm.requires_grad_(False) for norm in norms if frozen_norms]
        self.train()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for norm in self.frozen:
            norm.eval()
        return self

    def maps(self, images: Tensor) -> list[Tensor]:
        images = images.contiguous(memory_format=torch.channels_last)
        return self.body(images) if self.levels else [self.body.forward_features(images)]


class LastMap(FeatureMaps):
    """A backbone's final map, in the form that torchvision's detectors expect."""

    def __init__(self, backbone: str, pretrained: bool) -> None:
        super().__init__(backbone, pretrained, levels=0)
        self.out_channels: int = self.body.num_features

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return {"0": self.maps(images)[0]}


class Pyramid(FeatureMaps):
    """A feature pyramid network.

    Its last level has stride 32, and `pooled` adds one of stride 64.
    """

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


def _create(name: str, pretrained: bool, levels: int) -> Any:
    if levels:
        stages = tuple(range(-levels, 0))
        return timm.create_model(name, pretrained, features_only=True, out_indices=stages)
    if not name.startswith("vgg"):
        return timm.create_model(name, pretrained, num_classes=0)
    # VGG's dense layers take seconds and half a gigabyte to build, and we don't use them.
    body = timm.create_model(name, num_classes=0, mlp_ratio=1 / 4096)
    del body.pre_logits
    if pretrained:
        timm.models.load_pretrained(body, num_classes=0, strict=False)
    return body
