"""From recordings to packed walks: read, screen, align, hash and compress, over the cores."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import xxhash

from ..arrays import Ints, Pixels
from . import limits
from .packed import PackedWalk, pack
from .pool import Pool
from .progress import Progress
from .recordings import Recording
from .screening import screened

_BATCH_FRAMES = 400
PARALLEL_FRAMES = 5000  # Fewer are packed in the time that processes take to start.


@dataclass(frozen=True)
class Packing:
    """A packed walk and its measurements. `fingerprint` is a hash of its frames as read."""

    walk: PackedWalk
    blank_frames: int
    intensity: float
    frame_hashes: Ints
    fingerprint: str


def pack_all(
    recordings: Sequence[Recording], height: int, pool: Pool, progress: Progress
) -> Iterator[Packing]:
    """Yield each recording's packing, in order."""
    parallel = sum(recording.length for recording in recordings) > PARALLEL_FRAMES
    done = 0
    progress("Packing walks", done, len(recordings))
    job = partial(_pack_batch, height=height)
    for batch in pool.map(job, _batches(recordings), parallel=parallel):
        yield from batch
        done += len(batch)
        progress("Packing walks", done, len(recordings))


def _batches(recordings: Iterable[Recording]) -> Iterator[list[Recording]]:
    batch, frames = [], 0
    for recording in recordings:
        batch.append(recording)
        frames += recording.length
        if frames >= _BATCH_FRAMES:
            yield batch
            batch, frames = [], 0
    if batch:
        yield batch


def _pack_batch(recordings: list[Recording], height: int) -> list[Packing]:
    return [_pack_one(recording, height) for recording in recordings]


def _pack_one(recording: Recording, height: int) -> Packing:
    fingerprint = xxhash.xxh3_64()
    frames = screened(_read(recording, fingerprint), recording.source, aligned=recording.aligned)
    aligned = list(recording.align(frames, height))
    kept = [frame for frame in aligned if frame is not None]
    if not any(frame.any() for frame in kept):
        kept = []  # Some alignments keep blank frames, but a walk of nothing else is empty.
    walk = pack(np.stack(kept) if kept else np.zeros((0, height, height), np.uint8))
    # Measured on the usual 64x44 cut, so that a copy that comes already cut measures the same.
    middle = walk.unpack(height * 44 // 64)
    return Packing(
        walk=walk,
        blank_frames=len(aligned) - len(kept),
        intensity=float(middle.mean()) / 255 if kept else 0.0,
        frame_hashes=np.array([xxhash.xxh3_64_intdigest(frame) for frame in middle], np.uint64),
        fingerprint=fingerprint.hexdigest(),
    )


def _read(recording: Recording, fingerprint: xxhash.xxh3_64) -> Iterator[Pixels]:
    for count, frame in enumerate(recording.read(), 1):
        limits.check_length(max(count, recording.length), recording.source)
        frame = np.ascontiguousarray(frame)
        fingerprint.update(frame.data)
        yield frame
