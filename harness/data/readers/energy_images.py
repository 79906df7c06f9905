"""Walks that come as one gait energy image each. They are stored as walks of one frame."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from ...arrays import Pixels
from ...files.folders import IMAGE_SUFFIXES, File, Folder
from ...files.tree import Tree
from ..alignment import scale_energy
from ..recordings import Recording
from .frame_folders import read_mask
from .path_labels import PathPattern


def energy_images(tree: Tree, pattern: PathPattern) -> Iterator[Recording]:
    """Yield a walk for each image that matches."""
    for folders in pattern.parent_folders(tree.folders, IMAGE_SUFFIXES):
        found = list(pattern.files(folders, IMAGE_SUFFIXES))
        if found and (others := max(each.image_count for each in folders) - len(found)) > 0:
            tree.remarks.append(f"Left out {others:,} of the images in {folders[0].where}.")
        for labels, image in found:
            yield energy_walk(labels, image, folders)


def energy_walk(labels: Mapping[str, str], file: File, folders: Sequence[Folder] = ()) -> Recording:
    read = partial(_read, file)
    return Recording(labels, file.where, 1, read, folders, align=scale_energy, aligned=True)


def _read(file: File) -> list[Pixels]:
    return [read_mask(file, aligned=True)]
