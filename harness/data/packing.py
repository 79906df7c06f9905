"""From recordings to packed walks: read, check, align, hash and compress, in parallel."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np
import xxhash

from ..arrays import Ints, Pixels
from ..errors import GaitbenchError
from ..files import limits
from ..process_pool import ProcessPool
from ..progress import Progress
from .frame_numbers import numbered
from .packed_walk import pack
from .recordings import MaskOptions, Recording
from .silhouette_checks import WalkInspector
from .store.block import Block

_BATCH_FRAMES = 400
PARALLEL_FRAMES = 5000  # Fewer are packed in the time that processes take to start.


class _Work(Protocol):
    """A walk to process. Its `length`, in frames, says about how long that takes."""

    @property
    def length(self) -> int: ...


Work = TypeVar("Work", bound=_Work)
Result = TypeVar("Result")


@dataclass(frozen=True)
class PackResult:
    """One input of one walk as a block, and what was measured while it was packed.

    Attributes:
        block: It has no frames if the walk lacks the input, or if all its frames are blank.
        blank_frames: How many frames were left out.
        intensity: The mean of the silhouettes, or of the poses' confidences.
        frame_hashes: A hash of each frame, for finding duplicate walks.
        in_colour: Whether the walk's source has colour frames.
        details: Anything that is compared between walks, as by the modality's `InputWriter`.
    """

    block: Block = field(default_factory=Block)
    blank_frames: int = 0
    intensity: float = 0.0
    frame_hashes: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    in_colour: bool = False
    details: Any = None


def pack_all(
    recordings: Sequence[Recording],
    height: int,
    options: MaskOptions,
    pool: ProcessPool,
    progress: Progress,
) -> Iterator[PackResult | GaitbenchError]:
    """Yield each recording's packed silhouettes, or why it has none, in order."""
    job = partial(_pack_one, height=height, options=options)
    return map_walks(job, recordings, "Packing walks", pool, progress)


def accepted(
    results: Iterable[PackResult | GaitbenchError],
    recordings: Sequence[Recording],
    accept: Callable[[Any, str], None],
) -> Iterator[PackResult | GaitbenchError]:
    """Pass `accept` the details and source of each walk with frames. What it raises replaces it."""
    for recording, result in zip(recordings, results, strict=True):
        try:
            if isinstance(result, PackResult) and (result.block.frames or result.details):
                accept(result.details, recording.source)
        except GaitbenchError as error:
            yield error
        else:
            yield result


def map_walks(
    job: Callable[[Work], Result],
    walks: Sequence[Work],
    label: str,
    pool: ProcessPool,
    progress: Progress,
) -> Iterator[Result | GaitbenchError]:
    """Yield a job's result for each walk, or the error that it raised, in order."""
    parallel = sum(walk.length for walk in walks) > PARALLEL_FRAMES
    done = 0
    progress(label, done, len(walks))
    for batch in pool.map(partial(_each, job), _batches(walks), parallel=parallel):
        yield from batch
        done += len(batch)
        progress(label, done, len(walks))


def _batches(walks: Iterable[Work]) -> Iterator[list[Work]]:
    batch, frames = [], 0
    for walk in walks:
        batch.append(walk)
        frames += walk.length
        if frames >= _BATCH_FRAMES:
            yield batch
            batch, frames = [], 0
    if batch:
        yield batch


def _each(job: Callable[[Work], Result], walks: list[Work]) -> list[Result | GaitbenchError]:
    results: list[Result | GaitbenchError] = []
    for walk in walks:
        try:
            results.append(job(walk))
        except GaitbenchError as error:
            # A new error, because the traceback would keep the walk's frames in memory.
            results.append(type(error)(*error.args))
    return results


def _pack_one(recording: Recording, height: int, options: MaskOptions) -> PackResult:
    fingerprint, inspector = xxhash.xxh3_64(), WalkInspector(options, aligned=recording.aligned)
    aligned = list(recording.align(inspector.measured(_read(recording, fingerprint)), height))
    kept = [frame for frame in aligned if frame is not None]
    if not any(frame.any() for frame in kept):
        kept = []  # Some alignments keep blank frames, but a walk of nothing else is empty.
    if len({frame.shape for frame in kept}) > 1 or any(f.shape[1] > height for f in kept[:1]):
        raise GaitbenchError(
            f"The frames of {recording.source} are wider than they are high, or differ in shape, "
            "so they are not aligned. Leave out --no-align."
        )
    walk = pack(np.stack(kept) if kept else np.zeros((0, height, height), np.uint8))
    middle = walk.unpack_usual()
    numbers = recording.numbers() if recording.numbers else None
    numbering = numbered([frame is not None for frame in aligned], numbers).encoded()
    return PackResult(
        block=Block(walk.frames, walk.digest, walk.data, numbering, fingerprint.hexdigest()),
        blank_frames=len(aligned) - len(kept),
        intensity=float(middle.mean()) / 255 if kept else 0.0,
        frame_hashes=np.array([xxhash.xxh3_64_intdigest(frame) for frame in middle], np.uint64),
        in_colour=recording.in_colour() if recording.in_colour else bool(recording.colour),
        details=inspector.finding(),
    )


def _read(recording: Recording, fingerprint: xxhash.xxh3_64) -> Iterator[Pixels]:
    for count, frame in enumerate(recording.read(), 1):
        limits.check_length(max(count, recording.length), recording.source)
        frame = np.ascontiguousarray(frame)
        fingerprint.update(frame.data)
        yield frame
