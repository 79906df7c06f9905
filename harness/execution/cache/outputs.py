"""Outputs on disk, appended as they arrive."""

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
    """What the preflight learned of a model's outputs."""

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
    start: int
    length: int
    seconds: float
    run: str
    """The id that the outputs which were computed together share."""


class OutputCache:
    """One fitted model's outputs, by input. The caller holds the folder's lock.

    `values` holds the arrays end to end, and `index` a line for each input. A line is written only
    when its values are safely on disk, so a run that is killed leaves a smaller, sound cache.
    """

    def __init__(self, folder: Path, *, looking: bool = False) -> None:
        """One that is only `looking` repairs nothing, and so needs no lock."""
        self._folder = folder
        self._pending: list[str] = []
        self._committed = time.monotonic()
        self._end = self._indexed = 0
        self.spec: OutputSpec | None = None
        self.entries: dict[str, CacheEntry] = {}
        try:
            self._read()
            if not looking:
                os.truncate(folder / "index", self._indexed)
        except (OSError, ValueError, TypeError, KeyError, RecursionError):
            self.entries = {}
            if not looking:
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

    def add(self, keys: Sequence[str], produced: OutputBatch, run: str) -> None:
        assert self.spec
        with (self._folder / "values").open("r+b") as file:
            file.seek(self._end * self._record_bytes())
            file.write(np.ascontiguousarray(produced.values, self.spec.dtype).data)
        seconds, layout = produced.seconds / len(keys), self.spec.layout()
        for key, length in zip(keys, produced.counts, strict=True):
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
            raise ValueError("No line vouches for the form.")
        for checked in whole.decode().splitlines():
            line, _, checksum = checked.rpartition(" ")
            if checksum != _checksum(line, layout):
                raise ValueError("The index or the form is damaged.")
            key, start, length, seconds, run = line.split()
            self.entries[key] = CacheEntry(int(start), int(length), float(seconds), run)
            self._end = max(self._end, int(start) + int(length))
        if (self._folder / "values").stat().st_size < self._end * self._record_bytes():
            raise ValueError("The values were cut short.")


def _checksum(line: str, layout: str) -> str:
    """One wrong digit in a line, or in the shape, would give a walk another's output."""
    return xxhash.xxh32_hexdigest(f"{line} {layout}".encode())
