"""The modality of unaligned masks, which are packed from a data set's source on first use.

They are not kept in blocks, because generated walks are packed a few at a time. They lie in Arrow
files that each hold some rows of the walk table, and appear whole or not at all.
"""

import json
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, SupportsIndex

import numpy as np
import pyarrow as pa

from ...arrays import Ints, Pixels
from ...errors import GaitbenchError
from ...process_pool import ProcessPool
from ...progress import Progress
from ..fingerprints import as_rows, exact_fingerprint
from ..frame_numbers import Numbering
from ..packed_walk import PackedWalk, pack
from ..packing import PARALLEL_FRAMES
from ..recordings import Recording
from ..store import store_folder
from ..store.damage import check_rows, damaged_walk
from ..store.dataset import BASE_HEIGHT, Dataset, no_silhouettes_error
from ..store.info import Info
from ..store.ingest import source_changed
from .body_parts import Painter, paint_bands
from .modality import DataSource, InputStore, Modality
from .packed_masks import PackedMasks, Patch, pack_masks, patch_of

_FOLDER = "masks-1"  # Raise the number with any change to the files or to how parts are painted.
_SCHEMA = pa.schema(
    {"frames": pa.int32(), "digest": pa.string(), "geometry": pa.binary(), "data": pa.binary()}
)


class Masks(Modality):
    """The silhouettes before alignment, with the person's box in each frame."""

    position, needs_silhouettes = 1, True
    attributes, plural = ("masks", "boxes"), "masks"

    def form(self, info: Info, edition: Path) -> None:
        return None

    def count_walks(self, info: Info) -> int:
        # They are packed for all the walks or for none, and an energy image has none.
        whole = info.silhouettes and info.frames > info.walks and not info.aligned_walks
        return info.walks if whole else 0

    def advice(self, dataset: Dataset) -> str:
        return ": its walks came aligned" if dataset.info.aligned_walks else ""

    def open(self, source: DataSource) -> "MaskStore":
        store = MaskStore(source)
        store.prepare(range(len(source.dataset.walks)))  # The source may be gone later.
        return store

    def check(self, dataset: Dataset) -> None:
        stored: dict[int, _Stored] = {}
        for path in (dataset.folder / _FOLDER).glob("*.arrow"):
            stored |= _open_file(path)
        check_rows(sorted(stored), lambda row: stored[row].masks())

    def can_preview(self, dataset: Dataset) -> bool:
        return False


@dataclass(frozen=True)
class _Task:
    """A row of the walk table to pack: where to read it, and how to tell its body parts."""

    row: int
    recording: Recording
    painter: Painter


@dataclass
class _Stored:
    """One walk's masks in an open file. They are checked the first time that they are read."""

    path: Path
    row: int
    batch: pa.RecordBatch
    checked: bool = False

    def digest(self) -> str:
        return str(self._fields(["digest"])["digest"])

    def masks(self) -> PackedMasks:
        masks = PackedMasks(**self._fields(_SCHEMA.names))
        if not (self.checked or masks.is_intact()):
            raise damaged_walk(self.path, self.row)
        self.checked = True
        return masks

    def _fields(self, names: list[str]) -> Any:
        try:
            self.batch.validate(full=True)
            return self.batch.select(names).to_pylist()[0]
        except (ValueError, KeyError, IndexError):
            raise damaged_walk(self.path, self.row) from None


