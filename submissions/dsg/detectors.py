"""The networks of stage 1: the paper's Mask R-CNN, and a small detector that finds only boxes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torchvision.models.detection.anchor_utils import AnchorGenerator

from gaitbench import TrainingFrame
from gaitbench.submissions.dsg.mask_branch import people_in
from gaitbench.submissions.dsg.settings import Settings
from gaitbench.submissions.shared.crowding import crowded_crop
from gaitbench.submissions.shared.detection import Example, image_tensor
from gaitbench.submissions.shared.feature_maps import LastMap, Pyramid
from gaitbench.submissions.shared.mask_rcnn import build_mask_rcnn, build_small_mask_rcnn

MOBILENET = "mobilenetv2_100.ra_in1k"


def build_full_size(settings: Settings, classes: int) -> Any:
    """Build Mask R-CNN with torchvision's heads, on MobileNetV2's last map."""
    return build_mask_rcnn(
        LastMap(MOBILENET, settings.pretrained),
        AnchorGenerator(((32, 64, 128, 256, 512),), ((0.5, 1.0, 2.0),)),
        settings.side,
        num_classes=classes,
        box_score_thresh=settings.threshold,
    )


def build_small(settings: Settings) -> Any:
    """Build a Mask R-CNN with narrow heads, and with no mask branch of its own."""
    # A small image needs a pyramid: at stride 32 alone, a person would be one cell wide.
    body = Pyramid(MOBILENET, settings.pyramid, settings.pretrained, levels=4, pooled=False)
    for early in (body.body.conv_stem, body.body.blocks[:3]):
        early.requires_grad_(False)  # Training these layers would take a third of each step.
    network = build_small_mask_rcnn(
        body,
        2,
        settings.side,
        max_size=7 * settings.side // 3,
        rpn_pre_nms_top_n_train=200,
        rpn_pre_nms_top_n_test=60,
        rpn_post_nms_top_n_train=100,
        rpn_post_nms_top_n_test=24,
        box_batch_size_per_image=32,
        box_positive_fraction=0.5,
        box_score_thresh=settings.threshold,
        # With the usual limits of 0.7 and 0.5, two people side by side would get one box.
        rpn_nms_thresh=0.8,
        box_nms_thresh=0.7,
    )
    heads = network.roi_heads
    heads.mask_roi_pool = heads.mask_head = heads.mask_predictor = None
    return network


def crowded_example(frame: Callable[[int], TrainingFrame], count: int, side: int) -> Example:
    """Return a random square for the small detector to train on, with its people's boxes."""
    rng = np.random.default_rng(int(torch.randint(2**31, ())))  # The training loop seeds torch.
    image, owners = crowded_crop(
        frame, count, rng, (side, side), (0.8, 1.2), lambda whole, box: side / min(whole.shape[:2])
    )
    boxes = torch.from_numpy(people_in(owners)[1])
    return image_tensor(image), {"boxes": boxes, "labels": torch.ones(len(boxes), dtype=torch.long)}
