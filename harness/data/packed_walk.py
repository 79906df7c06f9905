"""A walk as it is stored and sent to workers: compressed, and with no label."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np
import pyarrow as pa
import xxhash

from ..arrays import Ints, Pixels

# Level 2 packs silhouettes a ninth smaller than level 1, and they unpack faster too.
_CODEC = pa.Codec("lz4_raw", compression_level=2)


class PackedInput(Protocol):
    """One input of a walk, as it is sent to a worker. It holds all that unpacking needs."""

    @property
    def gives(self) -> tuple[str, ...]:
        """The attributes that it gives a `Walk`."""

    @property
    def nbytes(self) -> int: ...

    def unpack(self, name: str, frames: Ints) -> Any:
        """Return one attribute for some frames. An array is new, and has them on its first axis."""


@dataclass(frozen=True, slots=True)
class SomeFrames:
    """An input without the frames that the walk's other inputs lack. `places` are those kept."""

    whole: PackedInput
    places: tuple[int, ...]

    @property
    def gives(self) -> tuple[str, ...]:
        return self.whole.gives

    @property
    def nbytes(self) -> int:
        return self.whole.nbytes + 4 * len(self.places)

    def unpack(self, name: str, frames: Ints) -> Any:
        return self.whole.unpack(name, np.array(self.places)[frames])


@dataclass(frozen=True, slots=True)
class FrameNumbers:
    """The time of each of a walk's frames, or None if they follow each other."""

    gives: ClassVar = ("frame_numbers",)

    times: tuple[int, ...] | None

    @property
    def nbytes(self) -> int:
        return 4 * len(self.times or ())

    def unpack(self, name: str, frames: Ints) -> Any:
        return frames.copy() if self.times is None else np.array(self.times)[frames]


@dataclass(frozen=True, slots=True)
class PackedWalk:
    """A walk's aligned silhouettes, as compressed squares, and the other `inputs` of a model.

    `digest` is a hash of all of them. With a `height` of 0, it has no silhouettes.
    """

    frames: int
    height: int
    digest: str
    data: bytes = field(repr=False)
    inputs: Mapping[str, PackedInput] = field(default_factory=dict, repr=False)

    @property
    def nbytes(self) -> int:
        return len(self.data) + sum(other.nbytes for other in self.inputs.values())

    def is_intact(self) -> bool:
        """Tell whether its frames still unpack to what `pack` made their digest from."""
        try:
            pixels = _CODEC.decompress(self.data, self.frames * self.height**2)
        except (OSError, ValueError):
            return False
        return xxhash.xxh3_128_hexdigest(pixels, seed=self.height) == self.digest

    def unpack_usual(self) -> Pixels:
        """Return the frames in the proportions of 64x44, a cut that every copy of a walk has."""
        return self.unpack(self.height * 44 // 64)

    def unpack(self, width: int) -> Pixels:
        """Return a new array `[frames, height, width]`, cut about the centre."""
        if not self.height:
            return np.zeros((self.frames, 0, 0), np.uint8)
        pixels = _CODEC.decompress(self.data, self.frames * self.height**2)
        square = np.frombuffer(pixels, np.uint8).reshape(self.frames, self.height, self.height)
        # NumPy copies three times as fast when it takes each short row for a single item.
        return np.ascontiguousarray(cut(square, width).view(f"V{width}")).view(np.uint8)


def pack(frames: Pixels) -> PackedWalk:
    """Compress aligned frames `[frames, height, width]`. Narrow ones are padded to a square."""
    count, height, width = frames.shape
    if frames.dtype != np.uint8:
        raise TypeError(f"Frames must be uint8, not {frames.dtype}.")
    square = np.zeros((count, height, height), np.uint8)
    cut(square, width)[:] = frames
    pixels = square.reshape(-1).data
    digest = xxhash.xxh3_128_hexdigest(pixels, seed=height)
    return PackedWalk(count, height, digest, _CODEC.compress(pixels, asbytes=True))


def cut(square: Pixels, width: int) -> Pixels:
    """Return a view of the middle `width` columns of square frames."""
    height = square.shape[-1]
    if not 0 < width <= height:
        raise ValueError(f"Frames {height} high can be 1 to {height} wide, not {width}.")
    left = (height - width) // 2
    return square[..., left : left + width]
