"""Finding the poses in a download, in folders whose names are the walks' labels."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

from ....errors import GaitbenchError
from ....files.folders import File, Folder, file_at, suffix_of
from ....files.safe_pickle import load_array
from ....files.tree import Tree
from ....plurals import counted
from ...modalities.skeletons.joints import are_poses
from ...recordings import LABELS, Recording, no_silhouettes
from ..path_labels import PathPattern
from .pose_files import PoseSource, alphapose_file, frame_files, read_copies
from .pose_formats import is_alphapose
from .pose_tables import TableRows, pose_table

_ARRAY_COST = 10  # A pickle of poses takes about as long as this many frames' files.
_LEVELS, _TRIES = 3, 8
_TRIED_ROWS = 1000
_AMONG_SEVERAL = re.compile(r"(?!.*sync).*pose.*")  # SUSTech1K also has a copy that is thinned out.


def pose_folders(tree: Tree, pattern: PathPattern) -> Iterator[Recording]:
    """Yield a walk for each matching folder with poses, and for each that a CSV file lists."""
    yield from _table_walks(tree, pattern)
    likely = (f for f in tree.folders if not f.suffixes.keys().isdisjoint(("pkl", "txt", "json")))
    walks = pattern.folders(likely)
    alone = _lone_pickles(folder for _, folders in walks for folder in folders)
    unread = []
    for labels, folders in walks:
        sources = [
            source for folder in folders if (source := _pose_source(folder, folder.where in alone))
        ]
        if sources:
            yield _pose_walk(labels, sources)
        elif not folders[0].image_count:
            unread.append(folders[0].where)
    if 0 < len(unread) < len(walks):
        tree.remarks.append(
            f"Found no poses that can be read in {len(unread):,} folders, such as {unread[0]}."
        )


def lone_pose_file(tree: Tree) -> Iterator[Recording]:
    """Yield the one walk in AlphaPose's results, if that file was added by itself."""
    if tree.root.is_file() and is_alphapose(file := file_at(tree.root)):
        yield _pose_walk(dict.fromkeys(LABELS, "") | {"subject": tree.root.stem}, [file])


def _table_walks(tree: Tree, pattern: PathPattern) -> Iterator[Recording]:
    """Yield the walks in CSV files. GaitGraph's files overlap, so a walk may be in several."""
    files = (file for folder in tree.having("csv") for file in folder.files())
    tables = filter(None, (pose_table(file) for file in files if suffix_of(file.name) == "csv"))
    copies: defaultdict[tuple[tuple[str, str], ...], list[TableRows]] = defaultdict(list)
    for table in tables:
        # Every layout is tried, and only the right one should read the whole file.
        if not any(pattern.labels(folder) for folder, *_ in islice(table.rows(), _TRIED_ROWS)):
            continue
        unmatched = []
        for folder, rows in table.walks().items():
            if labels := pattern.labels(folder):
                copies[tuple(labels.items())].append(rows)
            else:
                unmatched.append(rows.where)
        if unmatched:
            tree.remarks.append(
                f"Left out the rows of {counted(len(unmatched), 'folder')} not named like "
                f"{pattern.path}, such as {unmatched[0]}."
            )
    return (_pose_walk(dict(labels), sources) for labels, sources in copies.items())


def _pose_walk(labels: Mapping[str, str], sources: Sequence[PoseSource]) -> Recording:
    first = sources[0]
    length = first.suffixes.total() if isinstance(first, Folder) else _ARRAY_COST
    poses = partial(read_copies, sources)
    return Recording(labels, first.where, length, no_silhouettes, inputs={"pose": poses})


def _lone_pickles(folders: Iterable[Folder]) -> set[str]:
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
                return are_poses(array)
    return False


def _pose_source(folder: Folder, alone: bool) -> File | Folder | None:
    if alone:
        return _pickles(folder)[0]
    if folder.suffixes["pkl"] > 1:
        named = [file for file in _pickles(folder) if _AMONG_SEVERAL.fullmatch(file.name.lower())]
        return named[0] if len(named) == 1 else None
    if "pkl" in folder.suffixes or any("3d_pose" in part.lower() for part in folder.parts[-4:]):
        return None
    return folder if any(frame_files(folder)) or alphapose_file(folder) else None


def _pickles(folder: Folder) -> list[File]:
    return [file for file in folder.files() if suffix_of(file.name) == "pkl"]
