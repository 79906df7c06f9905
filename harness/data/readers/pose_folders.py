"""Finding the poses in a download, in folders whose names are the walks' labels."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

from ...errors import GaitbenchError
from ...files.folders import File, Folder, suffix_of
from ...files.safe_pickle import load_array
from ...files.tree import Tree
from ..recordings import Recording, no_silhouettes
from .path_labels import PathPattern
from .pose_files import frame_files, pose_shaped, read_copies

_ARRAY_COST = 10  # A pickle of poses takes about as long as this many frames' files.
_LEVELS, _TRIES = 3, 8
_AMONG_SEVERAL = re.compile(r"(?!.*sync).*pose.*")  # SUSTech1K also has a copy that is thinned out.


def pose_folders(tree: Tree, pattern: PathPattern) -> Iterator[Recording]:
    """Yield a walk for each matching folder with poses: one pickle, or a file a frame."""
    likely = (f for f in tree.folders if not f.suffixes.keys().isdisjoint(("pkl", "txt", "json")))
    walks = pattern.folders(likely)
    alone = lone_pose_pickles(folder for _, folders in walks for folder in folders)
    unread = []
    for labels, folders in walks:
        sources = [
            source for folder in folders if (source := _pose_source(folder, folder.where in alone))
        ]
        if sources:
            yield pose_walk(labels, sources)
        elif not folders[0].image_count:
            unread.append(folders[0].where)
    if 0 < len(unread) < len(walks):
        tree.remarks.append(
            f"Found no poses that can be read in {len(unread):,} folders, such as {unread[0]}."
        )


def pose_walk(labels: Mapping[str, str], sources: Sequence[File | Folder]) -> Recording:
    first = sources[0]
    length = _ARRAY_COST if isinstance(first, File) else first.suffixes.total()
    poses = partial(read_copies, sources)
    return Recording(labels, first.where, length, no_silhouettes, inputs={"pose": poses})


def lone_pose_pickles(folders: Iterable[Folder]) -> set[str]:
    """Return the paths of the folders whose only pickle holds poses.

    Poses and silhouettes are pickled under the same names. A tree holds one or the other, so
    only its first pickles are opened.
    """
    trees: defaultdict[tuple[str, ...], list[Folder]] = defaultdict(list)
    for folder in folders:
        if folder.suffixes["pkl"] == 1:
            trees[folder.parts[:-_LEVELS]].append(folder)
    return {folder.where for tree in trees.values() if _of_poses(tree) for folder in tree}


def _of_poses(tree: Sequence[Folder]) -> bool:
    for folder in tree[:_TRIES]:
        with suppress(GaitbenchError):  # It is named when its walk is read.
            if (array := load_array(_pickles(folder)[0])).size:
                return pose_shaped(array)
    return False


def _pose_source(folder: Folder, alone: bool) -> File | Folder | None:
    if alone:
        return _pickles(folder)[0]
    if folder.suffixes["pkl"] > 1:
        named = [file for file in _pickles(folder) if _AMONG_SEVERAL.fullmatch(file.name.lower())]
        return named[0] if len(named) == 1 else None
    if "pkl" in folder.suffixes or any("3d_pose" in part.lower() for part in folder.parts[-4:]):
        return None
    return folder if any(frame_files(folder)) else None


def _pickles(folder: Folder) -> list[File]:
    return [file for file in folder.files() if suffix_of(file.name) == "pkl"]
