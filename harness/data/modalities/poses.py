"""The modality of 2D poses: the joints that a pose estimator found in each frame."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import xxhash
from numpy.typing import NDArray

from ...arrays import Floats, Ints, Pixels
from ...errors import GaitbenchError
from .. import forms
from ..fingerprints import pose_fingerprint
from ..frame_hashes import Hashes, exact_hashes
from ..packed_walk import PackedInput
from ..packing import PackResult
from ..preview.drawing import TILE_HEIGHT, TILE_WIDTH
from ..store.block import Block
from ..store.dataset import Dataset
from ..store.info import Info
from .input_writer import InputWriter
from .joints import BONES, Joints, usual_joints
from .modality import BlockStore, Modality
from .packed_poses import PackedPose, Poses

_LIMB_COLOURS = {"left": (255, 150, 40), "right": (80, 160, 255)}


class Pose(Modality):
    """float32 `[frames, joints, (x, y, confidence)]`, with the names of the joints."""

    position = 3
    constants = ("joint_layout", "joints")
    plural = fingerprint_key = "poses"
    title = "poses, left limbs orange and right ones blue"

    def form(self, info: Info, edition: Path) -> str:
        return forms.POSES

    def read(self, path: Path) -> Poses:
        from ...files.folders import file_at
        from ..readers.pose_files import read_copies

        return read_copies([file_at(path)])

    def pack(self, value: Poses, where: str) -> PackResult:
        if not value.values.any():
            return PackResult(blank_frames=len(value.numbering.numbers))
        values = np.ascontiguousarray(value.values, "<f4")
        data = values.tobytes()
        hashes = [xxhash.xxh3_64_intdigest(frame) for frame in values if frame.any()]
        return PackResult(
            Block(len(values), xxhash.xxh3_128_hexdigest(data), data, value.numbering.encoded()),
            blank_frames=len(value.numbering.numbers) - len(values),
            intensity=float(values[..., 2].mean()),
            frame_hashes=np.array(hashes, np.uint64),
            details=(values.shape[1], value.crowded),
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
        return (_draw_skeleton(pose, packed.joints.names) for pose in packed.values()[frames])

    def from_export(
        self, arrays: Mapping[str, NDArray[Any]], constants: Mapping[str, Any]
    ) -> PackedInput:
        joints, values = _joints(constants), arrays[self.name]
        data = values.reshape(len(values), len(joints.names), 3).astype("<f4").tobytes()
        return PackedPose(joints, data)


def _joints(constants: Mapping[str, Any]) -> Joints:
    return Joints(constants["joint_layout"], tuple(constants["joints"]))


class _PoseWriter(InputWriter):
    """Checks that all the poses have the same joints: those given, or else the usual ones."""

    def __init__(self, modality: Pose, source: str, joints: Joints | None) -> None:
        super().__init__(modality, source)
        self._joints, self._joints_from = joints, "--joints names"
        self._crowded_frames = 0

    def accept(self, details: tuple[int, int], where: str) -> None:
        count, crowded_frames = details
        self._crowded_frames += crowded_frames
        if self._joints is None:
            self._joints, self._joints_from = usual_joints(count, where), f"{where} has"
            self.notes.append(
                f"The {count} joints of its poses were taken for {self._joints.layout}. "
                "If they are others, give --joints."
            )
        if count != len(self._joints.names):
            raise GaitbenchError(
                f"The poses of {where} have {count} joints, but {self._joints_from} "
                f"{len(self._joints.names)}. Add poses of one layout, and name that one."
            )

    def describe(self) -> tuple[dict[str, Any], list[str]]:
        assert self._joints
        notes = []
        if crowded := self._crowded_frames:
            notes.append(f"{crowded:,} frames show several people. The first one listed was taken.")
        return self._joints.constants(), notes

    def empty_error(self) -> GaitbenchError:
        return GaitbenchError(
            f"No pose in {self.source} has a joint that was found. Check the estimator's output."
        )


def _draw_skeleton(pose: Floats, names: tuple[str, ...]) -> Pixels:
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
