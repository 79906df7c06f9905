"""Score this with: gaitbench submit my_model.py -p walkers/tracking -p walkers/reid

Add a Recognizer to this file to run the whole pipeline, with -p walkers/single-to-multi.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gaitbench import Clip, Crop, Detections, Tracker

# The file's segmenter becomes self.segmenter. Import another, or define your own.
from gaitbench.submissions.background import BackgroundSubtraction  # noqa: F401


class MyModel(Tracker):
    """Numbers people from left to right, so it swaps them whenever they cross."""

    def track(self, clip: Clip) -> Iterator[Detections]:
        """Yield Detections with ids for every frame. Iterating over clip gives its RGB images."""
        for found in self.segmenter.find(clip):
            yield replace(found, ids=found.boxes[:, 0].argsort().argsort())

    def describe(self, crop: Crop) -> np.ndarray:
        """Return a vector for one person's appearance.

        By default, vectors are compared by cosine.
        """
        return crop.rgb.mean(axis=(0, 1)) - 128
