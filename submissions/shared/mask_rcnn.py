"""Builds torchvision's Mask R-CNN, at its full size or a smaller one."""

from typing import Any

import torch
from torchvision.models.detection import MaskRCNN, faster_rcnn, mask_rcnn
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.ops import MultiScaleRoIAlign

from gaitbench import GaitbenchError, TrainingFrame
from gaitbench.submissions.shared.detection import keep_float32
from gaitbench.submissions.shared.feature_maps import LastMap, Pyramid


def build_mask_rcnn(
    body: LastMap | Pyramid, anchors: AnchorGenerator, side: int, **options: Any
) -> Any:
    """Build a Mask R-CNN that scales an image's shorter side to `side`.

    `options` are passed to torchvision's `MaskRCNN`.
    """
    levels = list("012")  # torchvision ignores the levels that `body` doesn't have.
    network = MaskRCNN(
        body,
        rpn_anchor_generator=anchors,
        box_roi_pool=MultiScaleRoIAlign(levels, 7, sampling_ratio=2),
        mask_roi_pool=MultiScaleRoIAlign(levels, 14, sampling_ratio=2),
        **{"min_size": side, "max_size": 2 * side} | options,
    )
    heads = network.roi_heads
    keep_float32(body, network.rpn.head, heads.box_predictor, heads.mask_predictor)
    return network.to(memory_format=torch.channels_last)


def build_small_mask_rcnn(body: Pyramid, classes: int, side: int, **options: Any) -> Any:
    """Build a Mask R-CNN with narrow heads, and with tall anchors that suit people."""
    width = body.out_channels
    sizes = tuple((side * share // 8,) for share in (1, 2, 4, 8))
    small = {
        "rpn_post_nms_top_n_train": 300,
        "rpn_post_nms_top_n_test": 100,
        "box_batch_size_per_image": 64,
        "box_detections_per_img": 30,
        "box_head": faster_rcnn.TwoMLPHead(width * 7**2, 4 * width),
        "box_predictor": faster_rcnn.FastRCNNPredictor(4 * width, classes),
        "mask_head": mask_rcnn.MaskRCNNHeads(width, (width,) * 3, dilation=1),
        "mask_predictor": mask_rcnn.MaskRCNNPredictor(width, width, classes),
    }
    anchors = AnchorGenerator(sizes, ((1.0, 2.0, 3.0),) * len(sizes))
    return build_mask_rcnn(body, anchors, side, **small | options)


def require_masks(frame: TrainingFrame) -> TrainingFrame:
    """Return a training frame, or raise an error if it has no masks."""
    if frame.truth.masks is None:
        raise GaitbenchError(
            "Mask R-CNN learns from masks, and this data has only boxes. Train it on other data, "
            "for example: --train-on penn-fudan/segmentation"
        )
    return frame
