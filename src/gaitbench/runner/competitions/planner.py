"""Planning the run of `predict`, whose probes have no labels and whose result is a file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...harness.execution.model_runner import ModelRunner
from ...harness.observer import Observer
from ...protocols.competition.task import PredictionTask
from ...protocols.protocol import AppliedProtocol, Protocol
from ..planning import Job, Planner
from ..runs.dry_run import fitting_steps


class PredictionPlanner(Planner):
    """A planner with one protocol to choose. `--train-on` still finds the stored data sets."""

    def __init__(self, task: PredictionTask, target: Path, observer: Observer) -> None:
        super().__init__(observer)
        self._task, self._target = task, target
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

    def write_predictions(self, job: Job, model: ModelRunner) -> Path:
        """Run the model, write the CSV, and return its path."""
        self._task.answer(job.applied.split, model, self._target)
        return self._target
