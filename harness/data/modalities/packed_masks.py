"""Unaligned silhouettes, each cut down to the part of its frame that the person fills."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import cv2
import numpy as np
import pyarrow as pa
import xxhash

from ...arrays import Bools, Ints, Pixels

_CODEC = pa.Codec("zstd")
_FIELDS = 6  # for each frame: its patch's x, y, width and height, then its own height and width


class Patch(NamedTuple):
    """Pixels whose top left is at column `x` and row `y` of a picture that is otherwise zero."""

    x: int
    y: int
    pixels: Pixels

    @property
    def right(self) -> int:
        return self.x + int(self.pixels.shape[1])

    @property
    def bottom(self) -> int:
        return self.y + int(self.pixels.shape[0])

    @property
    def window(self) -> tuple[slice, slice]:
        """Its place in a picture that holds all of it."""
        return slice(self.y, self.bottom), slice(self.x, self.right)

    def moved(self, right: int, down: int) -> "Patch":
        return Patch(self.x + right, self.y + down, self.pixels)

    def trimmed(self) -> "Patch":
        """Return it without its blank margins. A blank patch has no pixels left."""
        x, y, width, height = cv2.boundingRect(self.pixels) if self.pixels.size else (0, 0, 0, 0)
        return Patch(self.x + x, self.y + y, self.pixels[y : y + height, x : x + width])

    def shared_with(self, other: "Patch") -> tuple[Pixels, Pixels]:
        """Return a view of each one's pixels where their boxes meet."""
        x, y = max(self.x, other.x), max(self.y, other.y)
        width = max(min(self.right, other.right) - x, 0)
        height = max(min(self.bottom, other.bottom) - y, 0)
        return (
            self.pixels[y - self.y :, x - self.x :][:height, :width],
            other.pixels[y - other.y :, x - other.x :][:height, :width],
        )


def patch_of(mask: Bools) -> Patch:
    """Return the part of a whole frame's mask that is set. It does not keep the frame alive."""
    x, y, pixels = Patch(0, 0, mask.view(np.uint8)).trimmed()
    return Patch(x, y, pixels.copy())


@dataclass(frozen=True, slots=True)
class PackedMasks:
    """One walk's unaligned silhouettes: compressed, with no label, and in step with its frames."""

    gives: ClassVar = ("masks", "boxes")

    frames: int
    digest: str
    geometry: bytes = field(repr=False)
    data: bytes = field(repr=False)

    @property
    def boxes(self) -> Ints:
        """`[frames, (x, y, width, height)]` of the patches in their source frames."""
        return self._table()[:, :4]

    @property
    def frame_sizes(self) -> Ints:
        """`[frames, (height, width)]` of the source frames. Tight crops differ in size."""
        return self._table()[:, 4:]

    def patches(self) -> list[Patch]:
        """Return each silhouette. A pixel is 0, or the code of a body part (`body_parts`)."""
        boxes = self.boxes
        ends = (boxes[:, 2] * boxes[:, 3]).cumsum().tolist()
        pixels = np.frombuffer(_CODEC.decompress(self.data, ends[-1], asbytes=True), np.uint8)
        return [
            Patch(x, y, pixels[end - width * height : end].reshape(height, width))
            for (x, y, width, height), end in zip(boxes.tolist(), ends, strict=True)
        ]

    def is_intact(self) -> bool:
        """Return whether it still unpacks to the pixels that its digest was made from."""
        try:
            size = int((self.boxes[:, 2] * self.boxes[:, 3]).sum())
            # A stream needs no buffer of that size, which damaged boxes could make huge.
            pixels = pa.CompressedInputStream(pa.BufferReader(self.data), "zstd").read()
        except (OSError, ValueError):
            return False
        digest = xxhash.xxh3_128_hexdigest(self.geometry + pixels)
        return len(pixels) == size and digest == self.digest

    @property
    def nbytes(self) -> int:
        return len(self.geometry) + len(self.data)

    def unpack(self, name: str, frames: Ints) -> Any:
        if name == "boxes":
            corners, sizes = np.hsplit(self.boxes[frames], 2)
            return np.hstack([corners, corners + sizes])
        masks = np.zeros((len(frames), *self.frame_sizes.max(axis=0)), bool)
        patches = self.patches()
        for mask, frame in zip(masks, frames, strict=True):
            mask[patches[frame].window] = patches[frame].pixels
        return masks

    def _table(self) -> Ints:
        return np.frombuffer(self.geometry, "<i2").reshape(self.frames, _FIELDS).astype(np.int64)


def pack_masks(patches: Sequence[Patch], frame_sizes: Sequence[tuple[int, ...]]) -> PackedMasks:
    """Compress a walk's patches, with the height and width of the frame that each came from."""
    table = [
        (patch.x, patch.y, *patch.pixels.shape[::-1], *size)
        for patch, size in zip(patches, frame_sizes, strict=True)
    ]
    geometry = np.array(table, "<i2").tobytes()
    pixels = b"".join(patch.pixels.tobytes() for patch in patches)
    digest = xxhash.xxh3_128_hexdigest(geometry + pixels)
    return PackedMasks(len(patches), digest, geometry, _CODEC.compress(pixels, asbytes=True))
