"""Reading one walk's poses: from an array, or from a folder with a file for each frame."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ...arrays import Floats
from ...errors import GaitbenchError
from ...files import limits
from ...files.folders import File, Folder, suffix_of
from ...files.images import Image
from ...files.npy import open_npy
from ...files.safe_pickle import load_array
from ..frame_numbers import numbered
from ..modalities.packed_poses import Poses
from .path_labels import differing_copies

# Gait3D's human_crop_f11627.txt, GREW's 00001_2d_pose.txt and OpenPose's a_0021_keypoints.json.
_FRAME = re.compile(r"(?:.*[-_])?\D*(\d+)(?:_2d_pose|_keypoints?)?\.(?:txt|json)", re.I | re.A)
_SIZES = 2  # A line of Gait3D's or GREW's starts with the size of its picture.
_MOST_CONFIDENT = 5  # Some estimators' scores pass 1, but none comes near a coordinate.


def pose_shaped(array: Image) -> bool:
    """Tell whether an array is `[frames, joints, 2 or 3]`, perhaps with an axis of one person."""
    return array.shape[-1:] in ((2,), (3,)) and (array.ndim == 3 or array.shape[1:-2] == (1,))


def read_array(file: File) -> Poses:
    """Read a pickle or a .npy file of `[frames, joints, (x, y)]`, with or without confidences."""
    array = open_npy(Path(file.path)) if suffix_of(file.name) == "npy" else load_array(file)
    if array.shape[:1] == (0,):
        return Poses(np.zeros((0, 0, 3)), numbered([]))
    if array.dtype.kind not in "uif" or not pose_shaped(array) or not array.size:
        raise GaitbenchError(
            f"{file.where} holds {array.dtype.name} in the shape {list(array.shape)}, so it holds "
            "no poses. Save one person's as [frames, joints, (x, y, confidence)]."
        )
    limits.check_length(len(array), file.where)
    values = array.reshape(len(array), *array.shape[-2:])
    return Poses(_checked(values, file.where), numbered(np.ones(len(values), bool)))


def frame_files(folder: Folder) -> Iterator[tuple[int, File]]:
    """Yield the files in a folder that each hold a frame's pose, with the frames' numbers."""
    for file in folder.files():
        if match := _FRAME.fullmatch(file.name):
            yield int(match[1]), file


def read_folder(folder: Folder) -> Poses:
    """Read a text or JSON file for each frame. A frame that shows nobody is left out."""
    files: dict[int, File] = {}
    for number, file in frame_files(folder):
        if files.setdefault(number, file) != file:
            raise GaitbenchError(
                f"{files[number].where} and {file.where} are both frame {number} of one walk. "
                "Move one of them away, and add the data again."
            )
    limits.check_length(len(files), folder.where)
    numbers = sorted(files)
    frames = [_people(files[number]) for number in numbers]
    seen = [people[0] for people in frames if people]
    if len(counts := sorted({len(pose) for pose in seen})) > 1:
        raise GaitbenchError(
            f"The frames in {folder.where} have from {counts[0]} to {counts[-1]} joints. "
            "Replace the files that are cut short, and add the data again."
        )
    values = _checked(np.stack(seen), folder.where) if seen else np.zeros((0, 0, 3))
    crowded = sum(len(people) > 1 for people in frames)
    return Poses(values, numbered([bool(people) for people in frames], numbers), crowded)


def read_copies(places: Sequence[File | Folder]) -> Poses:
    """Read a walk that may lie in several places, as in an archive and beside it."""
    first, *others = (read_array(at) if isinstance(at, File) else read_folder(at) for at in places)
    for place, other in zip(places[1:], others, strict=True):
        if not np.array_equal(other.values, first.values):
            raise differing_copies(places[0], place)
    return first


def _people(file: File) -> list[Floats]:
    data = file.read()
    try:
        text = data.decode("utf-8-sig")
        if suffix_of(file.name) == "json":
            lists = [person["pose_keypoints_2d"] for person in json.loads(text)["people"]]
        else:
            words = text.replace(",", " ").split()
            lists = [words[_SIZES * (len(words) % 3 == _SIZES) :]]
        return [np.array(each, np.float64).reshape(-1, 3) for each in lists if len(each)]
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        raise GaitbenchError(
            f"{file.where} is cut short, or holds no pose. Give OpenPose's JSON, or text with "
            "x,y,confidence for each joint. Replace or delete it, and add the data again."
        ) from None


def _checked(values: Image, where: str) -> Floats:
    """Return float32 with confidences, and with zeros for each joint that is not all numbers."""
    poses = np.ones((*values.shape[:2], 3), np.float32)
    with np.errstate(over="ignore"):
        poses[..., : values.shape[2]] = values
    poses[~np.isfinite(poses).all(axis=2)] = 0
    if values.shape[2] == 2:
        poses[~poses[..., :2].any(axis=2)] = 0
    confidences = poses[..., 2]
    if np.mean((confidences < -0.05) | (confidences > _MOST_CONFIDENT)) > 0.1:
        raise GaitbenchError(
            f"The joints in {where} end in values from {confidences.min():.3g} to "
            f"{confidences.max():.3g}, which are no confidences. Save 2D poses as (x, y), or as "
            "(x, y, confidence) with that from 0 to 1."
        )
    return poses
