"""Walks that are one array each: OpenGait's pickles, and .npy files."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ...arrays import Pixels
from ...errors import GaitbenchError
from ...files import limits
from ...files.folders import File
from ...files.images import Image, as_mask
from ...files.npy import open_npy
from ...files.safe_pickle import load_array
from ..alignment import only_scale, scale_energy
from ..recordings import Recording

TYPICAL_FRAMES = 50


def pickle_walk(labels: Mapping[str, str], file: File) -> Recording:
    read = partial(_read_pickle, file)
    return Recording(labels, file.where, TYPICAL_FRAMES, read, align=only_scale, aligned=True)


def npy_walk(labels: Mapping[str, str], path: Path) -> Recording:
    """A walk of masks `[frames, height, width]`, or an energy image `[height, width]`."""
    array, read = _mapped(path), partial(_read_npy, path)
    if array.ndim == 2:
        return Recording(labels, str(path), 1, read, align=scale_energy, aligned=True)
    return Recording(labels, str(path), len(array), read)


def is_silhouette_shape(shape: tuple[int, ...]) -> bool:
    """Tell whether an array of this shape can be a walk of aligned silhouettes."""
    return len(shape) == 3 and shape[2] <= shape[1] and _sides_fit(shape[1:])


def _read_pickle(file: File) -> list[Pixels]:
    array = load_array(file)
    if array.shape[:1] == (0,):
        return []
    if not is_silhouette_shape(array.shape):
        raise GaitbenchError(
            f"{file.where} has the shape {list(array.shape)}, so it holds no aligned silhouettes, "
            "such as [frames, 64, 44]. Nor is it another input that gaitbench knows."
        )
    limits.check_length(len(array), file.where)
    return list(_masks(array, file.where))


def _read_npy(path: Path) -> Iterator[Pixels]:
    array = _mapped(path)
    return _masks(array[None] if array.ndim == 2 else array, str(path))


def _mapped(path: Path) -> Image:
    array = open_npy(path)
    if array.ndim == 4 and 1 in (array.shape[1], array.shape[3]):
        array = array.squeeze(3 if array.shape[3] == 1 else 1)
    if (
        array.dtype.kind not in "buif"
        or array.ndim not in (2, 3)
        or not _sides_fit(array.shape[-2:])
    ):
        raise GaitbenchError(
            f"{path} holds {array.dtype.name} in the shape {list(array.shape)}. Save masks as "
            "[frames, height, width], or an energy image as [height, width]."
        )
    return array


def _sides_fit(sides: Sequence[int]) -> bool:
    return all(side in range(limits.HEIGHTS[0], limits.IMAGE_SIDE + 1) for side in sides)


def _masks(frames: Image, where: str) -> Iterator[Pixels]:
    for frame in frames:
        if frame.dtype.kind in "if" and not 0 <= frame.min() <= frame.max() < np.inf:
            raise GaitbenchError(
                f"{where} holds NaN, an infinity or negative values. "
                "Save masks that run from 0 to 1, or from 0 to 255."
            )
        yield as_mask(np.asarray(frame))
