"""A model's outputs on disk, appended as they arrive."""

import json
import os
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from ...arrays import Floats, Ints
from ..messages import OutputBatch
from .size_limit import owned

COMMIT_SECONDS = 2.0


@dataclass(frozen=True)
class OutputSpec:
    """The shape, precision and cost of a model's outputs, as the preflight measured them."""

    shape: tuple[int, ...]
    dtype: str
    noise: float
    """How far an output may move when it is computed again in the same batch."""
    tolerance: float
    """How far it may move in another batch."""
    flops: int | None
    hardware: str

    def layout(self) -> str:
        return f"{list(self.shape)} {self.dtype}"


class CacheEntry(NamedTuple):
    """Where one input's outputs are in `values`, and how long they took."""

    start: int
    length: int
    seconds: float
    run: str
    """An id that is shared by the outputs that were computed together."""


class OutputCache:
    """One fitted model's outputs, by the key of each input.

    The file `values` holds the arrays end to end, and `index` has a line for each input. A line is
    written only when its values are on disk, so a run that is killed leaves a smaller, valid cache.
    """

    def __init__(self, folder: Path, *, read_only: bool = False) -> None:
        """Open and repair the cache. The caller holds its lock, unless it is `read_only`."""
        self._folder = folder
        self._pending: list[str] = []
        self._committed = time.monotonic()
        self._end = self._indexed = 0
        self.spec: OutputSpec | None = None
        self.entries: dict[str, CacheEntry] = {}
        try:
            self._read()
            if not read_only:
                os.truncate(folder / "index", self._indexed)
        except (OSError, ValueError, TypeError, KeyError, RecursionError):
            self.entries = {}
            if not read_only:
                self.discard()

    def discard(self) -> None:
        owned(self._folder).remove()
        self.spec, self.entries, self._pending = None, {}, []
        self._end = self._indexed = 0

    def begin(self, spec: OutputSpec) -> None:
        owned(self._folder).add("index", "values")
        (self._folder / "values").touch()
        (self._folder / "index").touch()
        owned(self._folder).write("form.json", json.dumps(asdict(spec)).encode())
        self.spec = spec

    def add(self, keys: Sequence[str], batch: OutputBatch, run: str) -> None:
        assert self.spec
        with (self._folder / "values").open("r+b") as file:
            file.seek(self._end * self._record_bytes())
            file.write(np.ascontiguousarray(batch.values, self.spec.dtype).data)
        seconds, layout = batch.seconds / len(keys), self.spec.layout()
        for key, length in zip(keys, batch.counts, strict=True):
            self.entries[key] = CacheEntry(self._end, length, seconds, run)
            line = f"{key} {self._end} {length} {seconds:.3g} {run}"
            self._pending.append(f"{line} {_checksum(line, layout)}\n")
            self._end += length
        if time.monotonic() - self._committed > COMMIT_SECONDS:
            self.commit()

    def commit(self) -> None:
        if self._pending:
            with (self._folder / "values").open("r+b") as file:
                os.fsync(file.fileno())
            lines = "".join(self._pending).encode()
            with (self._folder / "index").open("r+b") as file:
                file.seek(self._indexed)  # Over whatever a full disk has cut short.
                file.write(lines)
            self._indexed += len(lines)
        self._pending, self._committed = [], time.monotonic()

    def values(self) -> Floats:
        assert self.spec
        shape = (self._end, *self.spec.shape)
        return np.memmap(self._folder / "values", self.spec.dtype, "r", shape=shape)

    def positions(self, keys: Sequence[str]) -> Ints:
        """Return where the outputs of these inputs lie in `values`, one input after another."""
        starts, lengths = np.array([self.entries[key][:2] for key in keys]).T
        positions: Ints = np.repeat(starts - np.cumsum(lengths) + lengths, lengths)
        return positions + np.arange(len(positions))

    def outputs(self, keys: Sequence[str]) -> list[Floats]:
        """Return each input's outputs."""
        values = self.values()
        return [
            values[start : start + length]
            for start, length, *_ in map(self.entries.__getitem__, keys)
        ]

    def _record_bytes(self) -> int:
        assert self.spec
        return int(np.prod(self.spec.shape)) * np.dtype(self.spec.dtype).itemsize

    def _read(self) -> None:
        fields = json.loads((self._folder / "form.json").read_text())
        self.spec = OutputSpec(**{**fields, "shape": tuple(fields["shape"])})
        index = (self._folder / "index").read_bytes()
        whole = index[: index.rfind(b"\n") + 1]
        self._indexed = len(whole)
        layout = self.spec.layout()
        if not whole:
            raise ValueError("The index is empty, so form.json can't be checked.")
        for checked in whole.decode().splitlines():
            line, _, checksum = checked.rpartition(" ")
            if checksum != _checksum(line, layout):
                raise ValueError("The index or form.json is damaged.")
            key, start, length, seconds, run = line.split()
            self.entries[key] = CacheEntry(int(start), int(length), float(seconds), run)
            self._end = max(self._end, int(start) + int(length))
        if (self._folder / "values").stat().st_size < self._end * self._record_bytes():
            raise ValueError("The values were cut short.")


def _checksum(line: str, layout: str) -> str:
    """Hash a line with the shape, since one wrong digit would give a walk another's output."""
    return xxhash.xxh32_hexdigest(f"{line} {layout}".encode())
