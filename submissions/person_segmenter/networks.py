"""Running DETR on an image, and SAM 2.1 on a crop around one person."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torchvision.ops import box_convert, nms
from torchvision.transforms.functional import center_crop

from gaitbench import Detections

SHORTEST_SIDE, LONGEST_SIDE = 240, 800
LEAST_SCORE = 0.1
DUPLICATE_IOU = 0.7
MARGIN = 0.05  # The space around a box in its crop, as a share of the box's longer side.
PATCH = 4  # The side of the patches that SAM's backbone embeds, in pixels.


class BoxNetwork(nn.Module):
    """Maps an RGB image to the boxes and scores of the people in it, with DETR."""

    def __init__(self, detr: Any, side: int | None, precision: str) -> None:
        super().__init__()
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
    The position embeddings then keep the scale at which they were trained. Stretched over the
    crop, they give masks that lose arms and fill the gap between the legs.

    Args:
        size: The width and height to which a crop is resized. Both are multiples of 32.
    """

    def __init__(self, sam: Any, size: Sequence[int], precision: str) -> None:
        super().__init__()
        self.sam, self.size, self.precision = sam, np.array(size, int), precision
        backbone, square = sam.vision_encoder.backbone, sam.prompt_encoder.input_image_size
        whole = nn.functional.interpolate(backbone.pos_embed, square // PATCH, mode="bicubic")
        middle = center_crop(whole, (self.size[::-1] // PATCH).tolist())
        backbone.pos_embed = nn.Parameter(middle.detach().clone())

    @torch.no_grad()
    def forward(self, image: np.ndarray, box: np.ndarray) -> np.ndarray:
        corners, size = box.reshape(2, 2), np.array(image.shape[1::-1])
        margin = max(MARGIN * (corners[1] - corners[0]).max(), 1)
        start = np.floor(corners[0] - margin).clip(0, size - 1).astype(int)
        end = np.ceil(corners[1] + margin).clip(start + 1, size).astype(int)
        window = np.s_[start[1] : end[1], start[0] : end[0]]
        pixels = network_input(image[window], self.size, self.sam.device)
        logits = self.mask_logits(pixels, (corners - start) / (end - start))
        mask = np.zeros(image.shape[:2], bool)
        mask[window] = resized(logits, end - start) > 0
        return mask

    def mask_logits(self, pixels: Tensor, corners: np.ndarray) -> np.ndarray:
        """Return a crop's mask logits. The box's corners are shares of its width and height."""
        sam, decoder, prompts = self.sam, self.sam.mask_decoder, self.sam.prompt_encoder
        with autocast(sam.device, self.precision):
            maps = sam.vision_encoder(pixels).fpn_hidden_states
        fine, middle, coarse = (features.float() for features in maps)
        rows, columns = ((np.arange(count) + 0.5) / count for count in coarse.shape[2:])
        square, cells = prompts.input_image_size, np.dstack(np.meshgrid(columns, rows))
        box, grid = (
            torch.from_numpy((shares - 0.5) * self.size + square / 2).to(coarse)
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
