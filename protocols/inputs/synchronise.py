"""Keeping a walk's inputs in step, so that frame `k` of each shows the same moment."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, SupportsIndex

import numpy as np
import pandas as pd

from ...harness.arrays import Ints
from ...harness.data.frame_numbers import Numbering, in_step, shared_numbering
from ...harness.data.modalities.modality import InputStore
from ...harness.data.modalities.registry import get_modality
from ...harness.data.packed_walk import FrameNumbers, PackedInput, PackedWalk, SomeFrames, pack
from ...harness.data.store.dataset import Dataset
from ...harness.data.store.info import SILHOUETTES
from ...harness.data.walk_names import walk_names
from ...harness.hashing import fingerprint
from ..split import InapplicableError


class _Step(NamedTuple):
    """The frames of one walk that a model gets.

    Attributes:
        frames: How many there are.
        times: The time of each, from 0, or None if no frame is skipped.
        places: For each input that has more frames, the places of those that the model gets.
    """

    frames: int
    times: tuple[int, ...] | None
    places: dict[str, tuple[int, ...]]

    def digest(self, digests: Sequence[str]) -> str:
        return fingerprint(*digests, self) if self.times or self.places else fingerprint(*digests)


@dataclass(frozen=True, eq=False)
class SynchronisedWalks:
    """A data set's walks with the inputs that one model reads, cut to the frames that all have.

    Attributes:
        dataset: The data set as it was added.
        silhouettes: The data set at the model's height, or None if the model reads no silhouettes.
        inputs: The model's other inputs, by name.
    """

    dataset: Dataset
    silhouettes: Dataset | None
    inputs: Mapping[str, InputStore]

    @property
    def name(self) -> str:
        return self.dataset.name

    @cached_property
    def walks(self) -> pd.DataFrame:
        frames = [step.frames if isinstance(step, _Step) else 0 for step in self._steps]
        return self.dataset.walks.assign(frames=frames)

    def check(self, rows: Iterable[SupportsIndex]) -> None:
        """Raise InapplicableError unless all these walks can be given. None is ever left out."""
        problems = [(row, problem) for row in rows if isinstance(problem := self._steps[row], str)]
        if problems:
            first = problems[0][1]
            self._refuse(first, [row for row, problem in problems if problem == first])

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
            main = get_modality(self.dataset.info.main_input).plural
            scored = f"it scores the {main}' frames one by one"
            self._refuse(f"{scored}, and the {self._plural()} are of others in", others)

    def numbering(self, row: SupportsIndex) -> Numbering | None:
        """Return the numbers of the frames that a walk's inputs share, or None if it has none."""
        if isinstance(self._steps[row], str):
            return None
        return shared_numbering(list(filter(None, self._numberings(int(row)).values())))

    def digests(self, rows: Iterable[SupportsIndex]) -> list[str]:
        rows = list(rows)
        stores: list[Dataset | InputStore] = [self.silhouettes] if self.silhouettes else []
        stores += self.inputs.values()
        steps = self._steps_of(rows)
        columns = zip(*(store.digests(rows) for store in stores), strict=True)
        return [step.digest(digests) for step, digests in zip(steps, columns, strict=True)]

    def packed(self, rows: Iterable[SupportsIndex]) -> list[PackedWalk]:
        rows = list(rows)
        steps, digests = self._steps_of(rows), self.digests(rows)
        columns = {name: each.packed(rows) for name, each in self.inputs.items()}
        walks = []
        for at, (row, step) in enumerate(zip(rows, steps, strict=True)):
            inputs: dict[str, PackedInput] = {
                name: SomeFrames(held[at], step.places[name]) if name in step.places else held[at]
                for name, held in columns.items()
            }
            inputs["frame_numbers"] = FrameNumbers(step.times)
            walks.append(replace(self._aligned(row, step), digest=digests[at], inputs=inputs))
        return walks

    def _aligned(self, row: SupportsIndex, step: _Step) -> PackedWalk:
        if self.silhouettes is None:
            return PackedWalk(step.frames, 0, "", b"")
        (walk,) = self.silhouettes.packed([row])
        places = step.places.get(SILHOUETTES)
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
        for name, numbering in self._numberings(row).items():
            if numbering is None:
                return f"the model reads {name}, which is missing from"
            held[name] = numbering
        step = in_step(list(held.values()))
        if step is None:
            return f"the model reads {' and '.join(held)}, and they can't be put in step in"
        # From 0, since the time in a long recording would tell who was there.
        times: Ints = step[0] - step[0][0]
        places = {
            name: tuple(places.tolist())
            for (name, numbering), places in zip(held.items(), step[1], strict=True)
            if len(places) < np.count_nonzero(numbering.kept)
        }
        return _Step(len(times), tuple(times.tolist()) if times[-1] >= len(times) else None, places)

    def _numberings(self, row: int) -> dict[str, Numbering | None]:
        numberings = {name: each.numbering(row) for name, each in self.inputs.items()}
        if self.silhouettes is None:
            return numberings
        # Alignment keeps the same frames at any height, except for a rare very thin one.
        usual, own = self._stored(row), self.silhouettes.numbering(row)
        alike = own is None or own.kept.sum() == usual.kept.sum()
        return {SILHOUETTES: usual if alike else own, **numberings}

    def _stored(self, row: int) -> Numbering:
        numbering = self.dataset.numbering(row)
        assert numbering
        return numbering

    def _plural(self) -> str:
        apart = (each for each in map(get_modality, self.inputs) if not each.needs_silhouettes)
        return " or ".join(each.plural for each in apart)

    def _refuse(self, problem: str, rows: Sequence[SupportsIndex]) -> None:
        names = walk_names(self.dataset.walks.iloc[[int(row) for row in rows[:3]]])
        raise InapplicableError(
            f"{problem} {len(rows):,} of its walks, such as {', '.join(names)}. A board holds the "
            f"same walks for every model: see `gaitbench data show {self.name}`, and complete "
            "them, or add the walks that are whole as a data set of their own"
        )
