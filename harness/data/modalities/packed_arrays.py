"""An input of a walk that came as plain arrays, such as from a competition's export."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...arrays import Ints

_CODEC = pa.Codec("lz4_raw")


@dataclass(frozen=True, slots=True)
class PackedArray:
    """One attribute of a walk, compressed, with its frames on the first axis."""

    gives: tuple[str]
    dtype: str
    shape: tuple[int, ...]
    size: int
    data: bytes = field(repr=False)

    @property
    def nbytes(self) -> int:
        return len(self.data)

    def unpack(self, name: str, frames: Ints) -> Any:
        values = np.frombuffer(_CODEC.decompress(self.data, self.size), self.dtype)
        return values.reshape(self.shape)[frames]


def pack_array(name: str, array: NDArray[Any]) -> PackedArray:
    data = _CODEC.compress(array.tobytes(), asbytes=True)
    return PackedArray((name,), array.dtype.str, array.shape, array.nbytes, data)
