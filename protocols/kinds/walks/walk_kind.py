"""Kinds that need only single walks. They have two steps, `plan` and the pure `score`."""

from abc import abstractmethod
from collections.abc import Sequence

import pandas as pd

from ....harness.execution.messages import Outputs, Request, Training
from ....harness.execution.model_runner import ModelRunner
from ....harness.metrics.scorecard import Scorecard
from ...dataset_view import DatasetView
from ...split import Split
from ..kind import Kind


class WalkKind(Kind):
    @property
    def reads_frames(self) -> bool:
        """Whether it asks for more than one output for each stored walk."""
        return False

    @abstractmethod
    def plan(
        self, dataset: str, walks: pd.DataFrame, split: Split, role: str, training: Training | None
    ) -> list[Request]:
        """List what the submission is asked for. `training` is None for one that has no `fit`."""

    @abstractmethod
    def score(
        self, walks: pd.DataFrame, split: Split, role: str, outputs: Sequence[Outputs]
    ) -> Scorecard:
        """Score the outputs of `plan`'s requests."""

    def requests(
        self, data: DatasetView, split: Split, model: ModelRunner
    ) -> tuple[str, list[Request]]:
        """Return the class that takes part, and what it is asked for."""
        (role,) = self.roles_used(model.roles)
        training = model.trainings.get(role)
        assert training is None or isinstance(training, Training)
        return role, self.plan(data.name, data.table("walk"), split, role, training)

    def evaluate(self, data: DatasetView, split: Split, model: ModelRunner) -> Scorecard:
        (role, requests), walks = self.requests(data, split, model), data.table("walk")
        card = self.score(walks, split, role, [model.outputs(request) for request in requests])
        if skipped := [stage for stage in ("segmenter", "tracker") if stage in model.roles]:
            card.notes.append(
                f"{model.roles[role].name} skipped its {' and '.join(skipped)}: "
                "it was given the data's own silhouettes."
            )
        return card
