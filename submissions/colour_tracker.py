"""Tracks the people that a segmenter finds, by their colours and positions.

To recognise the tracked people, import these classes into a file with a recognizer, as
`tracked_gei.py` does. To use another segmenter, import `ColourTracker` into that segmenter's file.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from gaitbench import Clip, Crop, Detections, Tracker, crops
from gaitbench.submissions.background import BackgroundSubtraction

__all__ = ["BackgroundSubtraction", "ColourTracker"]

BANDS, LEVELS = 3, 6


@dataclass
class Track:
    """One person: their id, their colours, their position and the last frame that showed them."""

    number: int
    appearance: np.ndarray
    centre: np.ndarray
    height: float
    seen: int


class ColourTracker(Tracker):
    """Matches each frame's people to the recent tracks with the Hungarian algorithm."""

    name = "colour-tracker"
    needs = {"gpus": 0}

    def __init__(self, memory: int = 25, worst: float = 0.8) -> None:
        self.memory = memory  # A track ends after this many frames without a match.
        self.worst = worst  # A pair whose cost reaches this is not a match.

    def describe(self, crop: Crop) -> np.ndarray:
        """Return a colour histogram for each horizontal band of a person.

        It takes square roots, so the cosine of two results is their Bhattacharyya coefficient.
        """
        height, width = crop.rgb.shape[:2]
        inside = crop.mask
        if inside is None:  # With no mask, use the middle of the box, which is mostly the person.
            inside = np.zeros((height, width), bool)
            inside[:, width // 4 : width - width // 4] = True
        band = np.nonzero(inside)[0] * BANDS // height
        levels = crop.rgb[inside].astype(int) * LEVELS // 256
        bins = band * LEVELS**3 + levels @ [LEVELS**2, LEVELS, 1]
        counts = np.bincount(bins, minlength=BANDS * LEVELS**3).reshape(BANDS, -1)
        return np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).ravel()

    def track(self, clip: Clip) -> Iterator[Detections]:
        tracks: list[Track] = []
        started = 0
        for frame, (image, found) in enumerate(zip(clip, self.segmenter.find(clip), strict=True)):
            people = found[(found.labels == "person") & (found.scores >= 0.5)]
            seen = [
                Track(-1, self.describe(crop), (box[:2] + box[2:]) / 2, box[3] - box[1], frame)
                for crop, box in zip(crops(image, people), people.boxes, strict=True)
            ]
            for old, new in self.matches(tracks, seen):
                new.number, new.appearance = old.number, 0.9 * old.appearance + 0.1 * new.appearance
            for new in seen:
                if new.number < 0:
                    new.number = started = started + 1
            ids = [new.number for new in seen]
            waiting = [t for t in tracks if t.number not in ids and frame - t.seen < self.memory]
            tracks = seen + waiting
            yield replace(people, ids=ids)

    def matches(self, tracks: list[Track], seen: list[Track]) -> list[tuple[Track, Track]]:
        """Pair old tracks with this frame's people, one to one.

        A pair's cost is the difference in colour plus the distance, measured in body heights.
        """
        if not tracks or not seen:
            return []
        costs = 1 - self.similarity(
            *(np.stack([t.appearance for t in side]) for side in (tracks, seen))
        )
        for row, old in enumerate(tracks):
            reach = max(old.height, 1) * (1 + 0.1 * (seen[0].seen - old.seen))
            costs[row] += [np.linalg.norm(new.centre - old.centre) / reach for new in seen]
        pairs = zip(*linear_sum_assignment(np.minimum(costs, self.worst)), strict=True)
        return [(tracks[old], seen[new]) for old, new in pairs if costs[old, new] < self.worst]
