"""The modality of 2D poses: the joints that a pose estimator found in each frame."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import xxhash
from numpy.typing import NDArray

from ....arrays import Floats, Ints, Pixels
from ....errors import GaitbenchError
from ....files.folders import File, Folder
from ....plurals import counted
from ... import forms
from ...fingerprints import pose_fingerprint
from ...frame_hashes import Hashes, exact_hashes
from ...packed_walk import PackedInput
from ...packing import PackResult
from ...preview.drawing import TILE_HEIGHT, TILE_WIDTH
from ...readers.skeletons.pose_files import holds_poses, read_copies
from ...store.block import Block
from ...store.dataset import Dataset
from ...store.info import Info
from ..input_writer import InputWriter
from ..modality import BlockStore, Modality
from .joints import BONES, Joints, are_poses, parse_joints, usual_joints
from .packed_poses import PackedPose, Poses

_LIMB_COLOURS = {"left": (255, 150, 40), "right": (80, 160, 255)}


class Pose(Modality):
    """float32 `[frames, joints, (x, y, confidence)]`, with the names of the joints."""

    position, column, options, reads_folders = 3, "pose", ("joints",), True
    constants = ("joint_layout", "joints")
    plural = fingerprint_key = "poses"
    title = "poses, left limbs orange and right ones blue"

    def form(self, info: Info, edition: Path) -> str:
        return forms.POSES

    def recognises(self, frames: NDArray[Any] | list[NDArray[Any]]) -> bool:
        return isinstance(frames, np.ndarray) and are_poses(frames)

    def recognises_file(self, file: File) -> bool:
        return holds_poses(file)

    def read_source(self, source: File | Folder, parent: Folder | None) -> Poses:
        return read_copies([source])

    def pack(self, value: Poses, where: str) -> PackResult:
        if not value.values.any():
            return PackResult(blank_frames=len(value.numbering.numbers))
        values = np.ascontiguousarray(value.values, "<f4")
        data = values.tobytes()
        hashes = [xxhash.xxh3_64_intdigest(frame) for frame in values if frame.any()]
        found = values[..., 2] > 0
        with np.errstate(invalid="ignore"):
            levels = (values[..., 1] * found).sum(axis=0, dtype=float) / found.sum(axis=0)
        relative = bool(np.abs(values[..., :2]).max() < 1.5)
        return PackResult(
            Block(len(values), xxhash.xxh3_128_hexdigest(data), data, value.numbering.encoded()),
            blank_frames=len(value.numbering.numbers) - len(values),
            intensity=float(values[..., 2].mean()),
            frame_hashes=np.array(hashes, np.uint64),
            details=_Details(levels.tolist(), value.joints, value.others, value.unsure, relative),
        )

    def writer(self, source: str, options: Mapping[str, Any]) -> InputWriter:
        return _PoseWriter(self, source, options.get("joints"))

    def advice(self, dataset: Dataset) -> str:
        return f". Add them with `gaitbench data add POSES --to {dataset.name}`"

    def load(self, store: BlockStore, row: int) -> PackedPose:
        return PackedPose(_joints(store.constants), store.blocks.data(row))

    def fingerprint(self, packed: PackedPose, frames: int) -> bytes:
        return pose_fingerprint(packed.values())

    def frame_hashes(self, packed: PackedPose, frames: int) -> Hashes:
        return exact_hashes(np.ascontiguousarray(packed.values()[..., :2]))

    def preview(self, packed: PackedPose, frames: Ints) -> Iterable[Pixels]:
        return (draw_skeleton(pose, packed.joints.names) for pose in packed.values()[frames])

    def from_export(
        self, arrays: Mapping[str, NDArray[Any]], constants: Mapping[str, Any]
    ) -> PackedInput:
        joints, values = _joints(constants), arrays[self.name]
        data = values.reshape(len(values), len(joints.names), 3).astype("<f4").tobytes()
        return PackedPose(joints, data)


def _joints(constants: Mapping[str, Any]) -> Joints:
    return Joints(constants["joint_layout"], tuple(constants["joints"]))


class _Details(NamedTuple):
    """What `_PoseWriter` needs to know of one walk. `levels` is each joint's mean y."""

    levels: list[float]
    joints: Joints | None
    others: int
    unsure: bool
    relative: bool


