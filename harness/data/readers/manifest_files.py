"""Reading the files that one row of a manifest names."""

import os
import unicodedata
from pathlib import Path

from ...errors import GaitbenchError
from ...files.folders import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    DiskFolder,
    entries,
    file_at,
    folder_at,
    suffix_of,
)
from ..modalities.registry import get_modality
from ..recordings import Recording
from .array_files import npy_walk, pickle_walk
from .energy_images import energy_walk
from .frame_folders import frame_walk
from .input_files import walk_without_inputs
from .manifest_rows import INPUT, is_file_column
from .video_walks import video_walk


def row_walk(folder: Path, cells: dict[str, str]) -> Recording:
    """Return one row's walk, with all the inputs that the row has. Paths start at `folder`."""
    labels = {name: cell for name, cell in cells.items() if not is_file_column(name)}
    walk = _silhouettes(folder, cells, labels) if cells.get("path") else None
    for column, cell in cells.items():
        if cell and column.startswith(INPUT):
            path = _existing(folder, cell)
            source = folder_at(path) if path.is_dir() else file_at(path)
            walk = walk or walk_without_inputs(labels, source)
            modality = get_modality(column.removeprefix(INPUT))
            walk = modality.attach(walk, source, folder_at(path.parent))
    assert walk, "The caller leaves out a row that names no file."
    return walk


def _silhouettes(folder: Path, cells: dict[str, str], labels: dict[str, str]) -> Recording:
    path = _existing(folder, cells["path"])
    suffix = "" if path.is_dir() else suffix_of(path.name)
    empty = _existing(folder, cells["background"]) if cells.get("background") else None
    if empty and suffix not in VIDEO_SUFFIXES:
        raise GaitbenchError(f"it has a background, but {path} is no video. Empty that cell")
    if empty and suffix_of(empty.name) not in VIDEO_SUFFIXES | IMAGE_SUFFIXES:
        raise GaitbenchError(f"its background, {empty}, is no image or video. Give one of those")
    if path.is_dir():
        return frame_walk(labels, [_frame_folder(path)])
    if suffix in VIDEO_SUFFIXES:
        return video_walk(labels, file_at(path), file_at(empty) if empty else None)
    if suffix in IMAGE_SUFFIXES:
        return energy_walk(labels, file_at(path))
    if suffix == "npy":
        return npy_walk(labels, path)
    if suffix == "pkl":
        return pickle_walk(labels, file_at(path))
    raise GaitbenchError(
        f"{path} is of no known kind. Give a folder of frames, an energy image, a .npy or .pkl "
        f"array, or a video ({', '.join(sorted(VIDEO_SUFFIXES))})"
    )


def _existing(folder: Path, cell: str) -> Path:
    # Windows writes backslashes, and macOS may store an accent apart from its letter.
    forward = cell.replace("\\", "/")
    for spelling in (cell, forward, *(unicodedata.normalize(f, forward) for f in ("NFC", "NFD"))):
        path = folder / spelling
        # Unlike Path's methods, these never raise, whatever the cell holds.
        if os.path.isdir(path) or os.path.isfile(path):  # noqa: PTH112, PTH113
            return path
    raise GaitbenchError(
        f"there is nothing at {folder / forward}. Give a path from the manifest's own folder"
    )


def _frame_folder(path: Path) -> DiskFolder:
    folder = folder_at(path)
    if not folder.image_count and (listed := list(entries(str(path)))):
        raise GaitbenchError(
            f"{path} holds no images, only files such as {listed[0].name}. "
            "Give one walk's own folder or file"
        )
    return folder
