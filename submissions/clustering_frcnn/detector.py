"""Faster R-CNN on a feature pyramid, built from torchvision's parts, with the paper's loss."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection import faster_rcnn, roi_heads, rpn
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import MultiScaleRoIAlign, clip_boxes_to_image, nms
from torchvision.transforms.functional import normalize

from gaitbench.submissions.clustering_frcnn.settings import Settings
from gaitbench.submissions.shared.detection import keep_float32
from gaitbench.submissions.shared.feature_maps import Pyramid

Targets = Sequence[dict[str, Tensor]]
NMS_THRESHOLD = 0.5


class DetectedBoxes(NamedTuple):
    """The boxes in one image, with the highest score first.

    A score is the probability that a box is not background. `probabilities` says how that divides
    among the classes.
    """

    boxes: Tensor
    scores: Tensor
    probabilities: Tensor
    features: Tensor


def box_loss(offsets: Tensor, wanted: Tensor, balance: float) -> Tensor:
    """Smooth L1, summed over a box's four offsets and averaged over the positive boxes."""
    total = functional.smooth_l1_loss(offsets, wanted, reduction="sum", beta=1.0)
    return balance * total / max(len(wanted), 1)


class ProposalNetwork(rpn.RegionProposalNetwork):  # type: ignore[misc]
    """The region proposal network. Its anchors run from 1/16 to 1/2 of the image's side."""

    def __init__(self, settings: Settings, side: int) -> None:
        sizes = tuple((side // share,) for share in (16, 8, 4, 2))
        kept = settings.proposals
        super().__init__(
            rpn.AnchorGenerator(sizes, ((0.5, 1.0, 2.0),) * len(sizes)),
            rpn.RPNHead(settings.channels, 3),
            fg_iou_thresh=0.7,
            bg_iou_thresh=0.3,
            batch_size_per_image=2 * settings.sampled,
            positive_fraction=0.5,
            pre_nms_top_n={"training": 4 * kept, "testing": 2 * kept},
            post_nms_top_n={"training": 2 * kept, "testing": kept},
            nms_thresh=0.7,
        )
        self.balance = settings.balance

    def compute_loss(
        self, objectness: Tensor, offsets: Tensor, labels: list[Tensor], wanted: list[Tensor]
    ) -> tuple[Tensor, Tensor]:
        positive, negative = (torch.cat(each).bool() for each in self.fg_bg_sampler(labels))
        sampled = positive | negative
        return (
            functional.binary_cross_entropy_with_logits(
                objectness.flatten()[sampled], positive[sampled].float()
            ),
            box_loss(offsets[positive], torch.cat(wanted)[positive], self.balance),
        )


class Detector(nn.Module):
    """The two-stage detector. Class 0 is the background.

    After training sets `clusters`, the classifier also sees each box's cluster memberships.
    """

    def __init__(self, settings: Settings, side: int, classes: int) -> None:
        super().__init__()
        self.settings, self.shape = settings, (side, side)
        self.backbone = Pyramid(
            settings.backbone,
            settings.channels,
            settings.pretrained,
            levels=4,
            pooled=False,
            frozen_norms=False,
        )
        self.proposer = ProposalNetwork(settings, side)
        self.heads = roi_heads.RoIHeads(
            MultiScaleRoIAlign(list("0123"), 7, sampling_ratio=2),
            faster_rcnn.TwoMLPHead(settings.channels * 7**2, settings.hidden),
            box_predictor=None,
            fg_iou_thresh=0.5,
            bg_iou_thresh=0.5,
            batch_size_per_image=settings.sampled,
            positive_fraction=0.25,
            bbox_reg_weights=(1.0, 1.0, 1.0, 1.0),
            score_thresh=settings.threshold,
            nms_thresh=NMS_THRESHOLD,
            detections_per_img=settings.proposals,
        )
        self.refine = nn.Linear(settings.hidden, 4)
        nn.init.normal_(self.refine.weight, std=1e-3)
        nn.init.zeros_(self.refine.bias)
        self.classify = nn.Linear(settings.hidden, classes)
        self.clusters: nn.Module | None = None
        keep_float32(self.backbone, self.proposer.head, self.heads.box_head, self.refine)
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Sequence[Tensor], targets: Targets) -> dict[str, Tensor]:
        """Return the training losses."""
        maps, proposals, losses = self.propose(images, targets)
        boxes, _, labels, wanted = self.heads.select_training_samples(proposals, targets)
        features, labels = self.features(maps, boxes), torch.cat(labels)
        offsets, positive = self.refine(features), labels > 0
        return losses | {
            "class": functional.cross_entropy(self.classify(features).float(), labels),
            "box": box_loss(offsets[positive], torch.cat(wanted)[positive], self.settings.balance),
        }

    def propose(
        self, images: Sequence[Tensor], targets: Targets | None = None
    ) -> tuple[Any, list[Tensor], dict[str, Tensor]]:
        """Return the feature maps, the proposed boxes and the proposal network's losses."""
        batch = torch.stack(list(images)).to(self.refine.weight.device)
        batch = normalize(batch, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
        maps = self.backbone(batch)
        return maps, *self.proposer(ImageList(batch, [self.shape] * len(batch)), maps, targets)

    def features(self, maps: Any, boxes: list[Tensor]) -> Tensor:
        """Return a feature vector for each box."""
        return self.heads.box_head(self.heads.box_roi_pool(maps, boxes, [self.shape]))

    def with_memberships(self, features: Tensor) -> Tensor:
        """Append each box's cluster memberships to its features, if there are clusters."""
        if self.clusters is None:
            return features
        return torch.cat([features, self.clusters(features)], dim=1)

    def detect(self, images: Sequence[Tensor]) -> tuple[list[DetectedBoxes], Tensor]:
        """Return the boxes in each image, and the features of each whole image."""
        maps, proposals, _ = self.propose(images)
        whole = proposals[0].new_tensor([[0, 0, *self.shape]])
        proposals = [torch.cat([whole, each]) for each in proposals]
        features = self.features(maps, proposals)
        logits = self.classify(self.with_memberships(features)).float()
        boxes = self.heads.box_coder.decode(self.refine(features), proposals)[:, 0]
        # Suppress overlaps by the probability of any class but background. A walker whose class is
        # uncertain is then counted once.
        scores, probabilities = 1 - logits.softmax(dim=1)[:, 0], logits[:, 1:].softmax(dim=1)
        every = (clip_boxes_to_image(boxes, self.shape), scores, probabilities, features)
        found, firsts, rows = [], [], torch.arange(len(boxes), device=boxes.device)
        for own in torch.split(rows, [len(each) for each in proposals]):
            sure = own[1:][scores[own[1:]] >= self.settings.threshold]
            kept = sure[nms(every[0][sure], scores[sure], NMS_THRESHOLD)]
            found.append(DetectedBoxes(*(each[kept] for each in every)))
            firsts.append(own[0])
        return found, features[torch.stack(firsts)]
