"""An input that is one array for each walk, as it is stored and sent to workers."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...arrays import Ints

_CODEC = pa.Codec("lz4_raw")


@dataclass(frozen=True, slots=True)
class PackedArray:
    """One attribute of a walk, compressed, with its frames on the first axis.

    Frames of different `lengths` lie end to end on that axis.
    """

    gives: tuple[str]
    dtype: str
    shape: tuple[int, ...]
    data: bytes = field(repr=False)
    lengths: tuple[int, ...] = field(default=(), repr=False)

    @classmethod
    def from_block(cls, name: str, block: bytes) -> "PackedArray":
        header, _, data = block.partition(b"\n")
        dtype, shape, *lengths = json.loads(header)
        return cls((name,), dtype, tuple(shape), data, tuple(lengths))

    def to_block(self) -> bytes:
        """Return its stored form: a line of JSON with its type and shape, and then its data."""
        return json.dumps([self.dtype, self.shape, *self.lengths]).encode() + b"\n" + self.data

    @property
    def nbytes(self) -> int:
        return len(self.data)

    def array(self) -> NDArray[Any]:
        """Return all its values."""
        size = math.prod(self.shape) * np.dtype(self.dtype).itemsize
        return np.frombuffer(_CODEC.decompress(self.data, size), self.dtype).reshape(self.shape)

    def frames(self) -> list[NDArray[Any]]:
        """Return a view of each of its frames of different lengths."""
        return np.split(self.array(), np.cumsum(self.lengths)[:-1])

    def unpack(self, name: str, frames: Ints) -> Any:
        if not self.lengths:
            return self.array()[frames]
        pieces = self.frames()
        return ragged([pieces[frame].copy() for frame in frames])


@dataclass(frozen=True, slots=True)
class PackedAttributes:
    """Any input as plain arrays and constants, which is how a competition's export holds it."""

    arrays: dict[str, PackedArray]
    constants: dict[str, Any]

    @property
    def gives(self) -> tuple[str, ...]:
        return (*self.arrays, *self.constants)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays.values())

    def unpack(self, name: str, frames: Ints) -> Any:
        if name in self.constants:
            return self.constants[name]
        return self.arrays[name].unpack(name, frames)


def ragged(frames: Sequence[NDArray[Any]]) -> NDArray[np.object_]:
    """Return arrays of any lengths as one array of objects, which is indexed by frame."""
    return np.fromiter(frames, object, len(frames))


def pack_array(name: str, array: NDArray[Any], lengths: Sequence[int] = ()) -> PackedArray:
    data = _CODEC.compress(array.tobytes(), asbytes=True)
    return PackedArray((name,), array.dtype.str, array.shape, data, tuple(lengths))
