"""Following one person through frames that show several.

An estimator lists the people of each frame in any order. So they are linked from frame to frame by
where their joints are, and the walker is the one who is largest and moves most.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ....arrays import Floats

# Distances are in body sizes.
_FARTHEST_STEP = 0.5
_COST_OF_NEW, _COST_OF_MISS = 0.2, 0.01  # So that one stray detection doesn't take over a person.
_MOST_MISSED_FRAMES = 50
_CLOSE_CALL = 1 / 3  # Of the walker's prominence.


@dataclass
class _Track:
    """One person's poses, by frame number."""

    poses: dict[int, Floats] = field(default_factory=dict)
    velocity: Floats = field(default_factory=lambda: np.zeros(2))
    last: int = 0

    def add(self, number: int, pose: Floats) -> None:
        if self.poses:
            before = self.poses[self.last]
            step = (pose - before)[(pose[:, 2] > 0) & (before[:, 2] > 0), :2].mean(axis=0)
            weight = max(1 / len(self.poses), 0.2)
            self.velocity += weight * (step / (number - self.last) - self.velocity)
        self.poses[number], self.last = pose, number

    def costs(self, number: int, people: Floats) -> Floats:
        """Return how unlike this person each of a frame's people is, or infinity if too unlike."""
        before, missed = self.poses[self.last], number - self.last - 1
        expected = before[:, :2] + self.velocity * (missed + 1)
        shared = (people[..., 2] > 0) & (before[:, 2] > 0)
        gaps = np.linalg.norm(people[..., :2] - expected, axis=2)
        with np.errstate(divide="ignore", invalid="ignore"):
            steps = (gaps * shared).sum(axis=1) / shared.sum(axis=1) / _size(before)
        costs = steps + _COST_OF_NEW / len(self.poses) + _COST_OF_MISS * missed
        return np.where(steps <= _FARTHEST_STEP, costs, np.inf)

    def prominence(self) -> float:
        """Return how far its joints are from their usual places in all, times its size.

        The size counts, or a distant passer-by would beat a walker who comes toward the camera.
        """
        poses = np.stack(list(self.poses.values()))
        weights = poses[..., 2].clip(0, 1)
        usual = (poses[..., :2] * weights[..., None]).sum(axis=0)
        usual /= np.maximum(weights.sum(axis=0), 1e-9)[:, None]
        movement = (np.linalg.norm(poses[..., :2] - usual, axis=2) * weights).sum()
        return float(movement * np.median([_size(pose) for pose in poses]))


def _size(pose: Floats) -> float:
    return float(np.ptp(pose[pose[:, 2] > 0, :2], axis=0).max())


def follow_walker(
    numbers: Sequence[int], frames: Sequence[Floats]
) -> tuple[dict[int, Floats], bool]:
    """Return the walker's pose by frame number, and whether someone else could be the walker.

    Each frame is `[people, joints, (x, y, confidence)]`.
    """
    tracks: list[_Track] = []
    recent: list[_Track] = []
    for number, everyone in zip(numbers, frames, strict=True):
        people = everyone[(everyone[..., 2] > 0).any(axis=1)]
        recent = [track for track in recent if number - track.last <= _MOST_MISSED_FRAMES]
        costs = np.reshape(
            [each.costs(number, people) for each in recent], (len(recent), len(people))
        )
        unmatched = set(range(len(people)))
        while np.isfinite(costs).any():
            row, person = divmod(int(costs.argmin()), len(people))
            recent[row].add(number, people[person])
            costs[row] = costs[:, person] = np.inf
            unmatched.remove(person)
        for person in sorted(unmatched):
            tracks.append(track := _Track())
            recent.append(track)
            track.add(number, people[person])
    if not tracks:
        return {}, False
    scores = np.array([track.prominence() for track in tracks])
    rivals = np.count_nonzero(scores >= _CLOSE_CALL * scores.max())
    return tracks[scores.argmax()].poses, bool(rivals > 1)
