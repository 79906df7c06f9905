"""A walk's joints: as a reader gives them, and as they are stored and sent to workers."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, SupportsIndex

import numpy as np

from ...arrays import Floats, Ints
from ...hashing import fingerprint
from ..frame_numbers import Numbering
from .joints import Joints

if TYPE_CHECKING:  # It brings pandas, which neither packing nor a worker needs.
    from ..store.blocks import Blocks


@dataclass(frozen=True, eq=False)
class Poses:
    """`values` are `[kept frames, joints, (x, y, confidence)]`. `crowded` frames showed several."""

    values: Floats
    numbering: Numbering
    crowded: int = 0


@dataclass(frozen=True, slots=True)
class PackedPose:
    gives: ClassVar = ("pose", "joints", "joint_layout")

    joints: Joints
    data: bytes = field(repr=False)

    @property
    def nbytes(self) -> int:
        return len(self.data)

    def unpack(self, name: str, frames: Ints) -> Any:
        if name == "pose":
            return np.frombuffer(self.data, "<f4").reshape(-1, len(self.joints.names), 3)[frames]
        return self.joints.names if name == "joints" else self.joints.layout


class PoseStore:
    """A data set's poses, by row of its walk table."""

    def __init__(self, blocks: "Blocks", joints: Joints) -> None:
        self.blocks, self.joints, self.numbering = blocks, joints, blocks.numbering
        self._named = fingerprint(joints)

    def digests(self, rows: Iterable[SupportsIndex]) -> list[str]:
        return [self.blocks.digests[row] + self._named for row in rows]

    def packed(self, rows: Iterable[SupportsIndex]) -> list[PackedPose]:
        return [PackedPose(self.joints, self.blocks.data(row)) for row in rows]
