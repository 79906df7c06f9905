"""torchvision's Mask R-CNN on a timm backbone, small enough to train on a CPU.

`fit` starts from the backbone's ImageNet weights, which timm downloads. It writes `weights.pt` to
its checkpoint folder. Use `--set weights=FILE` to load such a file and skip training.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from gaitbench import Segmenter, TrainingFrames
from gaitbench.submissions.shared.backbones import check_backbone, pretraining_data
from gaitbench.submissions.shared.detection import (
    as_example,
    cached_frames,
    image_tensor,
    train_detector,
)
from gaitbench.submissions.shared.feature_maps import Pyramid
from gaitbench.submissions.shared.mask_rcnn import build_small_mask_rcnn, require_masks


class MaskRcnn(Segmenter):
    name = "mask-rcnn"
    paper = "He, Gkioxari, Dollár and Girshick 2017, Mask R-CNN"

    def __init__(
        self,
        backbone: str = "resnet18.a1_in1k",
        pretrained: bool = True,
        side: int = 256,
        channels: int = 96,
        steps: int = 700,
        rate: float = 4e-4,
        weights: str | None = None,
        trained_on: Sequence[str] | None = None,
    ) -> None:
        check_backbone(backbone)
        self.backbone, self.side, self.channels = backbone, side, channels
        self.pretrained, self.steps, self.rate = pretrained, steps, rate
        self.trainable = weights is None
        self.trained_on = pretraining_data(backbone, pretrained) if self.trainable else trained_on
        if weights is not None:
            saved = torch.load(weights, map_location=self.device, weights_only=True)
            self.classes = saved["classes"]
            self.network = self.build(pretrained=False)
            self.network.load_state_dict(saved["network"])

    def build(self, pretrained: bool) -> Any:
        body = Pyramid(self.backbone, self.channels, pretrained)
        return build_small_mask_rcnn(body, len(self.classes), self.side).to(self.device)

    def fit(self, train: TrainingFrames) -> None:
        self.network = self.build(self.pretrained)
        frame = cached_frames(train)
        train_detector(
            train,
            self.network,
            lambda index: as_example(require_masks(frame(index))),
            count=len(train),
            batch=2,
            steps=min(self.steps, 6 * len(train)),  # At most twelve epochs.
            optimiser="adamw",
            rate=self.rate,
        )
        saved = {"classes": list(self.classes), "network": self.network.state_dict()}
        torch.save(saved, train.folder / "weights.pt")

    def segment(self, image: np.ndarray) -> Any:
        return self.network([image_tensor(image, self.device)])[0]
