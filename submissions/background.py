"""Background subtraction with connected components, for clips from a fixed camera.

People who touch each other become one detection. A learned segmenter can separate them.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from gaitbench import Clip, Detections, Segmenter

SAMPLED_FRAMES = 31


class BackgroundSubtraction(Segmenter):
    """Finds the pixels that differ from the clip's median frame, and groups them into people."""

    name = "background"
    needs = {"gpus": 0}

    def __init__(self, threshold: int = 25, smallest: float = 0.15) -> None:
        self.threshold = threshold  # The least difference from the background, in 0..255.
        self.smallest = smallest  # The least area to keep, as a share of the frame's largest.

    def segment_clip(self, clip: Clip, frames: Sequence[int]) -> Iterator[Detections]:
        sampled = np.unique(np.linspace(0, len(clip) - 1, SAMPLED_FRAMES).astype(int))
        images = np.stack(list(clip.frames(sampled.tolist())))
        background = np.sort(images, axis=0, kind="stable")[len(images) // 2]  # the median
        for image in clip.frames(frames):
            red, green, blue = cv2.split(cv2.absdiff(image, background))
            yield self.find_people(np.maximum(np.maximum(red, green), blue) > self.threshold)

    def find_people(self, moving: np.ndarray) -> Detections:
        """Group a `[height, width]` mask of moving pixels into one mask for each person."""
        square = np.ones((3, 3), np.uint8)
        cleaned = cv2.morphologyEx(moving.view(np.uint8), cv2.MORPH_OPEN, square[:2, :2])
        # Join pieces that have a small vertical gap, such as a head and a body.
        joined = cv2.dilate(cleaned, np.ones((7, 3), np.uint8))
        count, pieces = cv2.connectedComponents(joined)
        pieces = np.where(cleaned, pieces, 0)
        areas = np.bincount(pieces[pieces > 0], minlength=count)
        kept = np.flatnonzero(areas >= max(self.smallest * areas.max(), 30))
        # Small components get lower scores, because they are more often noise.
        return Detections(
            masks=pieces == kept[:, None, None],
            scores=0.5 + 0.5 * areas[kept] / max(areas.max(), 1),
        )
