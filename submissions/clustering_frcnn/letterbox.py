"""The detector's input: an enhanced image, scaled to fit in the middle of a black square."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from gaitbench.submissions.clustering_frcnn.retinex import min_max_scale, retinex
from gaitbench.submissions.clustering_frcnn.settings import Settings


@dataclass(frozen=True)
class Letterbox:
    """An image in a square. `square` is `[3, side, side]` in 0..1, and `corners` is its box."""

    square: Tensor
    corners: Tensor
    scale: Tensor

    def to_square(self, boxes: np.ndarray) -> Tensor:
        """Convert boxes from the image's coordinates to the square's."""
        return torch.from_numpy(boxes).float() * self.scale + self.corners[:2].repeat(2)

    def to_image(self, boxes: Tensor) -> Tensor:
        """Convert boxes from the square's coordinates to the image's."""
        start, end = self.corners[:2].repeat(2), self.corners[2:].repeat(2)
        return (boxes.cpu().clamp(start, end) - start) / self.scale


def letterbox(image: np.ndarray, side: int, settings: Settings) -> Letterbox:
    """Enhance, scale and pad a uint8 image: grey `[height, width]` or RGB `[height, width, 3]`."""
    planes = np.atleast_3d(image).transpose(2, 0, 1)
    if settings.retinex:
        planes = min_max_scale(retinex(planes, settings.scales))
    else:
        planes = np.divide(planes, 255, dtype=np.float32)
    sides = np.array(image.shape[1::-1])
    width, height = np.maximum(np.rint(sides * side / sides.max()), 1).astype(int).tolist()
    left, top = (side - width) // 2, (side - height) // 2
    way = cv2.INTER_AREA if side < sides.max() else cv2.INTER_LINEAR
    square = np.zeros((3, side, side), np.float32)
    square[:, top : top + height, left : left + width] = [
        cv2.resize(plane, (width, height), interpolation=way) for plane in planes
    ]
    corners = torch.tensor([left, top, left + width, top + height], dtype=torch.float32)
    scale = torch.tensor([width / sides[0], height / sides[1]] * 2, dtype=torch.float32)
    return Letterbox(torch.from_numpy(square), corners, scale)
