"""Turning a person's masks in a scene into an aligned walk, which a recognizer can take."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...arrays import Bools, Pixels
from ...data.alignment import align, source_pixels
from ...data.hidden import with_hidden
from ...data.modalities.packed_masks import Patch, patch_of
from ...data.packed_walk import PackedWalk, pack
from ...errors import GaitbenchError
from .. import masks
from .placed_walkers import PlacedWalker, behind

_NOTHING = Patch(0, 0, np.zeros((0, 0), np.uint8))

Everyone = Mapping[int, Patch] | None
"""All the masks of each frame of a scene, joined. With them, a walk gets its hidden pixels."""


class _Frame(NamedTuple):
    """One aligned silhouette, and its hidden pixels if they were asked for."""

    pixels: Pixels
    hidden: Bools | None


def aligned_walk(
    track: pd.DataFrame, frame_height: int, frame_width: int, height: int, everyone: Everyone = None
) -> PackedWalk | None:
    """Align annotations with `frame` and `mask`. Return None if alignment drops every frame."""
    return _packed(
        _align(patch, everyone.get(frame, _NOTHING) if everyone else None, frame_width, height)
        for frame, patch in track_patches(track, frame_height, frame_width)
    )


def track_patches(track: pd.DataFrame, height: int, width: int) -> Iterator[tuple[int, Patch]]:
    """Yield a track's frames in order, each with its mask. Pieces in one frame are joined."""
    if track["mask"].isna().any():
        raise GaitbenchError(
            "A track that has only boxes gives no silhouettes to recognize. "
            "Use annotations, or a tracker, with a mask in every frame."
        )
    rows = sorted(zip(track["frame"].tolist(), track["mask"].tolist(), strict=True))
    for frame, group in groupby(rows, key=lambda row: row[0]):
        pieces = [counts for _, counts in group]
        counts = pieces[0] if len(pieces) == 1 else masks.union(pieces, height, width)
        yield frame, patch_of(masks.decode(counts, height, width))


def restored_walk(
    placed: PlacedWalker, stored: PackedWalk, seen: Mapping[int, Patch], everyone: Everyone = None
) -> PackedWalk | None:
    """Align what was seen of a walker in each frame of a scene, as if in its source frames.

    A silhouette that was seen exactly keeps its stored frame, with any soft edges that it had.
    """
    if not any(patch.pixels.size for patch in seen.values()):
        return None
    height, last = stored.height, placed.masks.frames - 1
    # At another height, alignment may drop a frame that it keeps at the height of the masks.
    whole = placed.patches() if stored.frames == placed.masks.frames else []
    exact = stored.unpack(height)
    shifts, widths = placed.shifts[:, 0].tolist(), placed.masks.frame_sizes[:, 1].tolist()

    def aligned(frame: int) -> _Frame | None:
        patch = seen.get(frame, _NOTHING)
        known = exact[frame] if frame < len(whole) and _same(patch, whole[frame]) else None
        # A track can outlast its walker, by going on with someone else.
        back, width = -shifts[min(frame, last)], widths[min(frame, last)]
        people = everyone.get(frame, _NOTHING).moved(back, 0) if everyone else None
        return _align(patch.moved(back, 0), people, width, height, known)

    return _packed(map(aligned, sorted({*seen, *range(last + 1)})))


def _same(first: Patch, second: Patch) -> bool:
    if not first.pixels.size:
        return not second.pixels.size
    return first.window == second.window and np.array_equal(first.pixels > 0, second.pixels > 0)


def _align(
    patch: Patch, people: Patch | None, frame_width: int, height: int, known: Pixels | None = None
) -> _Frame | None:
    """Align a mask, unless its silhouette is `known`. `people` has all the masks of its frame."""
    pixels = known
    if pixels is None and patch.pixels.size:
        pixels = align(_band(patch, frame_width).pixels, height)
    if pixels is None:
        return None
    if people is None:
        return _Frame(pixels, None)
    hidden = np.zeros(pixels.shape, bool)
    if patch.pixels.size:
        # The others are scaled and moved as what shows of this person is. They never move it.
        band, others = _band(patch, frame_width), behind(people, [patch])
        rows, columns = source_pixels(band.pixels, height)
        padded = np.pad(others.pixels > 0, 1)
        rows = (rows + band.y - others.y + 1).clip(0, padded.shape[0] - 1)
        columns = (columns + band.x - others.x + 1).clip(0, padded.shape[1] - 1)
        hidden = padded[rows][:, columns] & (pixels < 128)
    return _Frame(pixels, hidden)


def _band(patch: Patch, frame_width: int) -> Patch:
    """Return a mask in a frame of this width, which is widened to hold one that strays outside."""
    # Only the rows that are lit: alignment drops the rest first, but it does resize every column.
    left, right = min(patch.x, 0), max(patch.right, frame_width)
    band = np.zeros((len(patch.pixels), right - left), np.uint8)
    band[:, patch.x - left : patch.right - left] = (patch.pixels > 0) * np.uint8(255)
    return Patch(left, patch.y, band)


def _packed(frames: Iterable[_Frame | None]) -> PackedWalk | None:
    kept = [frame for frame in frames if frame is not None]
    if not kept:
        return None
    walk = pack(np.stack([frame.pixels for frame in kept]))
    return with_hidden(walk, np.array([frame.hidden for frame in kept if frame.hidden is not None]))
