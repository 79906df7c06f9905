"""Inputs other than silhouettes that come as one file for each walk, such as a `.npy` array."""

from collections.abc import Iterator, Mapping

from ...errors import GaitbenchError
from ...files.folders import File, Folder
from ...files.tree import Tree
from ..modalities.registry import check_input_name, get_modality
from ..recordings import Recording, no_silhouettes
from .path_labels import PathPattern

_COST_IN_FRAMES = 10  # Reading an array takes about as long as this many silhouette files.


def input_name_problems(name: str) -> list[str]:
    """Return why no input can have this name, for a list of a file's problems, or nothing."""
    try:
        check_input_name(name)
    except GaitbenchError as error:
        return [str(error).removesuffix(".")]
    return []


def input_files(tree: Tree, pattern: PathPattern, name: str) -> Iterator[Recording]:
    """Yield a walk for each file that matches. It has only the input `name`."""
    for labels, file in pattern.files(tree.folders):
        yield input_walk(labels, name, file)


def input_walk(labels: Mapping[str, str], name: str, file: File) -> Recording:
    """Return a walk that has only the input `name`, which is read from `file`."""
    return get_modality(name).attach(walk_without_inputs(labels, file), file)


def walk_without_inputs(labels: Mapping[str, str], source: File | Folder) -> Recording:
    """Return a walk that inputs can be attached to. `source` is the first of them."""
    length = _COST_IN_FRAMES if isinstance(source, File) else source.suffixes.total()
    return Recording(labels, source.where, length, no_silhouettes)
