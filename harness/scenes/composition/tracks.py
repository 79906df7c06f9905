"""Turning a person's masks in a scene into an aligned walk, which a recognizer can take."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

import numpy as np
import pandas as pd

from ...arrays import Pixels
from ...data.alignment import align
from ...data.modalities.packed_masks import Patch, patch_of
from ...data.packed_walk import PackedWalk, pack
from ...errors import GaitbenchError
from .. import masks
from .placed_walkers import PlacedWalker

_NOTHING = Patch(0, 0, np.zeros((0, 0), np.uint8))


def aligned_walk(
    track: pd.DataFrame, frame_height: int, frame_width: int, height: int
) -> PackedWalk | None:
    """Align annotations with `frame` and `mask`. Return None if alignment drops every frame."""
    patches = track_patches(track, frame_height, frame_width)
    return _packed(_align(patch, frame_width, height) for _, patch in patches)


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
    placed: PlacedWalker, stored: PackedWalk, seen: Mapping[int, Patch]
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

    def aligned(frame: int) -> Pixels | None:
        patch = seen.get(frame, _NOTHING)
        if frame < len(whole) and _same(patch, whole[frame]):
            return np.asarray(exact[frame])
        # A track can outlast its walker, by going on with someone else.
        return _align(patch.moved(-shifts[min(frame, last)], 0), widths[min(frame, last)], height)

    return _packed(map(aligned, sorted({*seen, *range(last + 1)})))


def _same(first: Patch, second: Patch) -> bool:
    if not first.pixels.size:
        return not second.pixels.size
    return first.window == second.window and np.array_equal(first.pixels > 0, second.pixels > 0)


def _align(patch: Patch, frame_width: int, height: int) -> Pixels | None:
    """Align a mask in a frame of this width, which is widened to hold one that strays outside."""
    if not patch.pixels.size:
        return None
    # Only the rows that are lit: alignment drops the rest first, but it does resize every column.
    left, right = min(patch.x, 0), max(patch.right, frame_width)
    band = np.zeros((len(patch.pixels), right - left), np.uint8)
    band[:, patch.x - left : patch.right - left] = (patch.pixels > 0) * np.uint8(255)
    return align(band, height)


def _packed(frames: Iterable[Pixels | None]) -> PackedWalk | None:
    kept = [frame for frame in frames if frame is not None]
    return pack(np.stack(kept)) if kept else None