_NOTES = {
    "others": "There are several people in {some}, such as {example}. In each walk, the one who "
    "is largest and moves most was followed, and {others:,} poses of others were left out.",
    "unsure": "Check who the walker is in {some}, such as {example}: someone else comes close, "
    "or the walker was lost for a while. To choose, give only that person's poses.",
    "relative": "The coordinates run from 0 to 1 in {some}, such as {example}. They are kept so. "
    "Unless the pictures were square, a model sees bodies that are too narrow or too wide.",
    "not upright": "The shoulders, hips and ankles are not above each other in {some}, such as "
    "{example}. Their joints are probably in another order. Name them with --joints.",
}


class _PoseWriter(InputWriter):
    """Checks that all the poses have the same joints: those named, or else the usual ones."""

    def __init__(self, modality: Pose, source: str, joints: str | None) -> None:
        super().__init__(modality, source)
        self._joints = None if joints is None else parse_joints(joints)
        self._joints_from, self._others = "--joints names", 0
        self._walks_with: dict[str, list[str]] = {key: [] for key in _NOTES}

    def accept(self, details: _Details, where: str) -> None:
        count = len(details.levels)
        if self._joints is None:
            self._joints = details.joints or usual_joints(count, where)
            self._joints_from = f"{where} has"
            if not details.joints:
                self.notes.append(
                    f"The {count} joints of its poses were taken for {self._joints.layout}. "
                    "If they are others, give --joints."
                )
        names = self._joints.names
        if count != len(names) or details.joints not in (None, self._joints):
            ours = f"the joints {', '.join(details.joints.names)}" if details.joints else ""
            theirs = len(names) if count != len(names) else "others"
            raise GaitbenchError(
                f"The poses of {where} have {ours or f'{count} joints'}, but {self._joints_from} "
                f"{theirs}. Add poses of one layout, and name that one."
            )
        levels = dict(zip(names, details.levels, strict=True))
        shoulder, hip, ankle = (
            levels.get(f"left_{part}", np.nan) for part in ("shoulder", "hip", "ankle")
        )
        self._others += details.others
        found = details._asdict() | {"not upright": shoulder > hip or hip > ankle}
        for key, walks in self._walks_with.items():
            if found[key]:
                walks.append(where)

    def describe(self) -> tuple[dict[str, Any], list[str]]:
        assert self._joints
        notes = walk_notes(_NOTES, self._walks_with, others=self._others)
        return self._joints.constants(), notes

    def empty_error(self) -> GaitbenchError:
        return GaitbenchError(
            f"No pose in {self.source} has a joint that was found. Check the estimator's output."
        )


def walk_notes(notes: Mapping[str, str], walks: Mapping[str, list[str]], **more: int) -> list[str]:
    """Fill in each note that applies to any walks, with their number and an example."""
    return [
        notes[key].format(some=counted(len(found), "walk"), example=found[0], **more)
        for key, found in walks.items()
        if found
    ]


def draw_skeleton(pose: Floats, names: Sequence[str]) -> Pixels:
    """Draw the joints that were found. A wrong layout shows as limbs that cross the body."""
    tile, found = np.zeros((TILE_HEIGHT, TILE_WIDTH, 3), np.uint8), pose[:, 2] > 0
    if not found.any():
        return tile
    places = pose[found, :2].astype(np.float64)
    middle, size = (places.min(axis=0) + places.max(axis=0)) / 2, np.ptp(places, axis=0).max()
    scale = 0.85 * TILE_HEIGHT / (size or 1)
    places = (places - middle) * scale + (TILE_WIDTH / 2, TILE_HEIGHT / 2)
    points = dict(zip(np.array(names)[found], places.round().astype(int).tolist(), strict=True))
    for first, second in BONES:
        if first in points and second in points:
            side = first.partition("_")[0]
            colour = _LIMB_COLOURS[side] if second.startswith(side) else (170, 170, 170)
            cv2.line(tile, points[first], points[second], colour, 1, cv2.LINE_AA)
    for point in points.values():
        cv2.circle(tile, point, 1, (255, 255, 255), -1)
    return tile
