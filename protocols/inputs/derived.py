"""An input that a modality computes from other inputs. It is stored on first use."""

import inspect
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import SupportsIndex

import numpy as np

from ...harness.arrays import Ints, Pixels
from ...harness.data.frame_numbers import Numbering
from ...harness.data.modalities.array import ArrayModality
from ...harness.data.modalities.input_writer import plugin_errors
from ...harness.data.modalities.modality import BlockStore, InputStore, Modality
from ...harness.data.modalities.packed_arrays import PackedArray
from ...harness.data.packed_walk import PackedInput, PackedWalk
from ...harness.data.store import store_folder
from ...harness.data.store.block import Block
from ...harness.data.store.blocks import BLOCKS, block_writer, derived_blocks
from ...harness.errors import GaitbenchError
from ...harness.hashing import file_digest, fingerprint
from ...harness.plugin.walk import Walk
from ...harness.process_pool import ProcessPool
from ...harness.progress import Progress
from .synchronise import SynchronisedWalks

_BATCH_WALKS = 16
_PARALLEL_FRAMES = 50_000
_SAMPLED_WALKS = 4

_Task = tuple[PackedWalk, str] | None
"""A walk and its source, or None for a walk that lacks the inputs to derive from."""


class DerivedStore(InputStore):
    """The arrays that a modality derives from the walks in `sources`.

    Their folder is named for a hash of the sources, of the plug-in's code, and of its output for a
    few walks. So they are derived again when any of those changes.
    """

    def __init__(self, modality: Modality, sources: SynchronisedWalks, progress: Progress) -> None:
        if not isinstance(modality, ArrayModality):
            raise GaitbenchError(f"To be derived, {modality.name} must subclass ArrayModality.")
        self._modality, self._sources, self._progress = modality, sources, progress
        self._dataset = sources.dataset

    def numbering(self, row: SupportsIndex) -> Numbering | None:
        return self._sources.numbering(row)

    def digests(self, rows: Iterable[SupportsIndex]) -> list[str]:
        return self._store.digests(rows)

    def packed(self, rows: Iterable[SupportsIndex]) -> Sequence[PackedInput]:
        return self._store.packed(rows)

    def fingerprints(self, rows: Ints, progress: Progress) -> Pixels:
        return self._store.fingerprints(rows, progress)

    def sample(self, row: int) -> PackedInput:
        (block,) = _derive(self._modality, self._tasks([row]))
        return PackedArray.from_block(self._modality.name, block.data)

    @cached_property
    def _store(self) -> BlockStore:
        dataset, prefix = self._dataset, f"derived-{self._modality.name}-"
        folder = dataset.folder / f"{prefix}{self._key()}"
        is_new = not folder.exists()
        blocks = derived_blocks(dataset.name, folder, self._write, self._progress)
        if is_new:
            earlier = re.compile(rf"{dataset.info.edition}/(?!{folder.name}/){prefix}\w+/.*")
            with store_folder.read_lock(dataset.name):
                store_folder.owned(dataset.name).remove(lambda file: bool(earlier.fullmatch(file)))
        return BlockStore(self._modality, dataset.name, blocks)

    def _key(self) -> str:
        rows = np.flatnonzero(self._sources.walks["frames"])
        sampled = rows[:: max(len(rows) // _SAMPLED_WALKS, 1)][:_SAMPLED_WALKS].tolist()
        outputs, again = (_derive(self._modality, self._tasks(sampled)) for _ in range(2))
        if outputs != again:
            raise GaitbenchError(
                f"The modality {self._modality.name} derived two different arrays from one walk. "
                "Make `derive` depend only on the walk, and draw random numbers from `walk.rng`."
            )
        return fingerprint(
            self._modality.version,
            _code_digests(type(self._modality)),
            [block.digest for block in outputs],
            rows.tolist(),
            self._sources.digests(rows),
        )

    def _write(self, folder: Path) -> None:
        frames, label = self._sources.walks["frames"], f"Deriving {self._modality.name}"
        rows = range(len(frames))
        batches = (self._tasks(rows[at : at + _BATCH_WALKS]) for at in rows[::_BATCH_WALKS])
        job, parallel = partial(_derive, self._modality), frames.sum() > _PARALLEL_FRAMES
        with block_writer(folder / BLOCKS) as add, ProcessPool() as pool:
            results = pool.map(job, batches, parallel=parallel)
            for row, block in enumerate(block for batch in results for block in batch):
                numbering = self.numbering(row)
                add(block._replace(numbering=numbering.encoded()) if numbering else block)
                self._progress(label, row + 1, len(frames))

    def _tasks(self, rows: Iterable[int]) -> list[_Task]:
        frames, where = self._sources.walks["frames"], self._dataset.walks["source"]
        return [
            (self._sources.packed([row])[0], where.iat[row]) if frames.iat[row] else None
            for row in rows
        ]


def _derive(modality: ArrayModality, tasks: list[_Task]) -> list[Block]:
    return [_derive_one(modality, *task) if task else Block() for task in tasks]


def _derive_one(modality: ArrayModality, packed: PackedWalk, where: str) -> Block:
    walk = Walk(packed.unpack_usual(), int(packed.digest, 16), packed.inputs.values())
    with plugin_errors(modality, where):
        block = modality.pack(np.asarray(modality.derive(walk)), where).block
    if block.frames != packed.frames:
        raise GaitbenchError(
            f"The modality {modality.name} derived {block.frames:,} frames from the "
            f"{packed.frames:,} of {where}. Return one item for each frame, along the first axis."
        )
    return block


def _code_digests(plugin: type) -> list[str | None]:
    """Return a hash of each Python file in the package that defines a class."""
    return [file_digest(path) for path in _package_files(Path(inspect.getfile(plugin)))]


def _package_files(file: Path) -> Iterator[Path]:
    if file.with_name("__init__.py").exists():
        yield from sorted(file.parent.rglob("*.py"))
    else:
        yield file
