"""A user's video as clips of a few seconds, which workers decode from the file itself."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import numpy as np
import xxhash

from ...arrays import Pixels
from ...errors import GaitbenchError
from ...files.folders import File
from ...files.video import shrunk, video_frames
from ...hashing import fingerprint
from ...identity.hooks import muted

PART_FRAMES = 250


@dataclass(frozen=True)
class VideoPart:
    """A `PackedClip` of the frames from `start`. Its digest is of their pixels."""

    file: File
    start: int
    frames: int
    height: int
    width: int
    digest: str

    def check(self) -> None:
        """Do nothing: the worker checks the frames when it looks for them."""

    def decode(self, frames: Sequence[int] | None = None) -> Iterator[Pixels]:
        """Yield uint8 RGB `[height, width, 3]`, one at a time: all, or those rising numbers."""
        wanted = set(range(self.frames) if frames is None else frames)
        with muted():  # The video is an input of the model, and no part of it.
            images = _read(self, _seek_target(self))
        for number in range(max(wanted, default=-1) + 1):
            with muted():
                image = next(images)
            if number in wanted:
                yield np.ascontiguousarray(image[..., ::-1])


def video_parts(file: File) -> list[VideoPart]:
    """Divide a video into parts of about equal length."""
    hashes = []
    for frame in map(shrunk, video_frames(file)):
        hashes += _hashes([frame])
    places = np.array_split(np.arange(len(hashes)), -(-len(hashes) // PART_FRAMES))
    size = len(frame), frame.shape[1]
    return [
        VideoPart(file, int(at[0]), len(at), *size, fingerprint(size, [hashes[i] for i in at]))
        for at in places
    ]


@lru_cache(maxsize=1024)
def _seek_target(part: VideoPart) -> int:
    """Return the part's first frame if a seek lands exactly there, or else 0."""
    for seek in (part.start, 0):
        try:
            if fingerprint((part.height, part.width), _hashes(_read(part, seek))) == part.digest:
                return seek
        except GaitbenchError:
            if not seek:
                raise
    raise GaitbenchError(f"{part.file.where} changed while it was read. Run the command again.")


def _read(part: VideoPart, seek: int) -> Iterator[Pixels]:
    skipped = part.start - seek
    return map(shrunk, islice(video_frames(part.file, seek), skipped, skipped + part.frames))


def _hashes(frames: Iterable[Pixels]) -> list[int]:
    return [xxhash.xxh3_64_intdigest(np.ascontiguousarray(frame).data) for frame in frames]
