"""Telling which layout a download has."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from ...errors import GaitbenchError
from ...files.folders import IMAGE_SUFFIXES, VIDEO_SUFFIXES, Folder, suffix_of
from ...files.tree import Tree
from ..recordings import Recording

Finder = Callable[[Tree], Iterable[Recording]]

_READ = IMAGE_SUFFIXES | VIDEO_SUFFIXES | {"pkl", "npy"}


@dataclass(frozen=True)
class Layout:
    """One way of laying walks out in files. `find` yields nothing for a tree of another layout."""

    name: str
    example: str
    find: Finder


def any_form(*finders: Finder) -> Finder:
    """Join the forms that one data set comes in. A walk is read from the first that has it."""

    def find(tree: Tree) -> Iterable[Recording]:
        walks: dict[tuple[str, ...], Recording] = {}
        for walk in (walk for finder in finders for walk in finder(tree)):
            held = walks.setdefault(walk.key, walk)
            if not held.length:
                walks[walk.key] = walk
            elif walk.length:
                walks[walk.key] = replace(held, folders=[*held.folders, *walk.folders])
        return walks.values()

    return find


def named(name: str, layouts: Sequence[Layout]) -> Layout:
    for layout in layouts:
        if layout.name == name.lower():
            return layout
    known = ", ".join(layout.name for layout in layouts)
    raise GaitbenchError(f"There is no layout named {name}. Give one of: {known}.")


def recognise(tree: Tree, layouts: Sequence[Layout]) -> tuple[Layout, list[Recording]]:
    """Return the one layout that finds walks in the tree, and those walks.

    Silhouettes go before poses, which get a remark.
    """
    views = {layout.name: replace(tree, remarks=[]) for layout in layouts}  # Each has its remarks.
    found = [(layout, list(layout.find(views[layout.name]))) for layout in layouts]
    found = [(layout, walks) for layout, walks in found if any(walk.length for walk in walks)]
    if not found:
        raise GaitbenchError(_nothing_found(tree, layouts))
    if shown := [(layout, walks) for layout, walks in found if walks[0].has_silhouettes]:
        tree.remarks += (
            f"It also holds poses, such as {walks[0].source}. Add the same path with `--to NAME` "
            f"to join them to this data set, or with `--layout {layout.name}` to have them alone."
            for layout, walks in found
            if not walks[0].has_silhouettes
        )
        found = shown
    if len(found) > 1:
        each = "".join(f"\n  {layout.name}, such as {walks[0].source}" for layout, walks in found)
        raise GaitbenchError(
            f"{tree.root} holds more than one data set:{each}\n"
            "Add each one's own folder or archive, or pick one with --layout."
        )
    tree.remarks += views[found[0][0].name].remarks
    return found[0]


def left_out(tree: Tree, recordings: Iterable[Recording]) -> list[Folder]:
    """Return the folders whose images belong to no walk."""
    used = {folder.where for recording in recordings for folder in recording.folders}
    return [folder for folder in tree.folders if folder.images and folder.where not in used]


def _nothing_found(tree: Tree, layouts: Sequence[Layout]) -> str:
    posed = all(layout.name.endswith("-pose") for layout in layouts)
    sought, column = ("poses", "pose") if posed else ("walks", "path")
    if tree.unread:
        return f"Found no {sought}: {tree.unread[0]}"
    likely = (folder for folder in tree.folders if not _READ.isdisjoint(folder.suffixes))
    files = (file for folder in likely for file in folder.files())
    file = next((file for file in files if suffix_of(file.name) in _READ), None)
    seen = f"Its files have paths like {file.where}" if file else "It holds no images"
    known = "".join(f"\n  {layout.name}: {layout.example}" for layout in layouts)
    return (
        f"Found no {sought} in {tree.root}. {seen}.\n"
        f"Give the folder or archive of a data set in one of these layouts:{known}\n"
        f"For any other, list the walks in a manifest: a CSV file with `{column}` and `subject`."
    )
