"""A walk's joints: as a reader gives them, and as they are stored and sent to workers."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ....arrays import Floats, Ints
from ...frame_numbers import Numbering
from .joints import Joints


@dataclass(frozen=True, eq=False)
class Poses:
    """One walk's poses, as a reader gives them.

    Attributes:
        values: `[kept frames, joints, (x, y, confidence)]`.
        numbering: The numbers of all its frames, and which of them are kept.
        joints: Their names, if the file has them.
        others: How many poses of other people were left out.
        unsure: Whether one of those people moves nearly as much as the one who was taken.
    """

    values: Floats
    numbering: Numbering
    joints: Joints | None = None
    others: int = 0
    unsure: bool = False


@dataclass(frozen=True, slots=True)
class PackedPose:
    """One walk's poses as float32 bytes, with the names of the joints."""

    gives: ClassVar = ("pose", "joints", "joint_layout")

    joints: Joints
    data: bytes = field(repr=False)

    @property
    def nbytes(self) -> int:
        return len(self.data)

    def values(self) -> Floats:
        """Return a read-only view of all its frames."""
        return np.frombuffer(self.data, "<f4").reshape(-1, len(self.joints.names), 3)

    def unpack(self, name: str, frames: Ints) -> Any:
        return self.values()[frames] if name == "pose" else self.joints.constants()[name]
