"""The base class of a modality, and the stores from which its data is read."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, SupportsIndex

import numpy as np
import xxhash
from numpy.typing import NDArray

from ...arrays import Ints, Pixels
from ...errors import GaitbenchError
from ...files import limits
from ...files.folders import File, Folder, suffix_of
from ...hashing import fingerprint
from ...process_pool import ProcessPool
from ...progress import Progress
from ..fingerprints import SIZE, as_rows, exact_fingerprint
from ..frame_hashes import Hashes
from ..frame_numbers import Numbering
from ..packed_walk import PackedInput
from ..packing import PackResult
from ..recordings import Recording
from ..store import store_folder
from ..store.blocks import Blocks
from ..store.dataset import Dataset
from ..store.info import Info
from .input_writer import InputWriter
from .packed_arrays import PackedAttributes, pack_array


class DataSource(Protocol):
    """A stored data set, with the ways to reach the files that it was added from."""

    dataset: Dataset
    progress: Progress

    def at_height(self, height: int) -> Dataset:
        """Open the data set with its silhouettes at another height."""

    def recordings(self) -> AbstractContextManager[list[Recording]]:
        """Open its source for a `with` block, which gets a recording for each row."""


class Modality:
    """A type of input: how it is read, packed, fingerprinted, pictured and named on a `Walk`.

    Subclass `ArrayModality` if the input is one array for each walk. Subclass this class only for
    an input that needs a stored form of its own. Workers then need your package too.

    Args:
        name: The name of its entry point, which models list in `inputs`.

    Attributes:
        version: Raise it when `fingerprint` changes, so that saved fingerprints are made again.
        needs_silhouettes: Whether it is cut from the same frames as the silhouettes. A model that
            reads it is then sent those too.
        derived_from: The inputs that it is computed from, where a data set doesn't hold it.
        on_source_board: Whether a model that reads it, where it is derived, is ranked with those
            that read the inputs in `derived_from`. By default it has a board of its own.
        column: A manifest's column that means the same as `input.NAME`.
        options: The options of `data add` that its `writer` uses.
        reads_folders: Whether one walk can be a folder with a file for each frame.
        constants: The attributes of a `Walk` that describe the whole input, and not its frames.
        position: Its place among a walk's inputs. Those with equal places are sorted by name.

    Example:
        ```python
        class Events(Modality):
            def read(self, path): ...
            def pack(self, value, where): ...
            def load(self, store, row): ...
            def fingerprint(self, packed, frames): ...
        ```
    """

    version: int = 1
    needs_silhouettes: bool = False
    derived_from: Sequence[str] = ()
    on_source_board: bool = False
    column: str | None = None
    options: Sequence[str] = ()
    reads_folders: bool = False
    constants: Sequence[str] = ()
    position: int = 100

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def attributes(self) -> Sequence[str]:
        """The arrays that it gives a `Walk`. Each has the frames on its first axis."""
        return (self.name,)

    @property
    def plural(self) -> str:
        """What messages call its data, such as "poses"."""
        return f"{self.name} arrays"

    @property
    def title(self) -> str:
        """The heading above its pictures on a contact sheet."""
        return self.name

    @property
    def fingerprint_key(self) -> str:
        """The key under which boards store its fingerprints."""
        return self.name

    def form(self, info: Info, edition: Path) -> str | None:
        """Return the form that it gives a board, or None if it doesn't make another board."""
        return self.name

    # Adding data

    def recognises(self, frames: NDArray[Any] | list[NDArray[Any]]) -> bool:
        """Return whether what a pickle holds looks like this input, and like no other."""
        return False

    def recognises_file(self, file: File) -> bool:
        """Return whether a file that is added by itself starts like one that holds this input."""
        return False

    def attach(
        self, walk: Recording, source: File | Folder, parent: Folder | None = None
    ) -> Recording:
        """Return a walk with this input added. `parent` is the folder that holds `source`."""
        if isinstance(source, Folder) and not self.reads_folders:
            raise GaitbenchError(
                f"its input.{self.name}, {source.where}, is a folder. Give one file a walk"
            )
        read = partial(self.read_source, source, parent)
        # Walks are packed in batches by their lengths, and a batch is held in memory whole.
        length = max(walk.length, _cost_in_frames(source))
        return replace(walk, length=length, inputs={**walk.inputs, self.name: read})

    def read_source(self, source: File | Folder, parent: Folder | None) -> Any:
        """Read what `attach` was given, which may be in an archive, for `pack`."""
        assert isinstance(source, File), "A modality that reads folders must override this."
        if source.size is None:
            return self.read(Path(source.path))
        # `read` takes a path, so a member of an archive is copied out beside its spool.
        folder, suffix = Path(source.path).parent, f".{suffix_of(source.name)}"
        with tempfile.NamedTemporaryFile(dir=folder, suffix=suffix) as copy:
            copy.write(source.read())
            copy.flush()
            try:
                return self.read(Path(copy.name))
            except GaitbenchError as error:
                raise GaitbenchError(str(error).replace(copy.name, source.where)) from None

    def read(self, path: Path) -> Any:
        """Read one walk's file, such as one in a manifest's `input.NAME` column, for `pack`."""
        raise self._not_an_array()

    def pack(self, value: Any, where: str) -> PackResult:
        """Make a block of what a reader gave for one walk. This runs in another process."""
        raise self._not_an_array()

    def writer(self, source: str, options: Mapping[str, Any]) -> InputWriter:
        """Return what packs all the walks from `source`. `options` are those of `data add`."""
        return InputWriter(self, source)

    def on_add(
        self, edition: Path, recordings: Sequence[Recording], pool: ProcessPool, progress: Progress
    ) -> None:
        """Write more files into a new data set's folder, once its silhouettes are there."""

    # Using a stored data set

    def count_walks(self, info: Info) -> int:
        """Return how many of a data set's walks have this input."""
        return info.inputs[self.name].walks if self.name in info.inputs else 0

    def can_derive(self, info: Info) -> bool:
        """Return whether a data set's inputs in `derived_from` are of a kind that it can use."""
        return True

    def advice(self, dataset: Dataset) -> str:
        """Return the end of a sentence that says that a data set lacks this input."""
        return f". List its files in a manifest's `input.{self.name}` column"

    def open(self, source: DataSource) -> "InputStore":
        """Open this input of a data set that has it."""
        dataset = source.dataset
        constants = dataset.info.inputs[self.name].constants
        return BlockStore(self, dataset.name, dataset.inputs[self.name], constants)

    def check(self, dataset: Dataset) -> None:
        """Raise if files that it keeps outside of blocks are damaged."""

    def load(self, store: "BlockStore", row: int) -> PackedInput:
        """Return a row's block in the form that is sent to workers."""
        raise NotImplementedError(f"The modality {self.name} must define `load` or `open`.")

    def fingerprint(self, packed: Any, frames: int) -> bytes:
        """Return eight bytes that are close for true copies of a walk, and else unrelated."""
        raise NotImplementedError(f"The modality {self.name} must define `fingerprint`.")

    def frame_hashes(self, packed: Any, frames: int) -> Hashes:
        """Return one-way hashes of a walk's frames, `[frames, 2]`, for the leak check."""
        return np.zeros((0, 2), np.uint64)

    def can_preview(self, dataset: Dataset) -> bool:
        """Return whether a few walks can be drawn without a pass over all the source files."""
        return True

    def preview(self, packed: Any, frames: Ints) -> Iterable[NDArray[Any]]:
        """Return a grey or RGB picture of each of some frames. The sheet scales them."""
        return ()

    def to_export(self, values: Any) -> NDArray[Any]:
        """Return one of a walk's `attributes` as an array that is saved without a pickle."""
        return np.ascontiguousarray(values)

    def from_export(
        self, arrays: Mapping[str, NDArray[Any]], constants: Mapping[str, Any]
    ) -> PackedInput:
        """Pack a walk's `attributes` from a competition's export. Raise ValueError for bad ones."""
        packed = {name: pack_array(name, arrays[name]) for name in self.attributes}
        return PackedAttributes(packed, {name: constants[name] for name in self.constants})

    def _not_an_array(self) -> GaitbenchError:
        return GaitbenchError(
            f"gaitbench has its own way to read {self.name}, so it can't be given as a plain "
            "array. Give the input another name."
        )


