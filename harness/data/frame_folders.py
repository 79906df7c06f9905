"""Walks that are folders of numbered image files, with their labels in the folders' names."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from ..arrays import Pixels
from ..errors import GaitbenchError
from .folders import IMAGE_SUFFIXES, File, Folder, suffix_of
from .images import as_mask, decode
from .recordings import Recording
from .tree import Tree

# 7.png, frame 7.png and a-b-007.png are frame 7. "007 2.png" is a file manager's copy, not frame 2.
_NUMBERED = re.compile(r"(?:.*[-_]|\D*)(\d+)\.\w+")


def frame_folders(tree: Tree, pattern: str, **fixed: str) -> Iterator[Recording]:
    """Yield a walk for the folders whose path, in lower case, ends with `pattern`.

    The pattern's named groups and `fixed` are its labels. Folders with equal labels are one walk.
    """
    ending = re.compile(rf"(?:^|/){pattern}$", re.ASCII)
    walks: defaultdict[tuple[tuple[str, str], ...], list[Folder]] = defaultdict(list)
    for folder in tree.folders:
        if match := ending.search("/".join(folder.parts).lower()):
            walks[tuple(match.groupdict().items())].append(folder)
    for labels, folders in walks.items():
        yield Recording(
            labels=fixed | dict(labels),
            source=" + ".join(folder.where for folder in folders),
            length=sum(folder.images for folder in folders),
            read=partial(read_frames, folders),
            folders=folders,
        )


def read_frames(folders: Sequence[Folder]) -> Iterator[Pixels]:
    """Yield the frames of one walk, in the order of their numbers."""
    numbered: defaultdict[int, list[File]] = defaultdict(list)
    for folder in folders:
        for file in folder.files():
            if suffix_of(file.name) in IMAGE_SUFFIXES:
                numbered[_frame_number(file)].append(file)
    for number in sorted(numbered):
        first, *copies = numbered[number]
        frame = _read_mask(first)
        for copy in copies:
            if not np.array_equal(_read_mask(copy), frame):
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


def _read_mask(file: File) -> Pixels:
    return as_mask(decode(file.read(), file.where))
