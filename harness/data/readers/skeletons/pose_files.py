"""Reading one walk's poses: from an array, from one file, or from a file for each frame."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from ....arrays import Floats
from ....errors import GaitbenchError
from ....files import limits
from ....files.folders import File, Folder, suffix_of
from ....files.images import Image
from ....files.npy import open_npy
from ....files.safe_pickle import load_array
from ...frame_numbers import numbered
from ...modalities.skeletons.joints import Joints, has_confidences, pose_shaped
from ...modalities.skeletons.packed_poses import Poses
from ..path_labels import differing_copies
from .pose_formats import People, alphapose_frames, is_alphapose, openpose_people, text_frames
from .pose_tables import TableRows, pose_table
from .pose_tracks import follow_walker

PoseSource = File | Folder | TableRows

# Gait3D's human_crop_f11627.txt, GREW's 00001_2d_pose.txt and OpenPose's a_0021_keypoints.json.
_FRAME = re.compile(r"(?:.*[-_])?\D*(\d+)(?:_2d_pose|_keypoints?)?\.(?:txt|json)", re.I | re.A)
_KINDS = (
    "Give a .npy or .pkl array, AlphaPose's JSON, GaitGraph's CSV, or a folder with a numbered "
    ".json or .txt file for each frame."
)


def holds_poses(file: File) -> bool:
    """Tell whether a file starts like AlphaPose's JSON or GaitGraph's CSV."""
    return is_alphapose(file) or pose_table(file) is not None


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


def alphapose_file(folder: Folder) -> File | None:
    """Return a folder's only JSON file, if it holds AlphaPose's results."""
    if folder.suffixes["json"] != 1:
        return None
    file = next(file for file in folder.files() if suffix_of(file.name) == "json")
    return file if is_alphapose(file) else None


def read_folder(folder: Folder) -> Poses:
    """Read a text or JSON file for each frame, or else the one file that AlphaPose wrote."""
    if results := alphapose_file(folder):
        return _one_person(alphapose_frames(results), results.where)
    files: dict[int, File] = {}
    for number, file in frame_files(folder):
        if files.setdefault(number, file) != file:
            raise GaitbenchError(
                f"{files[number].where} and {file.where} are both frame {number} of one walk. "
                "Move one of them away, and add the data again."
            )
    if folder.suffixes and not files:
        raise GaitbenchError(f"{folder.where} holds no poses of a known kind. {_KINDS}")
    limits.check_length(len(files), folder.where)
    texts = {number: file for number, file in files.items() if suffix_of(file.name) == "txt"}
    frames = {number: openpose_people(files[number]) for number in files.keys() - texts}
    return _one_person(frames | text_frames(texts), folder.where)


def read_copies(places: Sequence[PoseSource]) -> Poses:
    """Read a walk that may lie in several places, as in an archive and beside it."""
    first, *others = map(_read, places)
    for place, other in zip(places[1:], others, strict=True):
        if not np.array_equal(other.values, first.values):
            raise differing_copies(places[0], place)
    return first


def _read(source: PoseSource) -> Poses:
    if isinstance(source, Folder):
        return read_folder(source)
    if isinstance(source, TableRows):
        return _one_person(source.frames(), source.where, source.table.joints())
    if suffix_of(source.name) in ("npy", "pkl"):
        return read_array(source)
    if is_alphapose(source):
        return _one_person(alphapose_frames(source), source.where)
    if not (table := pose_table(source)):
        raise GaitbenchError(f"{source.where} holds no poses of a known kind. {_KINDS}")
    if len(walks := table.walks()) != 1:
        raise GaitbenchError(
            f"{source.where} has the images of {len(walks):,} folders, so it isn't one walk. "
            "Give each walk a file of its own."
        )
    return _read(*walks.values())


def _one_person(frames: Mapping[int, People], where: str, joints: Joints | None = None) -> Poses:
    """Return the walker's poses. A frame that doesn't show the walker is left out."""
    limits.check_length(len(frames), where)
    numbers = sorted(frames)
    shown = {n: people for n in numbers if (people := [pose for pose in frames[n] if len(pose)])}
    if not shown:
        return Poses(np.zeros((0, 0, 3)), numbered([False] * len(numbers), numbers))
    everyone = [pose for people in shown.values() for pose in people]
    if len(counts := sorted({len(pose) for pose in everyone})) > 1:
        raise GaitbenchError(
            f"The frames in {where} have from {counts[0]} to {counts[-1]} joints. "
            "Replace the files that are cut short, and add the data again."
        )
    values, sizes = _checked(np.stack(everyone), where), [len(each) for each in shown.values()]
    if max(sizes) == 1:
        return Poses(values, numbered([n in shown for n in numbers], numbers), joints)
    if max(sizes) > limits.BOXES_A_FRAME // 10:
        raise GaitbenchError(f"A frame of {where} has {max(sizes):,} people. Give only the walker.")
    walker, unsure = follow_walker(list(shown), np.split(values, np.cumsum(sizes)[:-1]))
    numbering = numbered([number in walker for number in numbers], numbers)
    poses = np.array(list(walker.values()), np.float32).reshape(-1, counts[0], 3)
    return Poses(poses, numbering, joints, len(values) - len(poses), unsure)


def _checked(values: Image, where: str) -> Floats:
    """Return float32 with confidences, and with zeros for each joint that is not all numbers."""
    poses = np.ones((*values.shape[:2], 3), np.float32)
    with np.errstate(over="ignore"):
        poses[..., : values.shape[2]] = values
    poses[~np.isfinite(poses).all(axis=2)] = 0
    if values.shape[2] == 2:
        poses[~poses[..., :2].any(axis=2)] = 0
    if not has_confidences(poses):
        raise GaitbenchError(
            f"The joints in {where} end in values from {poses[..., 2].min():.3g} to "
            f"{poses[..., 2].max():.3g}, which are no confidences. Save 2D poses as (x, y), or as "
            "(x, y, confidence) with that from 0 to 1. Give 3D joints as the input joints3d."
        )
    return poses
