"""Background subtraction with connected components, for clips from a fixed camera.

People who touch come out as one, which is the fault that learned segmenters are meant to mend.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from gaitbench import Clip, Detections, Segmenter

SAMPLED_FRAMES = 31


class BackgroundSubtraction(Segmenter):
    name = "background"
    needs = {"gpus": 0}

    def __init__(self, threshold: int = 25, smallest: float = 0.15) -> None:
        self.threshold = threshold  # in grey levels
        self.smallest = smallest  # of the area of a frame's largest figure

    def segment_clip(self, clip: Clip, frames: Sequence[int]) -> Iterator[Detections]:
        sampled = np.unique(np.linspace(0, len(clip) - 1, SAMPLED_FRAMES).astype(int))
        images = np.stack(list(clip.frames(sampled.tolist())))
        background = np.sort(images, axis=0, kind="stable")[len(images) // 2]  # the median
        for image in clip.frames(frames):
            red, green, blue = cv2.split(cv2.absdiff(image, background))
            yield self.find_people(np.maximum(np.maximum(red, green), blue) > self.threshold)

    def find_people(self, moving: np.ndarray) -> Detections:
        square = np.ones((3, 3), np.uint8)
        cleaned = cv2.morphologyEx(moving.view(np.uint8), cv2.MORPH_OPEN, square[:2, :2])
        # Pieces that lie a little above one another are one figure.
        joined = cv2.dilate(cleaned, np.ones((7, 3), np.uint8))
        count, pieces = cv2.connectedComponents(joined)
        pieces = np.where(cleaned, pieces, 0)
        areas = np.bincount(pieces[pieces > 0], minlength=count)
        kept = np.flatnonzero(areas >= max(self.smallest * areas.max(), 30))
        # A small figure is more likely to be a stray piece.
        return Detections(
            masks=pieces == kept[:, None, None],
            scores=0.5 + 0.5 * areas[kept] / max(areas.max(), 1),
        )
