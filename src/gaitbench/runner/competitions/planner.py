"""Planning the runs of `predict` and `validate`, which store no result."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from ...harness.execution.engine import Engine
from ...harness.execution.model_runner import ModelRunner
from ...harness.observer import Observer
from ...protocols.competition.task import PredictionTask
from ...protocols.protocol import AppliedProtocol, Protocol
from ..planning import Job, Planner
from ..request import RunReport
from ..runs.dry_run import fitting_steps


class PredictionPlanner(Planner, ABC):
    """A planner with one protocol to choose. `--train-on` still finds the stored data sets."""

    def __init__(self, task: PredictionTask, observer: Observer) -> None:
        super().__init__(observer)
        self._task = task
        self._datasets[task.data.name] = task.data

    def choose(self, patterns: Sequence[str]) -> list[Protocol]:
        self.named.add(self._task.protocol.name)
        return [self._task.protocol]

    def apply(self, protocol: Protocol) -> AppliedProtocol:
        return replace(super().apply(protocol), frame_hashes=self._task.frame_hashes)

    def describe_job(self, job: Job) -> str:
        """Return the job's line in the plan, with its warnings."""
        split = job.applied.split
        match = f"match {len(split.probes):,} probes with {len(split.gallery):,} gallery walks"
        warnings = "".join(f"\n    {text}" for text in (*self._task.warnings, *job.notes))
        return f"  {job.name}: {', '.join([*fitting_steps(job), match])}.{warnings}"

    @abstractmethod
    def run(self, job: Job, engine: Engine, model: ModelRunner, report: RunReport) -> None:
        """Run the model, and put what it made in the report."""
