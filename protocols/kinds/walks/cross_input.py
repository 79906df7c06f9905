"""Identification across two inputs, such as a camera's gallery and a LiDAR's probes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, SupportsIndex

import numpy as np
import pandas as pd
from pydantic import model_validator

from ....harness.data.modalities.registry import sent_inputs
from ....harness.data.packed_walk import PackedWalk
from ....harness.execution.messages import (
    AnyTraining,
    Outputs,
    Request,
    Training,
    Walks,
    read_together,
)
from ....harness.execution.model_runner import ModelRunner
from ....harness.metrics.scorecard import Scorecard
from ...dataset_view import DatasetView
from ...split import InapplicableError, Split
from .identification import Identification


@dataclass(frozen=True, eq=False)
class _OneInputEach:
    """Each walk of a data set once for each of `sides`: row `r` of side `s` is `r * sides + s`."""

    name: str
    sides: Sequence[Walks]

    @cached_property
    def walks(self) -> pd.DataFrame:
        tables = (side.walks.reset_index(drop=True) for side in self.sides)
        return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)

    def digests(self, rows: Iterable[SupportsIndex]) -> list[str]:
        return [side.digests([row])[0] for side, row in self._places(rows)]

    def packed(self, rows: Iterable[SupportsIndex]) -> list[PackedWalk]:
        return [side.packed([row])[0] for side, row in self._places(rows)]

    def _places(self, rows: Iterable[SupportsIndex]) -> list[tuple[Walks, int]]:
        places = (divmod(int(row), len(self.sides)) for row in rows)
        return [(self.sides[side], row) for row, side in places]


class CrossInput(Identification):
    """Has the keys of `Identification`. A model gets each walk with only one of two inputs.

    `fit` gets each training walk twice in a row: with the gallery's input, then with the probes'.
    So the two inputs need not be in step.

    Attributes:
        gallery_input: The input that people are enrolled with.
        probe_input: The input that they are searched for with.
    """

    gallery_input: str
    probe_input: str

    @model_validator(mode="after")
    def _check_two_inputs(self) -> Self:
        if self.gallery_input == self.probe_input:
            raise ValueError('give two different inputs, or write kind = "identification"')
        return self

    @property
    def reads_frames(self) -> bool:
        return True

    def check_inputs(self, data: DatasetView, split: Split, inputs: tuple[str, ...]) -> None:
        gallery, probe = self.gallery_input, self.probe_input
        if set(inputs) != {gallery, probe}:
            raise InapplicableError(
                f"it enrols with {gallery} and probes with {probe}, so the model needs "
                f'`inputs = ["{gallery}", "{probe}"]`'
            )
        for name, rows in ((gallery, split.gallery), (probe, split.probes)):
            data.check_inputs((name,), Split(np.union1d(split.train, rows), []))
        if shared := set(sent_inputs([gallery])) & set(sent_inputs([probe])):
            raise InapplicableError(
                f"{gallery} and {probe} both come with the {min(shared)}, so the model would get "
                "those on both sides"
            )

    def training(
        self, data: DatasetView, split: Split, role: str, height: int
    ) -> AnyTraining | None:
        training = super().training(data, split, role, height)
        if not isinstance(training, Training):
            return training
        sides = [data.walks_with(height, (name,)) for name in self._inputs]
        return replace(
            training,
            dataset=_OneInputEach(data.name, sides),
            rows=np.column_stack([2 * training.rows, 2 * training.rows + 1]).ravel(),
            targets=training.targets.repeat(2),
        )

    def requests(
        self, data: DatasetView, split: Split, model: ModelRunner
    ) -> tuple[str, list[Request]]:
        role, (request,) = super().requests(data, split, model)
        height, requests = model.roles[role].size[0], []
        for name, rows in zip(self._inputs, (split.gallery, split.probes), strict=True):
            # With a name of its own, each side gets a preflight of its own.
            walks = _OneInputEach(f"the {name} of {data.name}", [data.walks_with(height, (name,))])
            requests.append(replace(request, dataset=walks, rows=rows))
        return role, requests

    def score(self, walks: pd.DataFrame, split: Split, outputs: Sequence[Outputs]) -> Scorecard:
        # A walk that is on both sides has two embeddings, so each side gets rows of its own.
        rows, apart = split.sides_apart()
        joined = replace(outputs[0], stored=read_together(outputs), positions=np.arange(len(rows)))
        return super().score(walks.iloc[rows], apart, [joined])

    @property
    def _inputs(self) -> tuple[str, str]:
        return self.gallery_input, self.probe_input
