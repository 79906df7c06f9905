"""Tracks, and the recent frames in which their people were seen."""

from collections import deque
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from gaitbench import Detections
from gaitbench.submissions.person_tracker.motion import BoxFilter

CONFIRMATIONS = 3  # A new track counts once its person has been seen in this many frames in a row.
SMOOTHING = 6  # A box is fitted to those of this many frames before and after it.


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


@dataclass
class Frame:
    """A frame's people, and the `[3, 3]` transform from the first frame's pixels to its own."""

    people: dict[Track, Sighting]
    camera: np.ndarray


class RecentFrames:
    """The frames that may still change: a new track may be confirmed, or a lost one found."""

    def __init__(self, height: int, width: int) -> None:
        self.frames: deque[Frame] = deque()
        self.earlier: deque[Frame] = deque(maxlen=SMOOTHING)
        self.camera = np.eye(3)
        self.shape, self.has_masks = (height, width), False

    def start_frame(self, moved: np.ndarray) -> None:
        """Add a frame with nobody in it. `moved` is the result of `CameraMotion.since_last`."""
        self.camera = np.vstack([moved, [0, 0, 1]]) @ self.camera
        self.frames.append(Frame({}, self.camera))

    def add(self, track: Track, people: Detections, index: int) -> None:
        """Record a person in the newest frame, and interpolate their box where they were missed."""
        box, self.has_masks = people.boxes[index], people.masks is not None
        mask = np.packbits(people.masks[index]) if self.has_masks else None
        self.frames[-1].people[track] = Sighting(box, people.scores[index], mask)
        if track.missed:
            last = self.frames[-track.missed - 2].people[track].box
            for back, hidden in enumerate(np.linspace(box, last, track.missed + 2)[1:-1], 2):
                self.frames[-back].people[track] = Sighting(hidden)

    def pop(self) -> Detections:
        """Remove the oldest frame, and return its confirmed people. A hidden one has no pixels."""
        people = {track: one for track, one in self.frames[0].people.items() if track.number}
        boxes = np.array([self.smoothed_box(track) for track in people]).reshape(-1, 4)
        self.earlier.append(self.frames.popleft())
        masks = np.zeros((len(people), *self.shape), bool) if self.has_masks else None
        for index, one in enumerate(people.values()):
            if masks is not None and one.mask is not None:
                masks[index] = np.unpackbits(one.mask, count=masks[0].size).reshape(self.shape)
        return Detections(
            boxes=boxes,
            masks=masks,
            scores=np.array([one.score for one in people.values()]),
            ids=np.array([track.number for track in people], int),
        )

    def smoothed_box(self, track: Track) -> np.ndarray:
        """Return a person's box in the oldest frame, without the jitter of the detector.

        As in StrongSORT, it uses the frames on both sides. It fits a line to their boxes, with
        Gaussian weights, after it has undone the camera's motion.
        """
        now, offsets, boxes = self.frames[0], [], []
        around = chain(self.earlier, islice(self.frames, SMOOTHING + 1))
        for offset, frame in enumerate(around, -len(self.earlier)):
            if track in frame.people:
                warp = now.camera @ np.linalg.pinv(frame.camera)
                corners = frame.people[track].box.reshape(2, 2) @ warp[:2, :2].T + warp[:2, 2]
                offsets.append(offset)
                boxes.append(corners.ravel())
        weights = np.exp(-((np.array(offsets) / SMOOTHING) ** 2))  # The fit squares them.
        fitted = np.polyfit(offsets, boxes, min(len(offsets) - 1, 1), w=weights)[-1]
        own, limits = now.people[track].box, np.tile(self.shape[::-1], 2)
        # A side at the picture's edge stays there, since it shows that the person is cut off.
        box = np.where((own < 1) | (own > limits - 1), own, fitted.clip(0, limits))
        return box if (box[:2] < box[2:]).all() else own
