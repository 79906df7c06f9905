"""Walks that are one array each: OpenGait's pickles, and .npy files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ...arrays import Pixels
from ...errors import GaitbenchError
from ...files import limits
from ...files.folders import File, Folder, suffix_of
from ...files.images import Image, as_mask
from ...files.npy import open_npy
from ...files.safe_pickle import load_array
from ...files.tree import Tree
from ..alignment import only_scale, scale_energy
from ..recordings import Recording
from .path_labels import PathPattern, differing_copies
from .pose_folders import lone_pose_pickles

_TYPICAL_FRAMES = 50
# What OpenGait's scripts call the aligned silhouettes, where a walk has several pickles.
_SILHOUETTES = re.compile(r".*-aligned-sils|(?!.*sync).*-camera-sils_aligned|sils-.*|1_sil")
# These have a silhouette's shape, but are stretched to a square, thinned out or from a lidar.
_LOOKALIKES = re.compile(r"\d+_\d+-sils|.*(sils_raw|sync|lidar).*")


def pickle_folders(
    tree: Tree, pattern: PathPattern, *, pieces: bool = False
) -> Iterator[Recording]:
    """Yield a walk for each matching folder that holds a pickle of aligned frames.

    With `pieces`, different pickles with equal labels are parts of one walk.
    """
    walks = pattern.folders(tree.having("pkl"))
    of_poses = lone_pose_pickles(folder for _, folders in walks for folder in folders)
    for labels, all_folders in walks:
        if not (folders := [folder for folder in all_folders if folder.where not in of_poses]):
            continue
        yield Recording(
            labels=labels,
            source=" + ".join(folder.where for folder in folders),
            length=_TYPICAL_FRAMES,
            read=partial(_read_folders, folders, pieces),
            align=only_scale,
            aligned=True,
        )


def pickle_walk(labels: Mapping[str, str], file: File) -> Recording:
    read = partial(_read_pickle, file)
    return Recording(labels, file.where, _TYPICAL_FRAMES, read, align=only_scale, aligned=True)


def npy_walk(labels: Mapping[str, str], path: Path) -> Recording:
    """A walk of masks `[frames, height, width]`, or an energy image `[height, width]`."""
    array, read = _mapped(path), partial(_read_npy, path)
    if array.ndim == 2:
        return Recording(labels, str(path), 1, read, align=scale_energy, aligned=True)
    return Recording(labels, str(path), len(array), read)


def _read_folders(folders: Sequence[Folder], pieces: bool) -> Iterator[Pixels]:
    first, *others = (_silhouettes_in(folder) for folder in folders)
    walks = [_read_pickle(first)]
    for other in others:
        walk = _read_pickle(other)
        if any(np.array_equal(walk, held) for held in walks):
            continue
        if not pieces or len({frame.shape for frame in (*walk, *walks[0])}) > 1:
            raise differing_copies(first, other)
        walks.append(walk)
    return (frame for walk in walks for frame in walk)


def _silhouettes_in(folder: Folder) -> File:
    files = {f.name[:-4].lower(): f for f in folder.files() if suffix_of(f.name) == "pkl"}
    stems = [stem for stem in files if _SILHOUETTES.fullmatch(stem)]
    stems = stems or [stem for stem in files if stem == folder.parts[-1].lower()]
    stems = stems or [stem for stem in files if not _LOOKALIKES.fullmatch(stem)]
    if len(stems) != 1:
        raise GaitbenchError(
            f"Can't tell which pickle in {folder.where} holds the aligned silhouettes. It has "
            f"{', '.join(sorted(file.name for file in files.values()))}. If one of them does, "
            "make its name end in -aligned-sils.pkl, and add the data again."
        )
    return files[stems[0]]


def _read_pickle(file: File) -> list[Pixels]:
    array = load_array(file)
    if array.shape[:1] == (0,):
        return []
    if array.ndim != 3 or array.shape[2] > array.shape[1] or not _sides_fit(array.shape[1:]):
        raise GaitbenchError(
            f"{file.where} has the shape {list(array.shape)}, so it holds no aligned silhouettes, "
            "such as [frames, 64, 44]. Add the pickles of silhouettes or poses, not of colour."
        )
    limits.check_length(len(array), file.where)
    return list(_masks(array, file.where))


def _read_npy(path: Path) -> Iterator[Pixels]:
    array = _mapped(path)
    return _masks(array[None] if array.ndim == 2 else array, str(path))


def _mapped(path: Path) -> Image:
    array = open_npy(path)
    if array.ndim == 4 and 1 in (array.shape[1], array.shape[3]):
        array = array.squeeze(3 if array.shape[3] == 1 else 1)
    if (
        array.dtype.kind not in "buif"
        or array.ndim not in (2, 3)
        or not _sides_fit(array.shape[-2:])
    ):
        raise GaitbenchError(
            f"{path} holds {array.dtype.name} in the shape {list(array.shape)}. Save masks as "
            "[frames, height, width], or an energy image as [height, width]."
        )
    return array


def _sides_fit(sides: Sequence[int]) -> bool:
    return all(side in range(limits.HEIGHTS[0], limits.IMAGE_SIDE + 1) for side in sides)


def _masks(frames: Image, where: str) -> Iterator[Pixels]:
    for frame in frames:
        if frame.dtype.kind in "if" and not 0 <= frame.min() <= frame.max() < np.inf:
            raise GaitbenchError(
                f"{where} holds NaN, an infinity or negative values. "
                "Save masks that run from 0 to 1, or from 0 to 255."
            )
        yield as_mask(np.asarray(frame))
