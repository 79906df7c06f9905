"""torchvision's Mask R-CNN on a timm backbone, sized to train on a CPU.

`fit` starts from the backbone's ImageNet weights, which timm downloads, and leaves `weights.pt` in
its checkpoint folder. With `--set weights=FILE`, such a file is loaded and nothing is trained.
"""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import numpy as np
import timm
import torch
from timm.layers.norm_act import freeze_batch_norm_2d
from torch import Tensor, nn
from torchvision.models.detection import MaskRCNN, faster_rcnn, mask_rcnn
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.ops import FeaturePyramidNetwork, MultiScaleRoIAlign
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from gaitbench import Segmenter, TrainingFrame, TrainingFrames

BATCH = 2


class Pyramid(nn.Module):
    """A backbone's last three stages, at strides 8, 16 and 32, joined in a feature pyramid."""

    def __init__(self, backbone: str, channels: int, pretrained: bool) -> None:
        super().__init__()
        body: Any = timm.create_model(
            backbone, pretrained, features_only=True, out_indices=(-3, -2, -1)
        )
        # Two images are too few for batch statistics, so ImageNet's are kept.
        self.body = freeze_batch_norm_2d(body)  # type: ignore[no-untyped-call]
        self.pyramid = FeaturePyramidNetwork(
            body.feature_info.channels(), channels, LastLevelMaxPool()
        )
        self.out_channels = channels

    def forward(self, images: Tensor) -> Any:
        return self.pyramid(OrderedDict(zip("012", self.body(images), strict=True)))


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
        self.backbone, self.side, self.channels = backbone, side, channels
        self.pretrained, self.steps, self.rate = pretrained, steps, rate
        self.trainable = weights is None
        self.trained_on = ["ImageNet"] * pretrained if self.trainable else trained_on
        if weights is not None:
            saved = torch.load(weights, map_location=self.device, weights_only=True)
            self.classes = saved["classes"]
            self.network = self.build(pretrained=False)
            self.network.load_state_dict(saved["network"])

    def build(self, pretrained: bool) -> Any:
        width, classes, levels = self.channels, len(self.classes), list("012")
        sizes = tuple((self.side * share // 8,) for share in (1, 2, 4, 8))
        return MaskRCNN(
            Pyramid(self.backbone, width, pretrained),
            min_size=self.side,
            max_size=2 * self.side,
            rpn_anchor_generator=AnchorGenerator(sizes, ((1.0, 2.0, 3.0),) * len(sizes)),
            rpn_post_nms_top_n_train=300,
            rpn_post_nms_top_n_test=100,
            box_batch_size_per_image=64,
            box_detections_per_img=30,
            box_roi_pool=MultiScaleRoIAlign(levels, 7, sampling_ratio=2),
            box_head=faster_rcnn.TwoMLPHead(width * 7**2, 4 * width),
            box_predictor=faster_rcnn.FastRCNNPredictor(4 * width, classes),
            mask_roi_pool=MultiScaleRoIAlign(levels, 14, sampling_ratio=2),
            mask_head=mask_rcnn.MaskRCNNHeads(width, (width,) * 3, dilation=1),
            mask_predictor=mask_rcnn.MaskRCNNPredictor(width, width, classes),
        ).to(self.device)

    def fit(self, train: TrainingFrames) -> None:
        self.network = self.build(self.pretrained).train()
        steps = min(self.steps, 6 * len(train))  # At most twelve passes.
        rng = np.random.default_rng(torch.initial_seed())
        optimiser = torch.optim.AdamW(self.network.parameters(), self.rate, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, self.rate, steps + 20, pct_start=0.1
        )
        order = np.concatenate([rng.permutation(len(train)) for _ in range(12)])
        for batch in order[: steps * BATCH].reshape(steps, BATCH):
            pairs = [self.example(train[index], mirror=rng.random() < 0.5) for index in batch]
            losses = self.network([image for image, _ in pairs], [target for _, target in pairs])
            loss: Any = sum(losses.values())
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(self.network.parameters(), 5.0)
            optimiser.step()
            schedule.step()
            train.report(loss=loss, total=steps)
        saved = {"classes": list(self.classes), "network": self.network.state_dict()}
        torch.save(saved, train.folder / "weights.pt")

    def example(self, frame: TrainingFrame, mirror: bool) -> tuple[Tensor, dict[str, Tensor]]:
        if frame.truth.masks is None:
            raise ValueError("Mask R-CNN learns from masks, and this data has only boxes.")
        image, masks = self.tensor(frame.image), torch.from_numpy(frame.truth.masks).byte()
        boxes = torch.from_numpy(frame.truth.boxes).float()
        if mirror:
            image, masks = image.flip(-1), masks.flip(-1)
            boxes[:, [0, 2]] = image.shape[-1] - boxes[:, [2, 0]]
        target = {"boxes": boxes, "masks": masks, "labels": torch.from_numpy(frame.truth.labels)}
        return image, {name: value.to(self.device) for name, value in target.items()}

    def segment(self, image: np.ndarray) -> Any:
        return self.network([self.tensor(image)])[0]

    def tensor(self, image: np.ndarray) -> Tensor:
        return torch.from_numpy(image).to(self.device).permute(2, 0, 1) / 255
