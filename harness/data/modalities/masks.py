"""A data set's unaligned silhouettes on disk, beside its aligned ones.

They lie in Arrow files that each hold some rows of the walk table, and appear whole or not at all.
"""

import json
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any, SupportsIndex

import numpy as np
import pyarrow as pa

from ...arrays import Pixels
from ...errors import GaitbenchError
from ...process_pool import ProcessPool
from ...progress import Progress
from ..packed_walk import PackedWalk, pack
from ..packing import PARALLEL_FRAMES
from ..recordings import Recording
from ..store import store_folder
from ..store.damage import check_rows, damaged_walk
from ..store.dataset import BASE_HEIGHT, Dataset
from ..store.ingest import source_changed
from .body_parts import Painter, paint_bands
from .packed_masks import PackedMasks, Patch, pack_masks, patch_of

_FOLDER = "masks-1"  # Raise the number with any change to the files or to how parts are painted.
_SCHEMA = pa.schema(
    {"frames": pa.int32(), "digest": pa.string(), "geometry": pa.binary(), "data": pa.binary()}
)


@dataclass(frozen=True)
class MaskSource:
    """Where to read the silhouettes of a row of the walk table, and how to tell their parts."""

    row: int
    recording: Recording
    painter: Painter = paint_bands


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


class MaskStore:
    """The unaligned silhouettes of a data set, by row of its walk table.

    Args:
        at_height: Opens the data set with its aligned frames at a height.
        sources: Takes rows that are not packed yet, and opens their sources for a `with` block.
    """

    def __init__(
        self,
        at_height: Callable[[int], Dataset],
        sources: Callable[[list[int]], AbstractContextManager[Sequence[MaskSource]]],
        progress: Progress,
    ) -> None:
        self._at_height = cache(at_height)
        self._sources, self._progress = sources, progress
        self._dataset = dataset = self._at_height(BASE_HEIGHT)
        self._folder = dataset.folder / _FOLDER
        self._opened: set[Path] = set()
        self._batches: dict[int, _Stored] = {}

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
        return self._at_height(height).packed([row])[0]

    def prepare(self, rows: Sequence[int]) -> None:
        """Pack those of the rows that no one has packed yet, all in one go."""
        if not self._missing(rows):
            return
        with store_folder.write_lock(self._dataset.name, self._progress):
            # Ask again: another process may have done the work while this one waited.
            if missing := self._missing(rows):
                with self._sources(missing) as sources:
                    self._write(sources)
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

    def _write(self, sources: Sequence[MaskSource]) -> None:
        schema = _SCHEMA.with_metadata({"rows": json.dumps([source.row for source in sources])})
        with store_folder.draft() as draft, ProcessPool() as pool:
            path = draft / f"{uuid.uuid4().hex}.arrow"
            with path.open("wb") as file:
                with pa.ipc.new_file(file, schema) as writer:
                    for masks in self._pack_all(sources, pool):
                        writer.write(pa.RecordBatch.from_pylist([asdict(masks)], schema))
                file.flush()
                os.fsync(file.fileno())
            store_folder.install(self._dataset.name, path, self._folder / path.name)

    def _pack_all(self, sources: Sequence[MaskSource], pool: ProcessPool) -> Iterator[PackedMasks]:
        dataset = self._dataset
        parallel = sum(source.recording.length for source in sources) > PARALLEL_FRAMES
        packings = pool.map(_pack_one, sources, parallel=parallel)
        self._progress("Packing unaligned masks", 0, len(sources))
        for done, (source, (masks, digest)) in enumerate(zip(sources, packings, strict=True), 1):
            if digest != self.aligned(source.row, BASE_HEIGHT).digest:
                how = f"{source.recording.source} has other frames"
                raise source_changed(dataset.name, dataset.info, how)
            yield masks
            self._progress("Packing unaligned masks", done, len(sources))


def check_masks(dataset: Dataset) -> None:
    """Read all the masks that are packed so far, and raise if any is damaged."""
    stored: dict[int, _Stored] = {}
    for path in (dataset.folder / _FOLDER).glob("*.arrow"):
        stored |= _open_file(path)
    check_rows(sorted(stored), lambda row: stored[row].masks())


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


def _pack_one(source: MaskSource) -> tuple[PackedMasks, str]:
    """Return a walk's masks, and the digest of the aligned walk that they are in step with."""
    patches: list[Patch] = []
    sizes: list[tuple[int, ...]] = []

    def read() -> Iterator[Pixels]:
        for frame in source.recording.read():
            patches.append(patch_of(np.ascontiguousarray(frame > 127)))
            sizes.append(frame.shape)
            yield frame

    aligned = list(source.recording.align(read(), BASE_HEIGHT))
    kept = {at: frame for at, frame in enumerate(aligned) if frame is not None}
    painted = source.painter(patches)
    masks = pack_masks([painted[at] for at in kept], [sizes[at] for at in kept])
    return masks, pack(np.stack(list(kept.values()))).digest if kept else ""
