"""Which body part each pixel of a silhouette shows, so that it can be drawn in colour."""

from collections.abc import Callable, Sequence
from enum import IntEnum

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...arrays import Floats, Ints
from .packed_masks import Patch


class Part(IntEnum):
    """A part of a body, or of what it wears or carries."""

    HAIR = 1
    SKIN = 2
    TOP = 3
    TROUSERS = 4
    SHOES = 5
    BAG = 6
    SHADOW = 7  # where the source's segmentation took it for the person


class Side(IntEnum):
    """Where a part lies in depth. A pixel's code is its `Part` plus its `Side`."""

    MIDDLE = 0
    FAR = 8
    NEAR = 16


PART_NAMES = (
    *("background", "head", "torso", "left arm", "right arm", "left hand", "right hand"),
    *("left leg", "right leg", "left foot", "right foot", "dress"),
)
"""What each label means in Gait3D-Parsing's maps."""

Painter = Callable[[Sequence[Patch]], list[Patch]]
"""Takes all of a walk's 0/1 silhouettes, and returns them with a code in place of each 1."""

# Where each band ends, as a share of the way from crown to sole. Shoes take the rest.
_BANDS = {Part.HAIR: 0.06, Part.SKIN: 0.145, Part.TOP: 0.54, Part.TROUSERS: 0.95}
_SMOOTHED_FRAMES = 5


def paint_bands(patches: Sequence[Patch]) -> list[Patch]:
    """Guess the parts from height alone. This is the `Painter` for real silhouettes."""
    codes = np.array([*_BANDS, Part.SHOES], np.uint8)
    painted = []
    for patch, (_, crown, sole) in zip(patches, landmarks(patches), strict=True):
        ends = crown + (sole - crown) * np.array(list(_BANDS.values()))
        by_row = codes[np.searchsorted(ends, np.arange(patch.y, patch.bottom))]
        painted.append(patch._replace(pixels=patch.pixels * by_row[:, None]))
    return painted


def landmarks(patches: Sequence[Patch]) -> Floats:
    """Return `[frames, (middle column, crown's row, sole's row)]`, robust to noise and gaps."""
    shown = [frame for frame, patch in enumerate(patches) if patch.pixels.size]
    if not shown:
        return np.zeros((len(patches), 3))
    found = np.array([_landmarks(patches[frame]) for frame in shown])
    nearest = np.searchsorted(shown, np.arange(len(patches))).clip(max=len(shown) - 1)
    padded = np.pad(found[nearest], ((_SMOOTHED_FRAMES // 2,) * 2, (0, 0)), "reflect")
    smoothed: Floats = np.median(sliding_window_view(padded, _SMOOTHED_FRAMES, axis=0), axis=2)
    smoothed[:, 0] = found[nearest, 0]  # The column needs no smoothing, and it moves fast.
    return smoothed


def _landmarks(patch: Patch) -> tuple[int, int, int]:
    lit = patch.pixels > 0
    columns: Ints = lit.sum(axis=0).cumsum()
    rows: Ints = lit.sum(axis=1).cumsum()
    total = int(rows[-1])
    crown, sole = rows.searchsorted([total // 100 + 1, total - total // 200]).tolist()
    return patch.x + int(columns.searchsorted(total // 2)), patch.y + crown, patch.y + sole
