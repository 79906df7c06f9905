"""Finds people with pretrained networks: DETR for their boxes, and SAM 2.1 for their masks.

It needs no training. The first run downloads 320 MB of weights from the Hugging Face Hub.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gaitbench import Clip, Detections, GaitbenchError, Segmenter
from gaitbench.submissions.person_segmenter.key_frames import detect_on_key_frames
from gaitbench.submissions.person_segmenter.networks import BoxNetwork, MaskNetwork
from gaitbench.submissions.person_segmenter.weights import load_networks
from gaitbench.submissions.shared.detection import inference_precision


class PersonSegmenter(Segmenter):
    """Detects the people in the whole image, and then outlines each in a crop of their own.

    Args:
        masks: Set it to `False` to get only boxes, which is quicker.
        side: The image's shorter side for DETR. By default, its own, kept between 240 and 800.
        crop: The greatest width, and the height, of a person's crop for SAM: multiples of 32.
        detect_every: In a clip, the most frames from one run of DETR to the next.
        bfloat16: Whether to compute in bfloat16, on hardware that has it.
    """

    name = "person-segmenter"
    paper = "Carion et al. 2020, DETR; Ravi et al. 2024, SAM 2"
    trained_on = ["ImageNet", "COCO train2017", "SA-1B", "SA-V"]

    def __init__(
        self,
        masks: bool = True,
        side: int | None = None,
        crop: Sequence[int] = (192, 288),
        detect_every: int = 4,
        bfloat16: bool = True,
    ) -> None:
        if side is not None and side not in range(64, 4097):
            raise GaitbenchError(f"side is {side!r}. Give a whole number from 64 to 4096.")
        if np.shape(crop) != (2,) or any(length not in range(32, 1025, 32) for length in crop):
            raise GaitbenchError(
                f"crop is {crop!r}. Give two multiples of 32, up to 1024, such as [192, 288]."
            )
        if not isinstance(detect_every, int) or detect_every < 1:
            raise GaitbenchError(f"detect_every is {detect_every!r}. Give 1 or more frames.")
        self.masks, self.detect_every = masks, detect_every
        self.precision = inference_precision(self.device, bfloat16)
        detr, sam = load_networks()
        self.find_boxes = BoxNetwork(detr, side, self.precision).to(self.device)
        self.find_masks = MaskNetwork(sam, crop, self.precision).to(self.device)

    def segment(self, image: np.ndarray) -> Detections:
        return self.with_masks(image, self.find_boxes(image))

    def segment_clip(self, clip: Clip, frames: Sequence[int]) -> Iterator[Detections]:
        step = self.detect_every if (np.diff(frames) == 1).all() else 1
        for image, found in detect_on_key_frames(clip.frames(frames), self.find_boxes, step):
            yield self.with_masks(image, found)

    def with_masks(self, image: np.ndarray, found: Detections) -> Detections:
        if not self.masks:
            return found
        masks = np.array([self.find_masks(image, box) for box in found.boxes], bool)
        return replace(found, masks=masks.reshape(len(found), *image.shape[:2]))