class MaskStore(InputStore):
    """The unaligned silhouettes of a data set. Rows are packed when they are first asked for.

    Args:
        source: The data set.
        painter_for: Returns what tells the body parts of a walk.
    """

    def __init__(
        self,
        source: DataSource,
        painter_for: Callable[[Recording], Painter] = lambda _: paint_bands,
    ) -> None:
        self._source, self._painter_for, self._progress = source, painter_for, source.progress
        self._dataset = dataset = source.dataset
        if not dataset.info.silhouettes:
            raise no_silhouettes_error(dataset.name, dataset.info)
        if dataset.info.frames == dataset.info.walks:
            raise GaitbenchError(
                f"Scenes can't be composed from {dataset.name}: it has one image for each walk, as "
                "energy images do. Add the data set's silhouette frames, and use those."
            )
        self._folder = dataset.folder / _FOLDER
        self._opened: set[Path] = set()
        self._batches: dict[int, _Stored] = {}

    def numbering(self, row: SupportsIndex) -> Numbering | None:
        return self._dataset.numbering(row)

    def fingerprints(self, rows: Ints, progress: Progress) -> Pixels | None:
        # They are stored as they were read, with no resizing that could round.
        return as_rows([exact_fingerprint(digest) for digest in self.digests(rows)])

    def packed(self, rows: Iterable[SupportsIndex]) -> list[PackedMasks]:
        """Return the silhouettes of the frames that alignment kept, still compressed."""
        wanted = [int(row) for row in rows]
        self.prepare(wanted)
        return [self._batches[row].masks() for row in wanted]

    def digests(self, rows: Iterable[SupportsIndex]) -> list[str]:
        wanted = [int(row) for row in rows]
        self.prepare(wanted)
        return [self._batches[row].digest() for row in wanted]

    def aligned(self, row: int, height: int) -> PackedWalk:
        """Return the same walk as the data set stores it."""
        return self._source.at_height(height).packed([row])[0]

    def prepare(self, rows: Sequence[int]) -> None:
        """Pack those of the rows that no one has packed yet, all in one go."""
        if not self._missing(rows):
            return
        with store_folder.write_lock(self._dataset.name, self._progress):
            # Ask again: another process may have done the work while this one waited.
            if missing := self._missing(rows):
                with self._source.recordings() as recordings:
                    walks = [(row, recordings[row]) for row in missing]
                    self._write([_Task(row, walk, self._painter_for(walk)) for row, walk in walks])
                self._open_new_files()

    def _missing(self, rows: Sequence[int]) -> list[int]:
        if any(row not in self._batches for row in rows):
            self._open_new_files()
        missing = sorted({row for row in rows if row not in self._batches})
        for row in missing:
            if not 0 <= row < len(self._dataset.walks):
                raise GaitbenchError(
                    f"{self._dataset.name} has no row {row}. "
                    f"Give rows from 0 to {len(self._dataset.walks) - 1}."
                )
        return missing

    def _open_new_files(self) -> None:
        for path in set(self._folder.glob("*.arrow")) - self._opened:
            self._batches.update(_open_file(path))
            self._opened.add(path)

    def _write(self, tasks: Sequence[_Task]) -> None:
        schema = _SCHEMA.with_metadata({"rows": json.dumps([task.row for task in tasks])})
        with store_folder.draft() as draft, ProcessPool() as pool:
            path = draft / f"{uuid.uuid4().hex}.arrow"
            with path.open("wb") as file:
                with pa.ipc.new_file(file, schema) as writer:
                    for masks in self._pack_all(tasks, pool):
                        writer.write(pa.RecordBatch.from_pylist([asdict(masks)], schema))
                file.flush()
                os.fsync(file.fileno())
            store_folder.install(self._dataset.name, path, self._folder / path.name)

    def _pack_all(self, tasks: Sequence[_Task], pool: ProcessPool) -> Iterator[PackedMasks]:
        dataset = self._dataset
        parallel = sum(task.recording.length for task in tasks) > PARALLEL_FRAMES
        results = pool.map(_pack_one, tasks, parallel=parallel)
        self._progress("Packing unaligned masks", 0, len(tasks))
        for done, (task, (masks, digest)) in enumerate(zip(tasks, results, strict=True), 1):
            if digest != self.aligned(task.row, BASE_HEIGHT).digest:
                how = f"{task.recording.source} has other frames"
                raise source_changed(dataset.name, dataset.info, how)
            yield masks
            self._progress("Packing unaligned masks", done, len(tasks))


def _open_file(path: Path) -> dict[int, _Stored]:
    try:
        file = pa.ipc.open_file(pa.memory_map(str(path)))
        rows = json.loads(file.schema.metadata[b"rows"])
        if len(set(rows)) != file.num_record_batches:
            raise ValueError("Its list of rows has changed.")
        return {row: _Stored(path, row, file.get_batch(at)) for at, row in enumerate(rows)}
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException):
        raise GaitbenchError(
            f"{path} is damaged. Delete it, and it will be packed again from the source."
        ) from None


def _pack_one(task: _Task) -> tuple[PackedMasks, str]:
    """Return a walk's masks, and the digest of the aligned walk that they are in step with."""
    patches: list[Patch] = []
    sizes: list[tuple[int, ...]] = []

    def read() -> Iterator[Pixels]:
        for frame in task.recording.read():
            patches.append(patch_of(np.ascontiguousarray(frame > 127)))
            sizes.append(frame.shape)
            yield frame

    aligned = list(task.recording.align(read(), BASE_HEIGHT))
    kept = {at: frame for at, frame in enumerate(aligned) if frame is not None}
    painted = task.painter(patches)
    masks = pack_masks([painted[at] for at in kept], [sizes[at] for at in kept])
    return masks, pack(np.stack(list(kept.values()))).digest if kept else ""
