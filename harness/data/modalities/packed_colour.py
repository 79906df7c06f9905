"""Colour crops of a walker, framed as the aligned silhouettes are."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import cv2
import numpy as np
import xxhash

from ...arrays import Ints, Pixels
from .packed_masks import Patch

HEIGHT, WIDTH = 128, 88
"""Twice the size of the usual silhouette, so that one can be laid over its crop."""

# An eighth of the raw size. Colour keeps its full resolution, since thin limbs would lose theirs.
_JPEG = [
    *(cv2.IMWRITE_JPEG_QUALITY, 95),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
]


def crop(picture: Pixels, person: Patch, scale: float = 1.0) -> Pixels:
    """Return a centred crop of a person from head to foot. It is black outside the picture.

    `scale` is the size of the picture divided by the size of the mask's frame.
    """
    if not person.pixels.size:
        return np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    running = np.count_nonzero(person.pixels, axis=0).cumsum()
    middle = (person.x + int((running > running[-1] // 2).argmax()) + 0.5) * scale
    height = max(round(len(person.pixels) * scale), 1)
    width = max(round(height * WIDTH / HEIGHT), 1)
    blank = np.zeros((height, width, 3), np.uint8)
    window = Patch(round(middle - width / 2), round(person.y * scale), blank)
    inside, seen = window.shared_with(Patch(0, 0, picture))
    inside[:] = seen
    how = cv2.INTER_AREA if height > HEIGHT else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(window.pixels, (WIDTH, HEIGHT), interpolation=how), np.uint8)


@dataclass(frozen=True, slots=True)
class PackedColour:
    """One walk's crops as a JPEG each, in step with its silhouettes."""

    gives: ClassVar = ("rgb", "boxes")

    frames: int
    digest: str
    data: bytes = field(repr=False)  # for each frame its box and where its JPEG ends, then those

    @property
    def nbytes(self) -> int:
        return len(self.data)

    def unpack(self, name: str, frames: Ints) -> Any:
        if name == "boxes":
            return self._table()[frames, :4]
        files = self.jpegs()
        crops = np.empty((len(frames), HEIGHT, WIDTH, 3), np.uint8)
        for target, frame in zip(crops, frames, strict=True):
            target[:] = np.asarray(cv2.imdecode(files[frame], cv2.IMREAD_COLOR))[..., ::-1]
        return crops

    def jpegs(self) -> list[Pixels]:
        """Return the bytes of each frame's JPEG file."""
        table = self._table()
        return np.split(np.frombuffer(self.data, np.uint8, offset=table.nbytes), table[:-1, 4])

    def _table(self) -> Ints:
        return np.frombuffer(self.data, "<i8", self.frames * 5).reshape(self.frames, 5)


def as_jpeg(bgr: Pixels) -> bytes:
    return cv2.imencode(".jpg", bgr, _JPEG)[1].tobytes()


def pack_colour(jpegs: Sequence[bytes], boxes: Sequence[tuple[int, ...]]) -> PackedColour:
    """Join a walk's crops, with the left, top, right and bottom of the person in each frame."""
    table = np.column_stack([boxes, np.cumsum([len(jpeg) for jpeg in jpegs])])
    data = b"".join([table.astype("<i8").tobytes(), *jpegs])
    return PackedColour(len(jpegs), xxhash.xxh3_128_hexdigest(data), data)
