"""Telling which layout a download has."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ..errors import GaitbenchError
from .folders import IMAGE_SUFFIXES, Folder, suffix_of
from .recordings import Recording
from .tree import Tree


@dataclass(frozen=True)
class Layout:
    """One way of laying walks out in files. `find` yields nothing for a tree of another layout."""

    name: str
    example: str
    find: Callable[[Tree], Iterable[Recording]]


def named(name: str, layouts: Sequence[Layout]) -> Layout:
    for layout in layouts:
        if layout.name == name.lower():
            return layout
    known = ", ".join(layout.name for layout in layouts)
    raise GaitbenchError(f"There is no layout named {name}. Give one of: {known}.")


def recognise(tree: Tree, layouts: Sequence[Layout]) -> tuple[Layout, list[Recording]]:
    """Return the one layout that finds walks in the tree, and those walks."""
    found = [(layout, list(layout.find(tree))) for layout in layouts]
    found = [(layout, walks) for layout, walks in found if any(walk.length for walk in walks)]
    if not found:
        raise GaitbenchError(_nothing_found(tree, layouts))
    if len(found) > 1:
        each = "".join(f"\n  {layout.name}, such as {walks[0].source}" for layout, walks in found)
        raise GaitbenchError(
            f"{tree.root} holds more than one data set:{each}\n"
            "Add each one's own folder or archive, one at a time."
        )
    return found[0]


def left_out(tree: Tree, recordings: Iterable[Recording]) -> list[Folder]:
    """Return the folders whose images belong to no walk."""
    used = {folder.where for recording in recordings for folder in recording.folders}
    return [folder for folder in tree.folders if folder.images and folder.where not in used]


def _nothing_found(tree: Tree, layouts: Sequence[Layout]) -> str:
    if tree.unread:
        return f"Found no walks: {tree.unread[0]}"
    files = (file for folder in tree.folders if folder.images for file in folder.files())
    image = next((file for file in files if suffix_of(file.name) in IMAGE_SUFFIXES), None)
    seen = f"Its images have paths like {image.where}" if image else "It holds no images"
    known = "".join(f"\n  {layout.name}: {layout.example}" for layout in layouts)
    return (
        f"Found no walks in {tree.root}. {seen}.\n"
        f"Give the folder or archive of a data set in one of these layouts:{known}"
    )
