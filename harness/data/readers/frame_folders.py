"""Walks that are folders of numbered image files, with their labels in the folders' names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from ...arrays import Pixels
from ...errors import GaitbenchError
from ...files.bad_files import BadFiles, BadFilesError
from ...files.folders import IMAGE_SUFFIXES, File, Folder, suffix_of
from ...files.images import as_mask, decode, is_jpeg, without_ringing
from ...files.tree import Tree
from ..alignment import ALIGNED_SHAPES, Alignment, align_by_area, align_walk, only_scale, stretch
from ..recordings import Recording
from .path_labels import PathPattern

AlignmentName = Literal["opengait", "area", "none", "stretch"]

# 7.png, frame 7.png and a-b-007.png are frame 7. "007 2.png" is a file manager's copy, not frame 2.
_NUMBERED = re.compile(r"(?:.*[-_]|\D*)(\d+)\.\w+")
_FLOW_REMARK = "The folders named flow were passed over, as pictures of optical flow."


def frame_folders(
    tree: Tree,
    pattern: PathPattern,
    *,
    prefer: str | None = None,
    alignment: AlignmentName = "opengait",
) -> Iterator[Recording]:
    """Find the walks that are folders of numbered images. Folders with equal labels are one walk.

    Args:
        tree: The download.
        pattern: The path of a walk's folder.
        prefer: A suffix, such as "png". A walk that has such files is read from those alone.
        alignment: "opengait" for the usual alignment, "area" for CCPG's, "none" for frames that
            are aligned already, or "stretch" to resize such frames to a square.

    Returns:
        A `Recording` for each walk.

    Example:
        ```python
        walks = frame_folders(tree, PathPattern("{subject}/{condition}-{run}/{view}"))
        ```
    """
    found = pattern.folders(_without_optical_flow(tree))
    # A loose pattern also matches the folders above the walks, which are not empty walks.
    parents = {folder.parts[:-1] for _, folders in found for folder in folders}
    for labels, folders in found:
        has_preferred = prefer and any(prefer in folder.suffixes for folder in folders)
        suffixes = {prefer} if prefer and has_preferred else IMAGE_SUFFIXES
        walk = frame_walk(labels, folders, suffixes, aligned=alignment in ("none", "stretch"))
        if walk.length or folders[0].parts not in parents:
            yield replace(walk, align=_ALIGNMENTS[alignment])


def _without_optical_flow(tree: Tree) -> list[Folder]:
    """Return the folders that are under none named `flow`. GREW's has the paths of its walks."""
    kept = [folder for folder in tree.folders if "flow" not in map(str.lower, folder.parts[1:])]
    if len(kept) == len(tree.folders) or not any(folder.image_count for folder in kept):
        return tree.folders
    if _FLOW_REMARK not in tree.remarks:
        tree.remarks.append(_FLOW_REMARK)
    return kept


def _keep_aligned(frames: Iterable[Pixels], height: int) -> Iterator[Pixels | None]:
    """Only scale frames that are aligned, blank ones too, as published checkpoints saw them."""
    held = list(frames)
    shapes = {frame.shape for frame in held}
    upright = len(shapes) == 1 and all(rows >= columns for rows, columns in shapes)
    return (only_scale if upright else align_walk)(held, height)


_ALIGNMENTS: dict[AlignmentName, Alignment] = {
    "opengait": align_walk,
    "area": partial(align_walk, each=align_by_area),
    "none": _keep_aligned,
    "stretch": stretch,
}


def frame_walk(
    labels: Mapping[str, str],
    folders: Sequence[Folder],
    suffixes: Set[str] = IMAGE_SUFFIXES,
    *,
    aligned: bool = False,
) -> Recording:
    return Recording(
        labels=labels,
        source=" + ".join(folder.where for folder in folders),
        length=sum(n for f in folders for suffix, n in f.suffixes.items() if suffix in suffixes),
        read=partial(_read_frames, folders, suffixes, aligned),
        folders=folders,
        aligned=aligned,
        numbers=partial(_numbers, folders, suffixes),
    )


def numbered_files(
    folders: Sequence[Folder], suffixes: Set[str] = IMAGE_SUFFIXES
) -> dict[int, list[File]]:
    """Return the files of one walk by frame number, in that order."""
    numbered: defaultdict[int, list[File]] = defaultdict(list)
    for folder in folders:
        for file in folder.files():
            if suffix_of(file.name) in suffixes:
                numbered[_frame_number(file)].append(file)
    return dict(sorted(numbered.items()))


def _numbers(folders: Sequence[Folder], suffixes: Set[str]) -> list[int]:
    return list(numbered_files(folders, suffixes))


def _read_frames(folders: Sequence[Folder], suffixes: Set[str], aligned: bool) -> Iterator[Pixels]:
    """Yield the frames of one walk in the order of their numbers, and raise for all bad ones."""
    bad = BadFiles()
    for number, (first, *copies) in numbered_files(folders, suffixes).items():
        try:
            frame = read_mask(first, aligned=aligned)
            for copy in copies:
                if not np.array_equal(read_mask(copy, aligned=aligned), frame):
                    raise GaitbenchError(
                        f"{first.where} and {copy.where} are both frame {number} of one walk, but "
                        "they differ. Move one of them away, and add the data again."
                    )
        except GaitbenchError as error:
            bad.add(error)
        else:
            yield frame
    if bad.problems:
        raise BadFilesError(*bad.problems)


def _frame_number(file: File) -> int:
    match = _NUMBERED.fullmatch(file.name)
    if not match:
        raise GaitbenchError(
            f"{file.where} lies among a walk's frames, but its name ends in no frame number. "
            "Rename it or move it away, and add the data again."
        )
    return int(match[1])


def read_mask(file: File, *, aligned: bool) -> Pixels:
    """Read one frame. If it is `aligned`, it is kept as published checkpoints saw it."""
    data = file.read()
    mask = as_mask(decode(data, file.where, upright=True))
    # Alignment crops to the rows that are not black, so it would count a JPEG's faint ripples.
    if is_jpeg(data) and not aligned and mask.shape not in ALIGNED_SHAPES:
        return without_ringing(mask)
    return mask
