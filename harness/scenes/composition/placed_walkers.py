"""Walks that have been given their places in a scene, and what can be seen of each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...arrays import Ints
from ...data.modalities.packed_masks import PackedMasks, Patch


@dataclass(frozen=True, eq=False)
class PlacedWalker:
    """A walk in a scene. `shifts` moves each source frame there: `[frames, (right, down)]`."""

    masks: PackedMasks
    shifts: Ints = field(repr=False)

    def patches(self) -> list[Patch]:
        """Return the whole silhouettes, where they are in the scene."""
        shifts = self.shifts.tolist()
        return [p.moved(*shift) for p, shift in zip(self.masks.patches(), shifts, strict=True)]


def visible_parts(walks: Sequence[Sequence[Patch]]) -> list[list[Patch]]:
    """Return what shows of each frame of walks that are listed from the front to the back."""
    return [
        [
            behind(patch, (front[frame] for front in walks[:depth] if frame < len(front)))
            for frame, patch in enumerate(walk)
        ]
        for depth, walk in enumerate(walks)
    ]


def behind(patch: Patch, fronts: Iterable[Patch]) -> Patch:
    """Return what shows of a silhouette behind some others."""
    seen = patch._replace(pixels=patch.pixels.copy())
    for front in fronts:
        hidden, cover = seen.shared_with(front)
        hidden[cover > 0] = 0
    return seen


def hidden_share(whole: Iterable[Patch], visible: Iterable[Patch]) -> float:
    """Return the share of a walker's pixels that can't be seen."""
    total, seen = (sum(int(np.count_nonzero(p.pixels)) for p in side) for side in (whole, visible))
    return 1 - seen / total if total else 0.0
