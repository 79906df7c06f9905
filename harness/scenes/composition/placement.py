"""Positioning the walkers of a composed scene.

Those who go the same way share one pace, and each keeps a gap from the one in front of them in
depth. An arrangement is a rule for that gap. Nothing here rounds differently between machines.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Ints
from ...data.modalities.packed_masks import PackedMasks, Patch
from .grouping import APART, CROSSING, FOLLOWING, SIDE_BY_SIDE
from .placed_walkers import behind, hidden_share
from .seeded_random import SeededRandom
from .walk_geometry import WalkGeometry, smooth

FIRST_FRAME_HIDDEN = 0.25
"""The most of a walker that the first frame hides, since trackers enrol people there."""

_MARGIN = 0.1  # of a stature, round everyone
_BLOCK = 8  # A scene's sides are multiples of this, as video codecs like.
_CLEARANCE = 3  # pixels between the boxes of walkers who are apart
_SHORTEST_MOVE = 30  # frames. A short walk makes only part of a sideways move.

# By arrangement, and whether the walk is across the picture: the range of the gap, in breadths,
# and of how much higher the rear walker's feet are, in statures. Seen from the side, companions
# hide each other and a follower is clear. Seen head on it is the other way about.
_SPACING = {
    (SIDE_BY_SIDE, True): ((0.0, 1.0), (0.03, 0.07)),
    (SIDE_BY_SIDE, False): ((0.5, 1.5), (0.0, 0.03)),
    (FOLLOWING, True): ((0.8, 3.2), (0.0, 0.03)),
    (FOLLOWING, False): ((0.25, 1.0), (0.06, 0.14)),
    (CROSSING, True): ((0.9, 1.6), (0.04, 0.09)),
    (CROSSING, False): ((0.9, 1.8), (0.05, 0.12)),
    (APART, True): ((2.0, 3.0), (0.0, 0.06)),
    (APART, False): ((1.5, 2.5), (0.0, 0.06)),
}


@dataclass(frozen=True, eq=False)
class Placement:
    """A scene's size, and for each walker `[frames, (right, down)]` from source to scene."""

    height: int
    width: int
    shifts: list[Ints]


def place_walkers(
    walks: Sequence[PackedMasks],
    geometries: Sequence[WalkGeometry],
    arrangement: str,
    rng: SeededRandom,
) -> Placement:
    """Place walks that are listed from the front to the back."""
    frames = max(walk.frames for walk in walks)
    middle = min(walk.frames for walk in walks) // 2
    side = rng.pick((-1, 1))
    offset = np.zeros((frames, 2))  # of the walker in hand from the course that they share
    shifts: list[Ints] = []
    opening: list[Patch] = []
    for depth, (walk, geometry) in enumerate(zip(walks, geometries, strict=True)):
        course = _shared_path(geometry, geometries, frames, middle)
        first = walk.patches()[0]
        if depth:
            # A third walker keeps behind the second, or two would have to sprint past the first.
            rule = FOLLOWING if arrangement == CROSSING and depth > 1 else arrangement
            offset = offset + _gap(rule, geometry, geometries[depth - 1], frames, rng) * (side, 1)
        while _hidden(first, _shifts(geometry, course + offset), opening) > FIRST_FRAME_HIDDEN:
            offset[:, 0] += side * _closing(walk.frames, frames)
        shift = _shifts(geometry, course + offset)
        if arrangement == APART:
            shift[:, 0] += side * _room_needed(walk, shift, walks, shifts, side)
        shifts.append(shift)
        opening.append(first.moved(*shift[0].tolist()))
    return _framed(walks, shifts, _MARGIN * max(geometry.stature for geometry in geometries))


def _shared_path(
    geometry: WalkGeometry, geometries: Sequence[WalkGeometry], frames: int, middle: int
) -> Floats:
    """Return `[frames, 2]`, the mean path of all who go this one's way. Courses meet midway."""
    steps, walking = np.zeros((frames, 2)), np.zeros((frames, 1))
    for other in geometries:
        if other.heading == geometry.heading:
            steps[1 : len(other.path)] += np.diff(other.path, axis=0)
            walking[1 : len(other.path)] += 1
    length = np.count_nonzero(walking) + 1
    course = (steps / walking.clip(1)).cumsum(axis=0)
    course[:length] = np.stack([smooth(axis) for axis in course[:length].T], axis=1)
    return np.asarray(course - course[middle])


def _gap(
    rule: str, rear: WalkGeometry, front: WalkGeometry, frames: int, rng: SeededRandom
) -> Floats:
    """Return `[frames, (aside, down)]` from one walker to the next behind."""
    gaps, rises = _SPACING[rule, bool(rear.across)]
    aside = np.full(frames, rng.between(*gaps) * (rear.breadth + front.breadth) / 2)
    if rule == CROSSING and rear.across * front.across < 0:
        aside[:] = 0
    elif rule == CROSSING:
        together = max(min(len(rear.path), len(front.path)), _SHORTEST_MOVE)
        aside *= 1 - rng.between(1.5, 2.0) * _eased(frames, together)
    return np.stack([aside, np.full(frames, -rng.between(*rises) * rear.stature)], axis=1)


def _closing(length: int, frames: int) -> Floats:
    """Return a sideways offset that is 1 at the first frame, and shrinks to 0."""
    return 1 - _eased(frames, max(length, _SHORTEST_MOVE) // 2)


def _eased(frames: int, span: int) -> Floats:
    """Go from 0 to 1 in `span` frames, and come to rest there."""
    left: Floats = 1 - (np.arange(frames) / span).clip(max=1)
    return 1 - left * left * (2 - left)


def _shifts(geometry: WalkGeometry, places: Floats) -> Ints:
    return np.asarray(np.rint(places[: len(geometry.anchor)] - geometry.anchor), np.int64)


def _hidden(first: Patch, shifts: Ints, fronts: Sequence[Patch]) -> float:
    placed = first.moved(*shifts[0].tolist())
    return hidden_share([placed], [behind(placed, fronts)])


def _room_needed(
    walk: PackedMasks, shift: Ints, fronts: Sequence[PackedMasks], shifts: Sequence[Ints], side: int
) -> int:
    """Return how much further aside a walker must go for its box never to touch another's."""
    needed = 0
    for front, front_shift in zip(fronts, shifts, strict=False):
        both = min(walk.frames, front.frames)
        boxes = [_corners(front, front_shift)[:both], _corners(walk, shift)[:both]]
        left, right = boxes[::side]
        needed = max(needed, int((left[:, 2] - right[:, 0]).max()) + _CLEARANCE)
    return needed


def _corners(walk: PackedMasks, shifts: Ints) -> Ints:
    """Return `[frames, (left, top, right, bottom)]` in the scene."""
    boxes = walk.boxes
    return np.hstack([boxes[:, :2] + shifts, boxes[:, :2] + shifts + boxes[:, 2:]])


def _framed(walks: Sequence[PackedMasks], shifts: Sequence[Ints], margin: float) -> Placement:
    """Put the smallest picture round everyone that leaves a margin."""
    corners = np.vstack([_corners(*placed) for placed in zip(walks, shifts, strict=True)])
    low, high = corners[:, :2].min(axis=0), corners[:, 2:].max(axis=0)
    size = -(-(high - low + 2 * int(margin + 1)) // _BLOCK) * _BLOCK
    origin = low - (size - (high - low)) // 2
    return Placement(int(size[1]), int(size[0]), [shift - origin for shift in shifts])
