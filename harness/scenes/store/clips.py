"""Stored images and videos, decoded a frame at a time. Workers import this."""

import itertools
import os
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ...arrays import Pixels
from ...errors import GaitbenchError
from ...files import images
from ...files.folders import file_at
from ...files.video import video_frames
from ...hashing import remembered_digest

# Still frames are stored in one file for each item: each image's length, and then its bytes.
LENGTH = struct.Struct("<Q")


@dataclass(frozen=True)
class StoredClip:
    """A `PackedClip` that refers to a file in the store, whose name is only its digest."""

    digest: str
    frames: int
    height: int
    width: int
    path: str
    is_video: bool

    def check(self) -> None:
        """Raise if the file no longer matches its digest. It is read once in each process."""
        if remembered_digest(Path(self.path)) == self.digest:
            return
        from ...data.store.damage import damaged_scene  # It imports pandas.

        raise damaged_scene(Path(self.path))

    def decode(self, frames: Sequence[int] | None = None) -> Iterator[Pixels]:
        """Yield uint8 RGB `[height, width, 3]`, one at a time: all, or those rising numbers."""
        wanted = range(self.frames) if frames is None else frames
        if any(a >= b for a, b in itertools.pairwise([-1, *wanted, self.frames])):
            raise ValueError(f"Frame numbers must rise, from 0 to at most {self.frames - 1}.")
        self.check()
        try:
            yield from (self._video if self.is_video else self._stills)(wanted)
        except (OSError, struct.error, GaitbenchError):
            raise GaitbenchError(
                f"The stored scene {self.path} is gone or damaged. Add its data set again."
            ) from None

    def _stills(self, wanted: Iterable[int]) -> Iterator[Pixels]:
        with Path(self.path).open("rb") as file:
            for skipped in _gaps(wanted):
                for _ in range(skipped):
                    file.seek(LENGTH.unpack(file.read(LENGTH.size))[0], os.SEEK_CUR)
                data = file.read(LENGTH.unpack(file.read(LENGTH.size))[0])
                yield as_rgb(images.decode(data, self.path))

    def _video(self, wanted: Iterable[int]) -> Iterator[Pixels]:
        # From the start, since seeking is by time and lands on the wrong frame in some files.
        frames = video_frames(file_at(Path(self.path)))
        for skipped in _gaps(wanted):
            if (frame := next(itertools.islice(frames, skipped, None), None)) is None:
                raise OSError
            yield as_rgb(frame)


def as_rgb(image: images.Image) -> Pixels:
    """Return an image as OpenCV decoded it, in 8-bit RGB with no alpha."""
    if image.dtype != np.uint8:
        full = np.iinfo(image.dtype).max if image.dtype.kind in "iu" else 1
        image = np.clip(image * (255 / full) + 0.5, 0, 255).astype(np.uint8)
    order = cv2.COLOR_GRAY2RGB if image.ndim == 2 else cv2.COLOR_BGR2RGB
    return np.asarray(cv2.cvtColor(image, order), np.uint8)


def _gaps(numbers: Iterable[int]) -> Iterator[int]:
    return (b - a - 1 for a, b in itertools.pairwise(itertools.chain([-1], numbers)))
