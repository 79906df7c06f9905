"""Running DETR on an image, and SAM 2.1 on a crop around one person."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights
from torchvision.ops import box_convert, nms

from gaitbench import Detections
from gaitbench.submissions.person_segmenter.image_encoder import CropEncoder

SHORTEST_SIDE, LONGEST_SIDE = 240, 800
LEAST_SCORE = 0.1
DUPLICATE_IOU = 0.7
MARGIN = 0.05  # The space around a box in its crop, as a share of the box's longer side.
CELL = 32  # SAM's encoder takes sides that are multiples of this.
NARROWEST = 0.35  # The least width of a crop, over its height. A sliver has too little context.
WIDENING = 1.2  # A crop is stretched this much, so that SAM sees the gap between the legs.


class BoxNetwork(nn.Module):
    """Maps an RGB image to the boxes and scores of the people in it, with DETR."""

    def __init__(self, detr: Any, side: int | None, precision: str) -> None:
        super().__init__()
        fold_batch_norms(detr.model)
        store_weights(detr.model, precision)
        self.detr = detr.to(memory_format=torch.channels_last)
        self.side, self.precision = side, precision

    @torch.no_grad()
    def forward(self, image: np.ndarray) -> Detections:
        detr, size = self.detr, np.array(image.shape[1::-1])
        side = self.side or np.clip(size.min(), SHORTEST_SIDE, LONGEST_SIDE)
        # The second limit keeps a very long image from taking all the memory.
        scale = side / max(size.min(), size.max() / 4)
        pixels = network_input(image, np.maximum(size * scale, 1), detr.device)
        with autocast(detr.device, self.precision):
            queries = detr.model(pixels).last_hidden_state[0].float()
        with autocast(detr.device, "float32"):  # bfloat16 is too coarse for a box's corners.
            logits = detr.class_labels_classifier(queries).cpu()
            boxes = box_convert(detr.bbox_predictor(queries).sigmoid().cpu(), "cxcywh", "xyxy")
        # DETR's training gave "no object" a tenth of the weight, which makes its scores too high.
        # With that undone, a score of 0.5 means "as likely as not", as trackers expect.
        logits[:, -1] -= math.log(detr.config.eos_coefficient)
        scores = logits.softmax(dim=1)[:, detr.config.label2id["person"]]
        kept = nms(boxes, scores, DUPLICATE_IOU)
        kept = kept[scores[kept] >= LEAST_SCORE]
        corners = boxes[kept].clamp(0, 1).numpy() * np.tile(size, 2)
        return Detections(boxes=corners, scores=scores[kept].numpy())


class MaskNetwork(nn.Module):
    """Maps an RGB image and a person's box to their mask, with SAM 2.1.

    SAM's own `forward` takes only squares of 1,024 pixels, most of which show no person. This calls
    its parts on a crop, as if that were the middle of such a square and the rest were left out.

    Args:
        size: The greatest width to which a crop is resized, and its height: multiples of 32.
    """

    def __init__(self, sam: Any, size: Sequence[int], precision: str) -> None:
        super().__init__()
        self.sam, self.size, self.precision = sam, size, precision
        self.encoder = CropEncoder(sam.vision_encoder, sam.prompt_encoder.input_image_size)
        store_weights(self.encoder, precision)

    @torch.no_grad()
    def forward(self, image: np.ndarray, box: np.ndarray) -> np.ndarray:
        corners, (widest, height) = box.reshape(2, 2), self.size
        start, extent = crop_around(corners, np.array(image.shape[1::-1]))
        window = np.s_[start[1] : start[1] + extent[1], start[0] : start[0] + extent[0]]
        width = np.clip(
            CELL * round(WIDENING * height * extent[0] / extent[1] / CELL), CELL, widest
        )
        pixels = network_input(image[window], np.array([width, height]), self.sam.device)
        logits = self.mask_logits(pixels, (corners - start) / extent)
        mask = np.zeros(image.shape[:2], bool)
        mask[window] = resized(logits, extent) > 0
        return mask

    def mask_logits(self, pixels: Tensor, corners: np.ndarray) -> np.ndarray:
        """Return a crop's mask logits. The box's corners are shares of its width and height."""
        sam, decoder, prompts = self.sam, self.sam.mask_decoder, self.sam.prompt_encoder
        with autocast(sam.device, self.precision):
            fine, middle, coarse = self.encoder(pixels)
        rows, columns = ((np.arange(count) + 0.5) / count for count in coarse.shape[2:])
        square, cells = prompts.input_image_size, np.dstack(np.meshgrid(columns, rows))
        box, grid = (
            torch.from_numpy((shares - 0.5) * pixels.shape[:1:-1] + square / 2).to(coarse)
            for shares in (corners, cells)
        )
        with autocast(sam.device, "float32"):
            positions = sam.shared_image_embedding(grid / square)
            logits, *_ = decoder(
                image_embeddings=coarse + sam.no_memory_embedding.view(1, -1, 1, 1),
                image_positional_embeddings=positions.permute(2, 0, 1)[None],
                sparse_prompt_embeddings=prompts(None, None, box.view(1, 1, 4), None)[0],
                dense_prompt_embeddings=prompts.no_mask_embed.weight.view(1, -1, 1, 1),
                high_resolution_features=[decoder.conv_s0(fine), decoder.conv_s1(middle)],
                multimask_output=False,
            )
        return logits[0, 0, 0].cpu().numpy()


def crop_around(corners: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the left and top, and the width and height, of a box's crop in an image of `size`."""
    extent = corners[1] - corners[0]
    extent = extent + 2 * max(MARGIN * extent.max(), 1)
    extent = np.ceil(np.maximum(extent, NARROWEST * extent[::-1])).clip(1, size).astype(int)
    return (corners.mean(axis=0) - extent / 2).round().clip(0, size - extent).astype(int), extent


def fold_batch_norms(network: nn.Module) -> None:
    """Merge each frozen batch norm into the convolution before it, which saves passes over maps."""
    for parent in list(network.modules()):
        for (_, layer), (name, norm) in pairwise(list[Any](parent.named_children())):
            if isinstance(layer, nn.Conv2d) and hasattr(norm, "running_var"):
                statistics = norm.running_mean, norm.running_var, 1e-5, norm.weight, norm.bias
                layer.weight, layer.bias = fuse_conv_bn_weights(layer.weight, None, *statistics)
                setattr(parent, name, nn.Identity())


def store_weights(network: nn.Module, precision: str) -> None:
    """Convert the weights once, which autocast would do again in every call."""
    for layer in network.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            layer.to(getattr(torch, precision))


def network_input(image: np.ndarray, size: np.ndarray, device: torch.device) -> Tensor:
    """Resize an image to a width and height, and normalise it as both networks expect."""
    pixels = torch.from_numpy(resized(image, size)).to(device) / 255
    mean, deviation = pixels.new_tensor([IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD])
    return ((pixels - mean) / deviation)[None].permute(0, 3, 1, 2)


def resized(image: np.ndarray, size: np.ndarray) -> np.ndarray:
    width, height = size.round().astype(int).tolist()
    method = cv2.INTER_AREA if height < len(image) else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=method)


def autocast(device: torch.device, precision: str) -> torch.autocast:
    """Set the precision here, since a tracker that calls the segmenter may have another."""
    return torch.autocast(device.type, torch.bfloat16, enabled=precision == "bfloat16")
