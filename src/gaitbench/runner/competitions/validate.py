"""Scoring a submission at home, on people who are held out from a competition's training walks."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ...harness.errors import GaitbenchError
from ...harness.execution.engine import Engine
from ...harness.execution.model_runner import ModelRunner
from ...harness.observer import Observer
from ...harness.plugin.traits import Description
from ...protocols.competition.validation_task import ValidationTask
from ...protocols.leaks.overlap import LeakError
from ...protocols.protocol import Protocol
from ..evaluate import metrics_table
from ..planning import Job
from ..provenance import has_undeclared_weights
from ..request import ExecutionOptions, RunReport, RunRequest, reporting
from ..runs.run_submissions import run_submissions
from .planner import PredictionPlanner


def validate_on_export(
    request: RunRequest, data: str, options: ExecutionOptions, observer: Observer
) -> pd.DataFrame:
    """Return a submission's metrics and their chance levels, with notes in `attrs`."""
    if not (path := Path(data).expanduser()).is_file():
        raise GaitbenchError(
            f"There is no file {data}. Give a competition's zip file, without unpacking it."
        )
    with closing(ValidationTask(path, observer.progress)) as task:
        request = replace(
            request,
            protocols=[task.protocol.name],
            predict_command="validate",
            predict_arguments=[data],
        )
        planner = _ValidationPlanner(task, observer)
        with reporting(request.label, None) as report:
            run_submissions([(request, report)], options, observer, prediction=planner)
    (card,) = report.validated
    return metrics_table(card, ()).assign(chance=pd.Series(card.chance))


class _ValidationPlanner(PredictionPlanner):
    """Scores the model, unless it may have seen the people who are held out."""

    _task: ValidationTask

    def job(self, protocol: Protocol, description: Description) -> Job:
        self._task.refuse_seen(description.roles.values())
        return super().job(protocol, description)

    def run(self, job: Job, engine: Engine, model: ModelRunner, report: RunReport) -> None:
        applied = job.applied
        card = applied.protocol.kind.evaluate(job.dataset, applied.split, model)
        # An entrant's checkpoint has most likely been trained on these very walks.
        if has_undeclared_weights(engine, model.answers, loaded=bool(job.weights)):
            raise LeakError(
                f"{report.name} has weights, and doesn't say what they were trained on. They may "
                "have seen the people that validation holds out. Train the model in its fit(), "
                'or name the other data that it has seen, as in trained_on = ["ImageNet"].'
            )
        people = applied.walks["subject"].iloc[applied.split.gallery].nunique()
        caution = (
            f"This is not the competition's score. It is from {people:,} people who were held out "
            "from the training walks, and a probe may match a walk of its own view and clothes. "
            "So it is usually much higher. Use it only to compare your own models."
        )
        card.notes[:0] = [caution, *applied.audit.warnings, *job.notes]
        report.validated.append(card)
