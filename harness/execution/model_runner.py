"""The object through which a protocol runs a submission."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from ..errors import GaitbenchError
from ..metrics.scorecard import Scorecard
from ..plugin.traits import Traits
from .engine import Answer, Engine, Trainings
from .messages import DETECTION_FIELDS, ClipRequest, Outputs, Request, Training, parse_detections

MAX_SENT_BYTES = 2**28
"""Larger outputs are scored on the driver, one protocol at a time, to bound the memory."""


class ModelRunner:
    """Runs a submission with one seed and one set of training data.

    Attributes:
        trainings: The training data of each role that has a `fit`.
        roles: The traits of each class in the submission.
        answers: The first answer of each role, from which its costs are read.
        needs_trials: Whether a scorecard must keep its trials, for plug-in metrics.
    """

    def __init__(
        self, engine: Engine, trainings: Trainings, seed: int, label: str, *, rerank: bool = False
    ) -> None:
        self._rerank = rerank
        self._engine, self._seed, self._label = engine, seed, label
        self.trainings, self.needs_trials = trainings, True
        self.roles: dict[str, Traits] = engine.description.roles
        self.answers: dict[str, Answer] = {}

    def fitted(self, role: str, training: Training) -> "ModelRunner":
        """Return a runner that fits one role on other data. It adds to the same `answers`."""
        other = copy.copy(self)
        other.trainings = {**self.trainings, role: training}
        return other

    def outputs(self, request: Request | ClipRequest, what: str = "") -> Outputs:
        """Return embeddings, class scores, or a tracker's descriptions of crops."""
        answer = self._ask(request, what)
        positions = answer.cache.positions(answer.inputs.keys)
        traits = self.roles[request.role]
        outputs = Outputs(answer.cache.values(), positions, traits.metric)
        if request.role == "tracker":
            return replace(outputs, similarity=answer.compare)
        if self._rerank and request.role == "recognizer":
            if traits.measures:
                raise GaitbenchError(f"{traits.name} gives its own distances. Leave --rerank out.")
            return outputs.reranked()
        return replace(outputs, distances=answer.compare) if traits.measures else outputs

    @property
    def own_distances(self) -> bool:
        """Whether a recognizer has been scored by other distances than its plain `metric`."""
        return "recognizer" in self.answers and (self._rerank or self.roles["recognizer"].measures)

    def score(
        self, score: Callable[[Sequence[Outputs]], Scorecard], outputs: Sequence[Outputs]
    ) -> Scorecard:
        """Score outputs with a function of gaitbench's own, beside a worker if that is quicker."""
        size = sum(len(one.positions) * one.stored[:1].nbytes for one in outputs)
        if self.needs_trials or self.own_distances or size > MAX_SENT_BYTES:
            return score(outputs)
        return self._engine.pool.score(partial(_score_without_trials, score, outputs))

    def detections(
        self, request: ClipRequest, items: Sequence[int], what: str = ""
    ) -> pd.DataFrame:
        """Return what was found in each clip, as annotations of these items."""
        from ..scenes import annotations

        answer = self._ask(request, what)
        contents = zip(items, answer.cache.outputs(answer.inputs.keys), strict=True)
        rows: list[list[Any]] = [
            [item, *row] for item, content in contents for row in parse_detections(content)
        ]
        for row in rows:
            row[-1] = row[-1] and row[-1].encode()
        table = annotations.table(pd.DataFrame(rows, columns=["item", *DETECTION_FIELDS]))
        names = {label: annotations.as_label(label) for label in table["label"].unique()}
        return table.assign(label=table["label"].map(names).astype("str"))

    def cached(self, request: Request) -> tuple[int, int]:
        """Return how many of a request's walks the cache has, and how many there are."""
        return self._engine.cached_outputs(request, self._trainings(request), self._seed)

    def _ask(self, request: Request | ClipRequest, what: str) -> Answer:
        if isinstance(request, Request):
            what = what or str(request.transform or "")
            if not what and request.role in self.answers:
                what = f"{len(request.rows):,} more walks"
        label = f"{self._label}, {what}" if what else self._label
        answer = self._engine.answer(request, self._trainings(request), self._seed, label)
        self.answers.setdefault(request.role, answer)
        return answer

    def _trainings(self, request: Request | ClipRequest) -> Trainings:
        if not (isinstance(request, Request) and request.training) or request.training.borrowed:
            return self.trainings
        # The classes that it uses must not have seen more than it has.
        own = [r for r, t in self.trainings.items() if isinstance(t, Training) and not t.borrowed]
        return {**self.trainings, **dict.fromkeys(own, request.training)}


def _score_without_trials(
    score: Callable[[Sequence[Outputs]], Scorecard], outputs: Sequence[Outputs]
) -> Scorecard:
    card = score(outputs)
    card.trials = {}
    return card
