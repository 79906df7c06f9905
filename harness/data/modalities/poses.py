"""Packing a data set's poses, and saying how well they go with its silhouettes."""

import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import xxhash

from ...errors import GaitbenchError
from ...process_pool import ProcessPool
from ...progress import Progress
from ..frame_numbers import in_step
from ..packing import PackResult, map_walks
from ..recordings import Recording
from ..store.block import Block
from ..store.blocks import BLOCKS, Blocks, block_writer
from ..store.info import PoseInfo
from .joints import Joints, usual_joints


class PosePacker:
    """Packs one set of poses, which all have the same joints: those given, or else the usual."""

    def __init__(
        self, source: str, joints: Joints | None, pool: ProcessPool, progress: Progress
    ) -> None:
        self.folder = f"poses-{uuid.uuid4().hex}"
        self._source, self._joints, self._pool, self._progress = source, joints, pool, progress
        self._like = "--joints names"
        self._walks, self._crowded = 0, 0
        self._notes: list[str] = []

    def packings(self, recordings: Sequence[Recording]) -> Iterator[PackResult]:
        results = map_walks(_pack_one, recordings, "Packing poses", self._pool, self._progress)
        for recording, (packing, joints, crowded) in zip(recordings, results, strict=True):
            if packing.block.frames:
                self._check_joints(joints, recording.source)
                self._walks += 1
                self._crowded += crowded
            yield packing

    def write(self, path: Path, recordings: Sequence[Recording]) -> None:
        """Write a block for each recording into a new folder."""
        with block_writer(path / BLOCKS) as add:
            for packing in self.packings(recordings):
                add(packing.block)
        if not self._walks:
            raise self.nobody()

    def compare(self, path: Path, silhouettes: Blocks, names: Sequence[str]) -> None:
        """Note each way in which the poses in a folder differ from the walks' silhouettes."""
        poses = Blocks(path / BLOCKS)
        found: dict[str, list[str]] = {remark: [] for remark in _REMARKS}
        for row, name in enumerate(names):
            ours, theirs = poses.numbering(row), silhouettes.numbering(row)
            assert theirs
            if ours is None:
                found[_LACKING].append(name)
                continue
            example = f"{name} (silhouettes: {theirs.described()}; poses: {ours.described()})"
            if not (step := in_step([theirs, ours])):
                found[_OUT_OF_STEP].append(example)
                continue
            if not (ours.named and theirs.named):
                found[_BY_PLACE].append(name)
            if len(step[0]) < max(poses.frames[row], silhouettes.frames[row]):
                found[_PARTLY].append(example)
        self._notes += [
            remark.format(some=f"{len(walks):,} of the {len(names):,} walks", example=walks[0])
            for remark, walks in found.items()
            if walks
        ]

    def info(self, *notes: str) -> PoseInfo:
        assert self._joints
        crowded = f"{self._crowded:,} frames show several people. The first one listed was taken."
        return PoseInfo(
            folder=self.folder,
            source=self._source,
            layout=self._joints.layout,
            joints=self._joints.names,
            walks=self._walks,
            notes=[*self._notes, *[crowded] * bool(self._crowded), *notes],
        )

    def nobody(self) -> GaitbenchError:
        return GaitbenchError(
            f"No pose in {self._source} has a joint that was found. Check the estimator's output."
        )

    def _check_joints(self, count: int, where: str) -> None:
        if self._joints is None:
            self._joints, self._like = usual_joints(count, where), f"{where} has"
            self._notes.append(
                f"The {count} joints of its poses were taken for {self._joints.layout}. "
                "If they are others, give --joints."
            )
        if count != len(self._joints.names):
            raise GaitbenchError(
                f"The poses of {where} have {count} joints, but {self._like} "
                f"{len(self._joints.names)}. Add poses of one layout, and name that one."
            )


_LACKING = (
    "There are no poses for {some}, such as {example}. A model that reads poses is skipped on a "
    "protocol that uses those."
)
_OUT_OF_STEP = (
    "Poses and silhouettes can't be put in step in {some}, such as {example}. A model may read "
    "either, but one that reads both is skipped on a protocol that uses those."
)
_BY_PLACE = (
    "Poses and silhouettes were paired in order in {some}, such as {example}: they are as many, "
    "and not both numbered."
)
_PARTLY = (
    "Some frames have only a pose or only a silhouette in {some}, such as {example}. A model that "
    "reads both gets the frames that have both."
)
_REMARKS = (_LACKING, _OUT_OF_STEP, _BY_PLACE, _PARTLY)


def _pack_one(recording: Recording) -> tuple[PackResult, int, int]:
    """Return a walk's packing, its number of joints, and how many of its frames were crowded."""
    poses = recording.poses() if recording.poses else None
    if poses is None or not poses.values.any():
        blank = len(poses.numbering.numbers) if poses else 0
        return PackResult(Block(), blank, 0.0, np.zeros(0, np.int64)), 0, 0
    values = np.ascontiguousarray(poses.values, "<f4")
    data = values.tobytes()
    hashes = [xxhash.xxh3_64_intdigest(frame) for frame in values if frame.any()]
    packing = PackResult(
        block=Block(len(values), xxhash.xxh3_128_hexdigest(data), data, poses.numbering.encoded()),
        blank_frames=len(poses.numbering.numbers) - len(values),
        intensity=float(values[..., 2].mean()),
        frame_hashes=np.array(hashes, np.uint64),
    )
    return packing, values.shape[1], poses.crowded
