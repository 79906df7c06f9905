"""Inputs other than silhouettes that come as one file for each walk, such as a `.npy` array."""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ...errors import GaitbenchError
from ...files.folders import File, suffix_of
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
    inputs = {name: partial(_read, name, file)}
    return Recording(labels, file.where, _COST_IN_FRAMES, no_silhouettes, inputs=inputs)


def with_inputs_of(walk: Recording, other: Recording) -> Recording:
    """Return a walk with the inputs of another recording of it added."""
    return replace(walk, inputs={**walk.inputs, **other.inputs})


def _read(name: str, file: File) -> Any:
    read = get_modality(name).read
    if file.size is None:
        return read(Path(file.path))
    # A modality reads from a path, so a member of an archive is copied out beside its spool.
    folder, suffix = Path(file.path).parent, f".{suffix_of(file.name)}"
    with tempfile.NamedTemporaryFile(dir=folder, suffix=suffix) as copy:
        copy.write(file.read())
        copy.flush()
        try:
            return read(Path(copy.name))
        except GaitbenchError as error:
            raise GaitbenchError(str(error).replace(copy.name, file.where)) from None
