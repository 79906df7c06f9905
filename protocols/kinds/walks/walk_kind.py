"""The base class of the kinds that score single walks."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from ....harness.arrays import Floats, Ints
from ....harness.errors import GaitbenchError
from ....harness.execution.messages import Outputs, Request, Training
from ....harness.execution.model_runner import ModelRunner
from ....harness.metrics.scorecard import Scorecard, metric_name
from ...dataset_view import DatasetView
from ...split import Split
from ..kind import MEAN, Kind


class WalkKind(Kind):
    """A kind of protocol that builds its own `Scorecard` from a model's outputs for single walks.

    `ProbeKind` is simpler, and is enough if each probe earns a credit between 0 and 1.

    A subclass writes `score`, and may replace these:

    - `plan`, which says what the model is asked. By default it asks once, for `split.test`.
    - `roles`, the classes of a submission that it can score: `("recognizer",)` by default, or
      `("classifier",)`.
    - `columns`, which names the columns that `score` reads, other than `subject`, `condition`,
      `run` and `view`.
    - `check`, which raises `InapplicableError` before any work if the data can't be scored.

    Its pydantic fields are its keys in a protocol file, beside `train`, `test`, `probe`, `probes`
    and the others that every kind has. A field `gallery: Selection` gives the split a gallery.
    gaitbench makes the split, checks it for leaks, trains the model, caches its outputs and stores
    the result. Since `plan` and `score` read no frames, they also serve `gaitbench score` and
    validation inside `fit`.

    Example:
        ```python
        class Mine(WalkKind):
            def score(self, walks, split, outputs):
                probes, embeddings = walks.iloc[split.test], outputs[0].read()
                credit = my_credit(probes, embeddings)  # from 0 to 1, for each probe
                subjects, names = pd.factorize(probes["subject"], sort=True)
                card = Scorecard(list(names), headline=["mine"])
                card.add_rate("mine", credit, np.ones(len(credit)), subjects)
                card.outcomes = {
                    "probe": (probes["subject"] + "/" + probes["run"]).to_numpy(str),
                    "set": np.full(len(credit), ""),
                    "credit": credit,
                }
                return card
        ```
    """

    @property
    def reads_frames(self) -> bool:
        """Whether `plan` asks for single or altered frames or inputs, which embeddings lack."""
        return False

    def check_inputs(self, data: DatasetView, split: Split, inputs: tuple[str, ...]) -> None:
        data.check_inputs(inputs, split, by_frame=self.reads_frames)

    def plan(
        self, dataset: str, walks: pd.DataFrame, split: Split, role: str, training: Training | None
    ) -> list[Request]:
        """List what the submission is asked for.

        Args:
            dataset: The data set's name, to pass on to each `Request`.
            walks: A row of labels for each walk.
            split: Positions in `walks`.
            role: The one of `roles` that is scored, to pass on.
            training: What the model is fitted on, or None if it has no `fit`, to pass on.

        Returns:
            The requests, whose answers `score` gets in the same order.
        """
        return [Request(role, training, dataset, split.test)]

    @abstractmethod
    def score(self, walks: pd.DataFrame, split: Split, outputs: Sequence[Outputs]) -> Scorecard:
        """Score the model's answers.

        Args:
            walks: A row of labels for each walk.
            split: Positions in `walks`.
            outputs: One for each of `plan`'s requests, in the order of that request's rows.

        Returns:
            A scorecard with a `headline`, and with `outcomes` for each probe.
        """

    def requests(
        self, data: DatasetView, split: Split, model: ModelRunner
    ) -> tuple[str, list[Request]]:
        """Return the class that takes part, and what it is asked for."""
        (role,) = self.roles_used(model.roles)
        training = model.trainings.get(role)
        assert training is None or isinstance(training, Training)
        return role, self.plan(data.name, data.table("walk"), split, role, training)

    def evaluate(self, data: DatasetView, split: Split, model: ModelRunner) -> Scorecard:
        role, requests = self.requests(data, split, model)
        outputs = [model.outputs(request) for request in requests]
        score = partial(self.checked_score, data.table("walk"), split)
        # A node has the driver's gaitbench, but may have another version of a plug-in.
        is_built_in = type(self).__module__.startswith("gaitbench.")
        card = model.score(score, outputs) if is_built_in else score(outputs)
        if skipped := [stage for stage in ("segmenter", "tracker") if stage in model.roles]:
            card.notes.append(
                f"{model.roles[role].name} skipped its {' and '.join(skipped)}: "
                "it was given the data's own silhouettes."
            )
        return card

    def checked_score(
        self, walks: pd.DataFrame, split: Split, outputs: Sequence[Outputs]
    ) -> Scorecard:
        """Call `score`, and refuse a scorecard that a board could not rank or show."""
        card = self.score(walks, split, outputs)
        if fault := _fault_in(card):
            raise GaitbenchError(
                f"{type(self).__name__}.score(), of the kind {self.kind}, {fault}. "
                "docs/extending/kind.md says what it must return."
            )
        return card

    def add_set_rates(
        self,
        card: Scorecard,
        metric: str,
        credit: Floats,
        subjects: Ints,
        sets: Mapping[str, Ints],
        chance: Floats | None = None,
    ) -> list[str]:
        """Add each probe set's mean credit, and the mean of the sets if all of them have probes.

        `sets` holds positions in `credit` and `subjects`. `chance` is each probe's mean credit for
        a random guess. Return the names of the new metrics, starting with the one to rank by.
        """
        weights = {name: np.full(len(members), 1 / len(members)) for name, members in sets.items()}
        if len(sets) == len(self.probes) > 1 and not self.primary:
            weights = {MEAN: np.concatenate(list(weights.values())), **weights}
            sets = {MEAN: np.concatenate(list(sets.values())), **sets}
        for name, members in sets.items():
            card.add_rate(
                metric_name(metric, name), credit[members], weights[name], subjects[members]
            )
            if chance is not None:
                card.add_chance(metric_name(metric, name), chance[members], weights[name])
        return [metric_name(metric, name) for name in sorted(sets, key=lambda n: n != self.primary)]


def _fault_in(card: object) -> str | None:
    if not isinstance(card, Scorecard):
        return f"returned a {type(card).__name__}, not a Scorecard"
    if not card.headline:
        return "returned a scorecard with no `headline`"
    for name in [*card.headline, *card.metrics]:
        if name not in card.metrics or name not in card.scales:
            return f"did not add {name} with the scorecard's `add_rate` or `add`"
        if not math.isfinite(card.metrics[name].value):
            return f"gave {card.metrics[name].value} for {name}"
    shapes = {np.shape(card.outcomes.get(name, ())) for name in ("probe", "set", "credit")}
    if len(shapes) > 1 or shapes == {(0,)}:
        return "did not give the `outcomes` probe, set and credit, with one entry for each probe"
    return None
