"""Walks that come as one gait energy image each. They are stored as walks of one frame."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from ...arrays import Pixels
from ...files.folders import File, Folder
from ...files.tree import Tree
from ..alignment import scale_energy
from ..recordings import Recording
from .frame_folders import read_mask
from .path_labels import labelled_files, labelled_folders


def energy_images(tree: Tree, folder: str, file: str, **fixed: str) -> Iterator[Recording]:
    """Yield a walk for each image whose path ends with the patterns `folder` and then `file`."""
    # By folder first, so that the millions of frames of another layout are not listed.
    for _, folders in labelled_folders(tree.folders, folder):
        found = list(labelled_files(folders, rf"{folder}/{file}\.(?:png|jpe?g|bmp|tiff?)"))
        if found and (others := max(each.images for each in folders) - len(found)) > 0:
            tree.remarks.append(f"Left out {others:,} of the images in {folders[0].where}.")
        for labels, image in found:
            yield energy_walk(fixed | labels, image, folders)


def energy_walk(labels: Mapping[str, str], file: File, folders: Sequence[Folder] = ()) -> Recording:
    read = partial(_read, file)
    return Recording(labels, file.where, 1, read, folders, align=scale_energy, aligned=True)


def _read(file: File) -> list[Pixels]:
    return [read_mask(file)]
