"""Tracks, and the recent frames in which their people were seen."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from gaitbench import Detections
from gaitbench.submissions.person_tracker.motion import BoxFilter

CONFIRMATIONS = 3  # A new track counts once its person has been seen in this many frames in a row.


@dataclass(eq=False)
class Track:
    """One person. `number` is their id, which is 0 until the track is confirmed."""

    motion: BoxFilter
    appearance: np.ndarray
    number: int = 0
    seen: int = 0
    missed: int = 0  # The frames since they were last seen.


@dataclass
class Sighting:
    """A person in one frame. The mask is packed into bits, since many frames are kept."""

    box: np.ndarray
    score: float = 0.0
    mask: np.ndarray | None = None


class RecentFrames:
    """The frames that may still change: a new track may be confirmed, or a lost one found."""

    def __init__(self, height: int, width: int) -> None:
        self.frames: deque[dict[Track, Sighting]] = deque()
        self.shape, self.has_masks = (height, width), False

    def add(self, track: Track, people: Detections, index: int) -> None:
        """Record a person in the newest frame, and interpolate their box where they were missed."""
        box, self.has_masks = people.boxes[index], people.masks is not None
        mask = np.packbits(people.masks[index]) if self.has_masks else None
        self.frames[-1][track] = Sighting(box, people.scores[index], mask)
        if track.missed:
            last = self.frames[-track.missed - 2][track].box
            for back, hidden in enumerate(np.linspace(box, last, track.missed + 2)[1:-1], 2):
                self.frames[-back][track] = Sighting(hidden)

    def pop(self) -> Detections:
        """Remove the oldest frame, and return its confirmed people. A hidden one has no pixels."""
        people = {track.number: one for track, one in self.frames.popleft().items() if track.number}
        masks = np.zeros((len(people), *self.shape), bool) if self.has_masks else None
        for index, one in enumerate(people.values()):
            if masks is not None and one.mask is not None:
                masks[index] = np.unpackbits(one.mask, count=masks[0].size).reshape(self.shape)
        return Detections(
            boxes=np.array([one.box for one in people.values()]).reshape(-1, 4),
            masks=masks,
            scores=np.array([one.score for one in people.values()]),
            ids=np.array(list(people), int),
        )