def _cost_in_frames(source: File | Folder) -> int:
    """Return how many silhouettes take about as much time or memory to pack as a file does."""
    if isinstance(source, Folder):
        return 0
    size = Path(source.path).stat().st_size if source.size is None else source.size
    return min(size // 2**15, limits.FRAMES_A_WALK)


class InputStore(ABC):
    """One input of a data set, by row of its walk table."""

    @abstractmethod
    def numbering(self, row: SupportsIndex) -> Numbering | None:
        """Return the numbers of a walk's frames, or None if the walk lacks this input."""

    @abstractmethod
    def digests(self, rows: Iterable[SupportsIndex]) -> list[str]:
        """Return a hash of exactly what a model gets of each walk. Cache keys are made of it."""

    @abstractmethod
    def packed(self, rows: Iterable[SupportsIndex]) -> Sequence[PackedInput]:
        """Return the walks in the form that is sent to workers."""

    @abstractmethod
    def fingerprints(self, rows: Ints, progress: Progress) -> Pixels | None:
        """Return `[rows, bytes]`, or None if the silhouettes already identify this input."""

    def sample(self, row: int) -> PackedInput:
        """Return one walk, for a preview."""
        return self.packed([row])[0]


class BlockStore(InputStore):
    """An input that is stored in checked blocks, one for each walk."""

    def __init__(
        self,
        modality: Modality,
        dataset_name: str,
        blocks: Blocks,
        constants: Mapping[str, Any] | None = None,
    ) -> None:
        self.blocks, self.constants = blocks, constants or {}
        self._modality, self._dataset_name = modality, dataset_name
        # The same numbers are other data under other constants, such as other joint names.
        values = list(self.constants.values())
        self._digest_suffix = fingerprint(values) if values else ""
        self._offset = as_rows([exact_fingerprint(values) if values else bytes(SIZE)])

    def numbering(self, row: SupportsIndex) -> Numbering | None:
        return self.blocks.numbering(row)

    def digests(self, rows: Iterable[SupportsIndex]) -> list[str]:
        return [self.blocks.digests[row] + self._digest_suffix for row in rows]

    def packed(self, rows: Iterable[SupportsIndex]) -> list[PackedInput]:
        return [self._modality.load(self, int(row)) for row in rows]

    def fingerprints(self, rows: Ints, progress: Progress) -> Pixels:
        return self._all_fingerprints(progress)[rows] + self._offset

    def _all_fingerprints(self, progress: Progress) -> Pixels:
        """Compute them on first use, and save them beside the blocks."""
        name, blocks, modality = self._dataset_name, self.blocks, self._modality
        path = blocks.path.with_name(f"fingerprints-{modality.version}")
        with suppress(OSError):
            saved = path.read_bytes()
            if saved[:8] == xxhash.xxh3_64_digest(saved[8:]):
                return as_rows([saved[8:]])
        found = [bytes(SIZE)] * len(blocks.frames)
        for row, frames in enumerate(blocks.frames):
            if frames:
                found[row] = modality.fingerprint(modality.load(self, row), frames)
            progress(f"Fingerprinting {name}", row + 1, len(found))
        data = b"".join(found)
        # If they can't be saved, as in a read-only store, they are computed again next time.
        with suppress(GaitbenchError, OSError), store_folder.draft() as draft:
            (draft / path.name).write_bytes(xxhash.xxh3_64_digest(data) + data)
            store_folder.install(name, draft / path.name, path)
            blocks.save_checksums(name)
        return as_rows(found)
