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
from ...files.folders import IMAGE_SUFFIXES, File, Folder, suffix_of
from ...files.images import as_mask, decode
from ...files.tree import Tree
from ..alignment import Alignment, align_by_area, align_walk, only_scale
from ..recordings import Recording
from .path_labels import PathPattern

AlignmentName = Literal["opengait", "area", "none"]

# 7.png, frame 7.png and a-b-007.png are frame 7. "007 2.png" is a file manager's copy, not frame 2.
_NUMBERED = re.compile(r"(?:.*[-_]|\D*)(\d+)\.\w+")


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
        alignment: "opengait" for the usual alignment, "area" for CCPG's, or "none" for frames that
            are aligned already.

    Returns:
        A `Recording` for each walk.

    Example:
        ```python
        walks = frame_folders(tree, PathPattern("{subject}/{condition}-{run}/{view}"))
        ```
    """
    found = pattern.folders(tree.folders)
    # A loose pattern also matches the folders above the walks, which are not empty walks.
    parents = {folder.parts[:-1] for _, folders in found for folder in folders}
    for labels, folders in found:
        has_preferred = prefer and any(prefer in folder.suffixes for folder in folders)
        walk = frame_walk(labels, folders, {prefer} if prefer and has_preferred else IMAGE_SUFFIXES)
        if walk.length or folders[0].parts not in parents:
            yield replace(walk, align=_ALIGNMENTS[alignment], aligned=alignment == "none")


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
}


def frame_walk(
    labels: Mapping[str, str], folders: Sequence[Folder], suffixes: Set[str] = IMAGE_SUFFIXES
) -> Recording:
    return Recording(
        labels=labels,
        source=" + ".join(folder.where for folder in folders),
        length=sum(n for f in folders for suffix, n in f.suffixes.items() if suffix in suffixes),
        read=partial(read_frames, folders, suffixes),
        folders=folders,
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


def read_frames(folders: Sequence[Folder], suffixes: Set[str] = IMAGE_SUFFIXES) -> Iterator[Pixels]:
    """Yield the frames of one walk, in the order of their numbers."""
    for number, (first, *copies) in numbered_files(folders, suffixes).items():
        frame = read_mask(first)
        for copy in copies:
            if not np.array_equal(read_mask(copy), frame):
                raise GaitbenchError(
                    f"{first.where} and {copy.where} are both frame {number} of one walk, but "
                    "they differ. Move one of them away, and add the data again."
                )
        yield frame


def _frame_number(file: File) -> int:
    match = _NUMBERED.fullmatch(file.name)
    if not match:
        raise GaitbenchError(
            f"{file.where} lies among a walk's frames, but its name ends in no frame number. "
            "Rename it or move it away, and add the data again."
        )
    return int(match[1])


def read_mask(file: File) -> Pixels:
    return as_mask(decode(file.read(), file.where))
