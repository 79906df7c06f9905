"""Finding out which layout a download has."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ...harness.data.modalities.registry import is_input_file
from ...harness.data.readers.manifest import default_name
from ...harness.data.recordings import Recording
from ...harness.errors import GaitbenchError
from ...harness.files.archives import archive_stem
from ...harness.files.folders import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    File,
    Folder,
    suffix_of,
)
from ...harness.files.tree import Tree
from .layouts import LIKE, OPENGAIT, Layout, Marker, SceneLayout, WalkLayout
from .spec import datasets_by_layout

_DATA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES | {"pkl", "npy"}
# How far `has_scenes` looks. One large folder of images must not use up all of its files.
_MOST_FOLDERS, _MOST_FILES, _MOST_COUNTED_IN_A_FOLDER = 1000, 30_000, 3000


def has_scenes(top: Folder, only: File | None, layouts: Sequence[SceneLayout]) -> bool:
    """Tell quickly whether there are annotated scenes, from the files nearest the top.

    A data set of walks can have millions of files, which are not all looked at.
    """

    def listed() -> Iterator[list[Marker]]:
        with suppress(OSError):  # Only from listing. One from a layout's own code is a bug.
            yield from _files_by_folder(top, only)

    seen = 0
    with suppress(GaitbenchError):  # The reader of walks names what can't be read.
        for markers in islice(listed(), _MOST_FOLDERS):
            if any(layout.is_marked_by(marker) for marker in markers for layout in layouts):
                return True
            if (seen := seen + min(len(markers), _MOST_COUNTED_IN_A_FOLDER)) > _MOST_FILES:
                break
    return False


def find_scenes(
    top: Folder, only: File | None, layouts: Sequence[SceneLayout]
) -> tuple[SceneLayout, list[Marker]]:
    """Return the one layout that has markers under `top`, or in `only` one file, and those."""
    found: dict[SceneLayout, list[Marker]] = {}
    for markers in _files_by_folder(top, only):
        for marker in markers:
            if layout := next((each for each in layouts if each.is_marked_by(marker)), None):
                found.setdefault(layout, []).append(marker)
    found = {layout: markers for layout, markers in found.items() if layout.has_priority} or found
    where = (only or top).where
    if not found:
        known = _examples(layouts)
        raise GaitbenchError(f"Found no annotated scenes in {where}. Give one of these:{known}")
    if len(found) > 1:
        raise _several(where, {layout: markers[0].file.where for layout, markers in found.items()})
    return found.popitem()


def find_walks(tree: Tree, layouts: Sequence[WalkLayout]) -> tuple[WalkLayout, list[Recording]]:
    """Return the one layout that finds walks in the tree, and those walks.

    Where there are both silhouettes and poses, the silhouettes are chosen, with a remark.
    """
    remarks: dict[WalkLayout, list[str]] = {layout: [] for layout in layouts}
    found = {each: list(each.find(replace(tree, remarks=remarks[each]))) for each in layouts}
    found = {layout: walks for layout, walks in found.items() if any(w.length for w in walks)}
    if not found:
        raise GaitbenchError(_no_walks_message(tree, layouts))
    if any(layout.form for layout in found):
        found = {each: walks for each, walks in found.items() if each.form or each.poses_only}
    if preferred := {layout: walks for layout, walks in found.items() if not layout.poses_only}:
        held = {name for walks in preferred.values() for walk in walks for name in walk.inputs}
        tree.remarks += (
            f"It also holds poses, such as {walks[0].source}. Add the same path with `--to NAME` "
            f"to join them to this data set, or with `--layout {layout.name}` to have them alone."
            for layout, walks in found.items()
            if layout.poses_only and held.isdisjoint(walks[0].inputs)
        )
        found = preferred
    if len(found) > 1:
        raise _several(tree.root, {layout: walks[0].source for layout, walks in found.items()})
    layout, walks = found.popitem()
    tree.remarks += remarks[layout]
    return layout, walks


def check_release(
    layout: WalkLayout, walks: list[Recording], tree: Tree
) -> tuple[WalkLayout, str | None]:
    """Return a layout that was detected, or its twin for own data if the contents contradict it.

    With the twin comes the published data set whose people the walks may show all the same.
    """
    spec = datasets_by_layout()[layout.name]
    if not (difference := spec.release and spec.release.difference(walks)):
        return layout, None
    tree.remarks.append(difference.remark(layout.name))
    return layout.twin(), None if difference.certain else spec.name


def default_name_of(layout: WalkLayout, walks: list[Recording], root: Path) -> str:
    """Name published data after its layout, and the user's own after its folder."""
    if layout.name == OPENGAIT or layout.name.startswith(LIKE):
        return default_name(Path(f"{archive_stem(root.name) or root.name}.csv"))
    inputs = sorted({name for walk in walks for name in walk.inputs})
    if layout.has_frames and not any(walk.has_silhouettes for walk in walks):
        return "-".join([layout.name, *inputs])
    return layout.name


def _files_by_folder(top: Folder, only: File | None) -> Iterator[list[Marker]]:
    if only:
        yield [Marker(only, top, "")]
        return
    for prefix, folder in top.walk():
        yield [Marker(file, folder, prefix) for _, file in sorted(folder.by_name.items())]


def _examples(layouts: Iterable[Layout]) -> str:
    return "".join(f"\n  {layout.name}: {layout.example}" for layout in layouts)


def _several(where: Path | str, sources: dict[Layout, str]) -> GaitbenchError:
    each = "".join(f"\n  {layout.name}, such as {source}" for layout, source in sources.items())
    return GaitbenchError(
        f"{where} holds more than one data set:{each}\n"
        "Add each one's own folder or file, or pick one with --layout."
    )


def _no_walks_message(tree: Tree, layouts: Sequence[WalkLayout]) -> str:
    if tree.unread:
        return f"Found no walks: {tree.unread[0]}"
    if is_input_file(tree.root):
        return (
            f"The names in {tree.root} fit no known data set, so its walks have no labels. Give "
            "each walk a file of its own, and list those in a manifest."
        )
    likely = (folder for folder in tree.folders if not _DATA_SUFFIXES.isdisjoint(folder.suffixes))
    files = (file for folder in likely for file in folder.files())
    file = next((file for file in files if suffix_of(file.name) in _DATA_SUFFIXES), None)
    seen = f"Its files have paths like {file.where}" if file else "It holds no images"
    if tree.having("pkl") and len(layouts) > 1:
        seen += f".\nFor any tree of SUBJECT/CONDITION/VIEW/*.pkl, give `--layout {OPENGAIT}`"
    return (
        f"Found no walks in {tree.root}. {seen}.\n"
        f"Give the folder or archive of a data set in one of these layouts:{_examples(layouts)}\n"
        "For any other, list the walks in a manifest: a CSV file with `path` and `subject`."
    )
