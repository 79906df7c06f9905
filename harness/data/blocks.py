"""One file with a block of bytes for each row of a walk table, and its index beside it."""

import mmap
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import SupportsIndex

import numpy as np
import pandas as pd

from ..errors import GaitbenchError
from . import shelf
from .block import Block
from .numbering import Numbering, decoded, numbered
from .progress import Progress

INDEX, BLOCKS = "index.parquet", "blocks"


class Blocks:
    """It maps the file into memory, so deleting the file doesn't disturb it."""

    def __init__(self, path: Path) -> None:
        index = pd.read_parquet(path.with_name(INDEX))
        self.frames: list[int] = index["frames"].tolist()
        self.digests: list[str] = index["digest"].tolist()
        self._spans = index[["start", "end"]].to_numpy()
        self._numberings = index["numbering"].tolist() if "numbering" in index else None
        with path.open("rb") as file:
            self._data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if len(self._data) != self._spans[-1, 1]:
            raise ValueError(f"{path} is not as long as its index says.")

    def data(self, row: SupportsIndex) -> bytes:
        start, end = self._spans[row.__index__()]
        return self._data[start:end]

    def numbering(self, row: SupportsIndex) -> Numbering | None:
        """Return None for a walk that lacks this input."""
        if not self.frames[row]:
            return None
        if self._numberings is None:
            return numbered(np.ones(self.frames[row], bool))
        return decoded(self._numberings[row])


@contextmanager
def block_writer(path: Path) -> Iterator[Callable[[Block], None]]:
    """Make the file's folder, and yield the function that adds the next row's block."""
    index: list[tuple[object, ...]] = []
    path.parent.mkdir(parents=True)
    with path.open("wb") as file:

        def add(block: Block) -> None:
            start = file.tell()
            end = start + file.write(block.data)
            index.append(
                (block.frames, block.digest, block.fingerprint, block.numbering, start, end)
            )

        yield add
        file.flush()
        os.fsync(file.fileno())
    columns = ["frames", "digest", "fingerprint", "numbering", "start", "end"]
    pd.DataFrame(index, columns=columns).to_parquet(path.with_name(INDEX))


def derived_blocks(
    name: str, folder: Path, write: Callable[[Path], None], progress: Progress
) -> Blocks:
    """Open an input of the data set `name` that `write` packs into a new folder on first use."""
    if not folder.exists():
        with shelf.changing(name, progress), shelf.draft() as draft:
            # Ask again: another process may have done the work while this one waited.
            if not folder.exists():
                write(draft / folder.name)
                shelf.install(name, draft / folder.name, folder)
    try:
        return Blocks(folder / BLOCKS)
    except (OSError, ValueError, KeyError):
        raise GaitbenchError(
            f"{folder} is damaged. Delete it, and it will be packed again from the source."
        ) from None


def fingerprints(folder: Path) -> list[str]:
    return pd.read_parquet(folder / INDEX, columns=["fingerprint"])["fingerprint"].tolist()
