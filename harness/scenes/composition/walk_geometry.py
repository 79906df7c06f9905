"""Measuring a walk: the walker's size, and their path through the source frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Ints
from ...data.modalities.body_parts import landmarks
from ...data.modalities.packed_masks import PackedMasks, Patch

_SMOOTHING = 9  # frames, which is most of a step
_ACROSS = 0.4  # Travel of this many statures is a walk across the picture.
_APPROACH_GROWTH = 0.06  # Growth by this share, from the first third to the last, is an approach.


@dataclass(frozen=True)
class WalkGeometry:
    """A walk's measurements, in pixels.

    Attributes:
        anchor: `[frames, (column, row)]`, the spot under the walker in each source frame.
        path: `[frames, (column, row)]`, how that spot moves over the ground.
        stature: The usual height.
        breadth: The usual area over that height, which is about the trunk's width.
        across: 1 for a walk to the right, -1 to the left, and 0 for one along the line of sight.
        nearing: For those, 1 toward the camera, -1 away from it, and 0 if it can't be told.
    """

    anchor: Floats
    path: Floats
    stature: float
    breadth: float
    across: int
    nearing: int

    @property
    def heading(self) -> tuple[int, int]:
        return self.across, self.nearing


def measure(masks: PackedMasks) -> WalkGeometry:
    patches = masks.patches()
    middle, crown, sole = landmarks(patches).T
    heights = sole - crown + 1
    stature = float(np.median(heights))
    breadth = float(np.median([np.count_nonzero(patch.pixels) for patch in patches])) / stature
    anchor = path = np.stack([smooth(middle), smooth(sole)], axis=1)
    across, nearing = _heading(path, heights, stature)
    cropped = bool(np.ptp(masks.frame_sizes, axis=0).any())
    if cropped:
        # Tight crops jump about, so each is pinned by its own silhouette.
        anchor = np.stack([middle, masks.boxes[:, 1] + masks.boxes[:, 3]], axis=1)
        path = np.zeros_like(path)
    if cropped or not (across or nearing):
        travel = _pace(patches, anchor, stature) * np.arange(len(path))
        path = np.stack([travel, path[:, 1]], axis=1)
        across, nearing = _heading(path, heights, stature)
    return WalkGeometry(anchor, path, stature, breadth, across, nearing)


def smooth(values: Floats) -> Floats:
    """Return a running mean that leaves a straight line as it is, even at its ends."""
    reach = min(_SMOOTHING // 2, len(values) - 1)
    padded = np.pad(values, reach, "reflect", reflect_type="odd")
    # Sums in a fixed order round alike on every processor, which a convolution's need not.
    running = np.concatenate([[0], padded.cumsum()])
    sums: Floats = running[2 * reach + 1 :] - running[: len(values)]
    return sums / (2 * reach + 1)


def _heading(path: Floats, heights: Floats, stature: float) -> tuple[int, int]:
    travel = (path[-1, 0] - path[0, 0]) / stature
    third = -(-len(heights) // 3)
    early, late = float(np.median(heights[:third])), float(np.median(heights[-third:]))
    growth = max(early, late) / min(early, late) - 1
    if abs(travel) > max(_ACROSS, 2 * growth):
        return int(np.sign(travel)), 0
    return 0, int(np.sign(late - early)) if growth > _APPROACH_GROWTH else 0


def _pace(patches: Sequence[Patch], anchor: Floats, stature: float) -> float:
    """Return the pixels a frame that keep a planted foot still, for a walker kept in the middle.

    Aligned frames, tight crops and treadmills all do that. Seen head on, the answer is 0.
    """
    columns: Ints = np.rint(anchor[:, 0]).astype(int)
    reach, ankle = int(stature) + 1, int(stature / 16) + 1
    feet = np.zeros((len(patches), 2 * reach), np.int64)
    for line, patch, column in zip(feet, patches, columns.tolist(), strict=True):
        lit = np.nonzero(patch.pixels[-ankle:])[1] + patch.x - column + reach
        line += np.bincount(lit.clip(0, 2 * reach - 1), minlength=2 * reach)
    paces = sorted(range(-ankle, ankle + 1), key=abs)
    return float(max(paces, key=lambda pace: (feet[:-1] * np.roll(feet[1:], pace, 1)).sum()))
