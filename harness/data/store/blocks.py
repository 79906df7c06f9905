"""One file with a block of bytes for each row of a walk table, and its index beside it."""

import mmap
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import SupportsIndex

import numpy as np
import pandas as pd
import xxhash

from ...errors import GaitbenchError
from ...progress import Progress
from ..frame_numbers import Numbering, decode_numbering, numbered
from ..packed_walk import PackedWalk
from . import store_folder
from .block import Block
from .damage import check_rows, damaged_walk
from .tables import read_table, write_table

INDEX, BLOCKS = "index.parquet", "blocks"
_CHECKSUMS = "checksums.parquet"  # Beside an index of the first release, which has none.
FRAMES = "frames.lz4"  # The blocks of aligned frames, in a folder that is named for their height.


class Blocks:
    """One input of a data set, by row. Each block is checked whenever it is read.

    It maps the file into memory, so deleting the file doesn't disturb it.
    """

    def __init__(self, path: Path) -> None:
        self.path, index = path, read_table(path.with_name(INDEX))
        self.frames: list[int] = index["frames"].tolist()
        self.digests: list[str] = index["digest"].tolist()
        self._height = int(path.parent.name) if path.name == FRAMES else 0
        # An old index has no checksums. Each is computed once its block has matched its digest.
        if "checksum" not in index:
            with suppress(OSError, ValueError):
                index["checksum"] = read_table(path.with_name(_CHECKSUMS))["checksum"]
        self._has_checksums = "checksum" in index
        self._checksums = dict(enumerate(index["checksum"].tolist())) if "checksum" in index else {}
        self._spans = index[["start", "end"]].to_numpy()
        self._numberings = index["numbering"].tolist() if "numbering" in index else None
        with path.open("rb") as file:
            self._data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if len(self._data) != self._spans[-1, 1]:
            raise ValueError(f"{path} is not as long as its index says.")

    def data(self, row: SupportsIndex) -> bytes:
        """Return a row's block, or raise if it is damaged."""
        row = row.__index__()
        start, end = self._spans[row]
        data = self._data[start:end]
        checksum = _checksum(data)
        if row not in self._checksums and self._fits_digest(row, data):
            self._checksums[row] = checksum
        if self._checksums.get(row) != checksum:
            raise damaged_walk(self.path, row)
        return data

    def silhouettes(self, row: SupportsIndex) -> PackedWalk:
        """Return a row of a file of aligned frames."""
        return PackedWalk(self.frames[row], self._height, self.digests[row], self.data(row))

    def check(self) -> None:
        """Read every block, and raise if any is damaged."""
        check_rows(range(len(self.frames)), self.data)

    def save_checksums(self, name: str) -> None:
        """Keep the checksums that the data set `name` lacked, so that later reads are fast."""
        if self._has_checksums:
            return
        checksums = [_checksum(self.data(row)) for row in range(len(self.frames))]
        with store_folder.draft() as draft:
            write_table(pd.DataFrame({"checksum": checksums}), draft / _CHECKSUMS)
            store_folder.install(name, draft / _CHECKSUMS, self.path.with_name(_CHECKSUMS))

    def _fits_digest(self, row: int, data: bytes) -> bool:
        if self.path.name == FRAMES:
            return PackedWalk(self.frames[row], self._height, self.digests[row], data).is_intact()
        return not self.frames[row] or xxhash.xxh3_128_hexdigest(data) == self.digests[row]

    def numbering(self, row: SupportsIndex) -> Numbering | None:
        """Return the numbers of a row's frames, or None if the walk lacks this input."""
        if not self.frames[row]:
            return None
        if self._numberings is None:
            return numbered(np.ones(self.frames[row], bool))
        return decode_numbering(self._numberings[row])


@contextmanager
def block_writer(path: Path) -> Iterator[Callable[[Block], None]]:
    """Make the file's folder, and yield the function that adds the next row's block."""
    index: list[tuple[object, ...]] = []
    path.parent.mkdir(parents=True)
    with path.open("wb") as file:

        def add(block: Block) -> None:
            start = file.tell()
            end = start + file.write(block.data)
            hashes = block.digest, block.source_hash, _checksum(block.data)
            index.append((block.frames, *hashes, block.numbering, start, end))

        yield add
        file.flush()
        os.fsync(file.fileno())
    columns = ["frames", "digest", "fingerprint", "checksum", "numbering", "start", "end"]
    write_table(pd.DataFrame(index, columns=columns), path.with_name(INDEX))


def derived_blocks(
    name: str, folder: Path, write: Callable[[Path], None], progress: Progress
) -> Blocks:
    """Open an input of the data set `name` that `write` packs into a new folder on first use."""
    if not folder.exists():
        with store_folder.write_lock(name, progress), store_folder.draft() as draft:
            # Ask again: another process may have done the work while this one waited.
            if not folder.exists():
                write(draft / folder.name)
                store_folder.install(name, draft / folder.name, folder)
    try:
        return Blocks(folder / BLOCKS)
    except (OSError, ValueError, KeyError):
        raise GaitbenchError(
            f"{folder} is damaged. Delete it, and it will be packed again from the source."
        ) from None


def source_hashes(folder: Path) -> list[str]:
    """Return a hash of each walk's frames as they were read from its source."""
    return read_table(folder / INDEX, ["fingerprint"])["fingerprint"].tolist()


def _checksum(data: bytes) -> int:
    return xxhash.xxh3_64_intdigest(data) >> 1  # It fits a signed column.
