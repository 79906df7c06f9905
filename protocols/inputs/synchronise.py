"""Walks with more than silhouettes: several inputs, cut to the frames that they all have."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol, SupportsIndex

import numpy as np
import pandas as pd

from ...harness.arrays import Ints
from ...harness.data.frame_numbers import Numbering, in_step
from ...harness.data.packed_walk import FrameNumbers, PackedInput, PackedWalk, SomeFrames, pack
from ...harness.data.store.dataset import Dataset
from ...harness.data.walk_names import walk_names
from ...harness.hashing import fingerprint
from ..split import InapplicableError


class InputStore(Protocol):
    """One kind of input, by row of a data set's walk table."""

    def digests(self, rows: Iterable[SupportsIndex]) -> list[str]: ...

    def packed(self, rows: Iterable[SupportsIndex]) -> Sequence[PackedInput]: ...


class Input(NamedTuple):
    store: InputStore
    numbering: Callable[[int], Numbering | None]
    """None for a row that lacks the input."""


class _Step(NamedTuple):
    """The frames of one walk that a model gets."""

    frames: int
    times: tuple[int, ...] | None  # None if no frame is skipped
    places: dict[str, tuple[int, ...]]  # in each input that has others too

    def digest(self, digests: Sequence[str]) -> str:
        return fingerprint(*digests, *[self] * bool(self.times or self.places))


@dataclass(frozen=True, eq=False)
class SynchronisedWalks:
    """`dataset` is the data set as it was added, and `silhouettes` that at the model's height."""

    dataset: Dataset
    silhouettes: Dataset | None
    inputs: Mapping[str, Input]

    @property
    def name(self) -> str:
        return self.dataset.name

    @cached_property
    def walks(self) -> pd.DataFrame:
        frames = [step.frames if isinstance(step, _Step) else 0 for step in self._steps]
        return self.dataset.walks.assign(frames=frames)

    def check(self, rows: Iterable[SupportsIndex]) -> None:
        """Raise InapplicableError unless all these walks can be given. None is ever left out."""
        faults = [(row, fault) for row in rows if isinstance(fault := self._steps[row], str)]
        if faults:
            first = faults[0][1]
            self._refuse(first, [row for row, fault in faults if fault == first])

    def check_frames(self, rows: Iterable[SupportsIndex]) -> None:
        """Raise InapplicableError unless these walks have just the frames that the table counts."""
        others = []
        for row in map(int, rows):
            ours = [self._stored(row), *filter(None, self._numberings(row).values())]
            step = in_step(ours)
            counts = {self.dataset.walks["frames"].iat[row], self.walks["frames"].iat[row]}
            if not step or counts != {len(step[0])}:
                others.append(row)
        if others:
            fault = "it scores the silhouettes' frames one by one, and the poses are of others in"
            self._refuse(fault, others)

    def digests(self, rows: Iterable[SupportsIndex]) -> list[str]:
        rows = list(rows)
        stores: list[Dataset | InputStore] = [self.silhouettes] if self.silhouettes else []
        stores += [each.store for each in self.inputs.values()]
        steps = self._steps_of(rows)
        columns = zip(*(store.digests(rows) for store in stores), strict=True)
        return [step.digest(digests) for step, digests in zip(steps, columns, strict=True)]

    def packed(self, rows: Iterable[SupportsIndex]) -> list[PackedWalk]:
        rows = list(rows)
        steps, digests = self._steps_of(rows), self.digests(rows)
        columns = {kind: each.store.packed(rows) for kind, each in self.inputs.items()}
        walks = []
        for at, (row, step) in enumerate(zip(rows, steps, strict=True)):
            inputs: dict[str, PackedInput] = {
                kind: SomeFrames(held[at], step.places[kind]) if kind in step.places else held[at]
                for kind, held in columns.items()
            }
            inputs["frame_numbers"] = FrameNumbers(step.times)
            walks.append(replace(self._aligned(row, step), digest=digests[at], inputs=inputs))
        return walks

    def _aligned(self, row: SupportsIndex, step: _Step) -> PackedWalk:
        if self.silhouettes is None:
            return PackedWalk(step.frames, 0, "", b"")
        (walk,) = self.silhouettes.packed([row])
        places = step.places.get("silhouettes")
        return pack(walk.unpack(walk.height)[list(places)]) if places else walk

    def _steps_of(self, rows: Sequence[SupportsIndex]) -> list[_Step]:
        self.check(rows)
        return [step for row in rows if isinstance(step := self._steps[row], _Step)]

    @cached_property
    def _steps(self) -> list[_Step | str]:
        """Each row's frames, or why it has none."""
        return [self._step(row) for row in range(len(self.dataset.walks))]

    def _step(self, row: int) -> _Step | str:
        held: dict[str, Numbering] = {}
        for kind, numbering in self._numberings(row).items():
            if numbering is None:
                return f"the model reads {kind}, which is missing from"
            held[kind] = numbering
        step = in_step(list(held.values()))
        if step is None:
            return "the model reads poses with other inputs, and they can't be put in step in"
        # From 0, since the time in a long recording would tell who was there.
        times: Ints = step[0] - step[0][0]
        places = {
            kind: tuple(places.tolist())
            for (kind, numbering), places in zip(held.items(), step[1], strict=True)
            if len(places) < np.count_nonzero(numbering.kept)
        }
        return _Step(len(times), tuple(times.tolist()) if times[-1] >= len(times) else None, places)

    def _numberings(self, row: int) -> dict[str, Numbering | None]:
        numberings = {kind: each.numbering(row) for kind, each in self.inputs.items()}
        if self.silhouettes is None:
            return numberings
        # Alignment keeps the same frames at any height, but for a sliver now and then.
        usual, own = self._stored(row), self.silhouettes.numbering(row)
        alike = own is None or own.kept.sum() == usual.kept.sum()
        return {"silhouettes": usual if alike else own, **numberings}

    def _stored(self, row: int) -> Numbering:
        numbering = self.dataset.numbering(row)
        assert numbering
        return numbering

    def _refuse(self, fault: str, rows: Sequence[SupportsIndex]) -> None:
        names = walk_names(self.dataset.walks.iloc[[int(row) for row in rows[:3]]])
        raise InapplicableError(
            f"{fault} {len(rows):,} of its walks, such as {', '.join(names)}. A board holds the "
            f"same walks for every model: see `gaitbench data show {self.name}`, and complete "
            "them, or add the walks that are whole as a data set of their own"
        )
