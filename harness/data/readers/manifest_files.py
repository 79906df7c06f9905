"""Reading the files that one row of a manifest names."""

import os
import unicodedata
from functools import reduce
from pathlib import Path

from ...errors import GaitbenchError
from ...files.folders import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    DiskFolder,
    File,
    entries,
    file_at,
    folder_at,
    suffix_of,
)
from ..modalities.colour_frames import with_colour
from ..recordings import Recording
from .array_files import npy_walk, pickle_walk
from .energy_images import energy_walk
from .frame_folders import frame_walk
from .input_files import input_walk, with_inputs_of
from .manifest_rows import INPUT, is_file_column
from .pose_files import frame_files
from .pose_folders import pose_walk
from .video_walks import video_walk


def row_walk(folder: Path, cells: dict[str, str]) -> Recording:
    """Return one row's walk, with all the inputs that the row has. Paths start at `folder`."""
    labels = {name: cell for name, cell in cells.items() if not is_file_column(name)}
    walk = _silhouettes(folder, cells, labels) if cells.get("path") else None
    if cells.get("rgb"):
        if walk is None:
            raise GaitbenchError("it has rgb, but no masks to crop it by. Give those as its path")
        if walk.aligned:
            raise GaitbenchError(
                f"it has rgb, but {walk.source} is aligned, so it doesn't say where the person "
                "is. Give the masks of the whole frames as its path"
            )
        walk = with_colour(walk, _colour(_existing(folder, cells["rgb"])))
    others = []
    for column, cell in cells.items():
        if cell and column == "pose":
            others.append(pose_walk(labels, [_poses(_existing(folder, cell))]))
        elif cell and column.startswith(INPUT):
            if (path := _existing(folder, cell)).is_dir():
                raise GaitbenchError(f"its {column}, {path}, is a folder. Give one file a walk")
            others.append(input_walk(labels, column.removeprefix(INPUT), file_at(path)))
    return reduce(with_inputs_of, others, walk or others[0])


def _colour(path: Path) -> DiskFolder | File:
    if path.is_dir():
        return _frame_folder(path)
    if suffix_of(path.name) in VIDEO_SUFFIXES:
        return file_at(path)
    raise GaitbenchError(f"its rgb, {path}, is no folder of frames or video. Give one of those")


def _poses(path: Path) -> DiskFolder | File:
    if path.is_dir():
        if any(frame_files(folder := folder_at(path))) or not folder.suffixes:
            return folder
    elif suffix_of(path.name) in ("npy", "pkl"):
        return file_at(path)
    raise GaitbenchError(
        f"its pose, {path}, is of no known kind. Give a .npy or .pkl array, or a folder with a "
        "numbered .json or .txt file for each frame"
    )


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
