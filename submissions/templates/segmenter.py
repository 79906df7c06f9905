"""Score this with: gaitbench submit my_model.py -p walkers/segmentation"""

import cv2
import numpy as np

from gaitbench import Detections, Segmenter


class MyModel(Segmenter):
    """Treats pixels that differ from the rest of their row as people."""

    # To train, add fit(self, train): each train[i] has an .image and its .truth.

    def segment(self, image: np.ndarray) -> Detections:
        """Return boxes, masks or both for a uint8 RGB image.

        A torchvision dictionary also works.
        """
        usual = np.median(image, axis=1, keepdims=True)
        odd = (np.abs(image - usual).max(axis=2) > 40).astype(np.uint8)
        _, pieces, stats, _ = cv2.connectedComponentsWithStats(odd)
        heights = stats[1:, cv2.CC_STAT_HEIGHT] / len(image)
        tall = np.flatnonzero(heights > 0.3)
        return Detections(masks=pieces == tall[:, None, None] + 1, scores=heights[tall])
