"""Inputs that come as a folder of images for each walk, such as parsing maps."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from ...errors import GaitbenchError
from ...files.folders import Folder
from ...files.tree import Tree
from ..modalities.registry import get_modality
from ..recordings import Recording, no_silhouettes
from .path_labels import PathPattern

_TRIES = 3


def input_folders(tree: Tree, pattern: PathPattern, name: str) -> Iterator[Recording]:
    """Yield a walk for each matching folder whose images are the input `name`.

    Silhouettes may have the same paths in a tree of their own, so each tree's first walks are read.
    """
    levels, trees = pattern.path.count("/") + 1, dict[tuple[str, ...], list[Any]]()
    for labels, folders in pattern.folders(each for each in tree.folders if each.image_count):
        for folder in folders:
            trees.setdefault(folder.parts[:-levels], []).append((labels, folder))
    for walks in trees.values():
        if _hold(name, [folder for _, folder in walks[:_TRIES]]):
            for labels, folder in walks:
                inputs, length = {name: partial(_read, name, folder)}, folder.image_count
                yield Recording(
                    labels, folder.where, length, no_silhouettes, [folder], inputs=inputs
                )


def _hold(name: str, folders: Sequence[Folder]) -> bool:
    for folder in folders:
        with suppress(GaitbenchError):
            if get_modality(name).pack(_read(name, folder), folder.where).block.frames:
                return True
    return False


def _read(name: str, folder: Folder) -> Any:
    return get_modality(name).read_source(folder, None)
