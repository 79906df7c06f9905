"""Follows people who enter, leave and cross, by motion and colour, even if the camera moves.

It follows BoT-SORT, with colour histograms in place of a network for appearance. It tracks the
people that `person-segmenter` finds. To use another segmenter, import `PersonTracker` into that
segmenter's file.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torchvision.ops import box_iou

from gaitbench import Clip, Detections, GaitbenchError, crops
from gaitbench.submissions.colour_tracker import ColourTracker
from gaitbench.submissions.person_segmenter import PersonSegmenter
from gaitbench.submissions.person_tracker.motion import BoxFilter, CameraMotion
from gaitbench.submissions.person_tracker.tracks import (
    CONFIRMATIONS,
    SMOOTHING,
    RecentFrames,
    Track,
)

__all__ = ["PersonSegmenter", "PersonTracker"]

# BoT-SORT's limits, for scores, for overlaps and for the similarity of appearance.
WEAK, CONFIDENT = 0.1, 0.6
CONFIDENT_IOU, WEAK_IOU, NEW_IOU = 0.2, 0.5, 0.3
ALIKE = 0.75
REACH = 9.49  # DeepSORT's limit: 95% of squared Mahalanobis distances are under it.


class PersonTracker(ColourTracker):
    """Matches each frame's people to the boxes that the tracks predict.

    Args:
        memory: A track ends after this many frames without a match.
        start_score: The least score of a detection that starts a track.
    """

    name = "person-tracker"
    paper = "Aharon, Orfaig and Bobrovsky 2022, BoT-SORT"
    needs = {}  # It takes a GPU if there is one, for the segmenter.

    def __init__(self, memory: int = 30, start_score: float = 0.7) -> None:
        if not isinstance(memory, int) or memory < 0:
            raise GaitbenchError(f"memory is {memory!r}. Give a number of frames, 0 or more.")
        self.memory, self.start_score = memory, start_score

    def track(self, clip: Clip) -> Iterator[Detections]:
        tracks: list[Track] = []
        camera, recent, numbers = CameraMotion(), RecentFrames(clip.height, clip.width), count(1)
        for image, found in zip(clip, self.segmenter.find(clip), strict=True):
            people = found[(found.labels == "person") & (found.scores >= WEAK)]
            looks = np.array([self.describe(crop) for crop in crops(image, people)])
            moved = camera.since_last(image, people.boxes)
            for track in tracks:
                track.motion.predict(moved)

            owners = self.associate(tracks, people, looks)
            for index, track in owners.items():
                track.motion.update(people.boxes[index])
                if people.scores[index] >= CONFIDENT:
                    track.appearance = 0.9 * track.appearance + 0.1 * looks[index]
            lost = [track for track in tracks if track not in owners.values()]
            for index in np.flatnonzero(people.scores >= self.start_score).tolist():
                owners.setdefault(index, Track(BoxFilter(people.boxes[index]), looks[index]))

            recent.start_frame(moved)
            for index, track in owners.items():
                recent.add(track, people, index)
                track.seen, track.missed = track.seen + 1, 0
                if track.seen == min(CONFIRMATIONS, len(clip)):
                    track.number = next(numbers)
            for track in lost:
                track.missed += 1
                track.motion.keep_size()
            tracks = [*owners.values(), *(track for track in lost if self.may_return(track, clip))]
            if len(recent.frames) > self.memory + CONFIRMATIONS + SMOOTHING:
                yield recent.pop()
        while recent.frames:
            yield recent.pop()

    def may_return(self, track: Track, clip: Clip) -> bool:
        """Tell whether to wait for a lost person. One who left the picture gets a new track."""
        x, y = track.motion.mean[:2]
        inside = 0 <= x <= clip.width and 0 <= y <= clip.height
        return bool(track.number and track.missed <= self.memory and inside)

    def associate(
        self, tracks: list[Track], people: Detections, looks: np.ndarray
    ) -> dict[int, Track]:
        """Return the track of each detection that has one. The surest pairs are made first."""
        if not tracks or not len(people):
            return {}
        predicted = np.array([track.motion.box for track in tracks])
        overlap = box_iou(torch.from_numpy(predicted), torch.from_numpy(people.boxes)).numpy()
        alike = self.similarity(np.array([track.appearance for track in tracks]), looks)
        near = np.array([[t.motion.distance(box) < REACH for box in people.boxes] for t in tracks])
        confirmed = np.array([[track.number > 0] for track in tracks])
        just_seen = np.array([[track.missed == 0] for track in tracks])
        confident = people.scores >= min(CONFIDENT, self.start_score)
        rounds = (
            confirmed & confident & (overlap >= CONFIDENT_IOU),
            # As in ByteTrack: a person who is partly hidden often has a weak score.
            confirmed & just_seen & (overlap >= WEAK_IOU),
            ~confirmed & confident & (overlap >= NEW_IOU),
            # As in DeepSORT: someone who was hidden, or moves fast, may miss the predicted box.
            confident & near & (alike >= ALIKE),
        )
        owners: dict[int, Track] = {}
        free = np.ones(overlap.shape, bool)
        for allowed in rounds:
            gain = np.where(allowed & free, overlap + np.maximum(alike, 0), 0)
            for row, column in zip(*linear_sum_assignment(gain, maximize=True), strict=True):
                if gain[row, column] > 0:
                    owners[int(column)] = tracks[row]
                    free[row] = free[:, column] = False
        return owners
