"""Entering a competition: running a submission on probes that have no labels."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ...harness.data.store.dataset import dataset_names
from ...harness.errors import GaitbenchError
from ...harness.execution.engine import Engine
from ...harness.execution.model_runner import ModelRunner
from ...harness.files.output_files import replacing
from ...harness.observer import Observer
from ...protocols.competition.export_task import ExportTask
from ...protocols.competition.task import PredictionTask
from ...protocols.competition.upload_task import HEADERS, UploadTask
from ...protocols.dataset_view import open_dataset_view
from ..planning import Job
from ..request import ExecutionOptions, OnReport, RunReport, RunRequest, reporting
from ..runs.run_submissions import run_submissions
from .planner import PredictionPlanner


def write_predictions(
    request: RunRequest,
    data: str,
    file: str,
    file_format: str | None,
    options: ExecutionOptions,
    observer: Observer,
    on_report: OnReport | None = None,
) -> Path:
    """Run a submission on the probes in `data`, write its predictions, and return their path."""
    target, arguments = Path(file).expanduser(), [data, file]
    if file_format:
        arguments += ["--format", file_format]
    with closing(_task(data, file_format, observer)) as task:
        task.check_target(target)
        request = replace(request, protocols=[task.protocol.name], predict_arguments=arguments)
        prediction = _CsvPlanner(task, target, observer)
        with replacing(target, observer.say), reporting(request.label, on_report) as report:
            run_submissions([(request, report)], options, observer, prediction=prediction)
    return target


class _CsvPlanner(PredictionPlanner):
    """Writes the model's predictions to a CSV file."""

    def __init__(self, task: PredictionTask, target: Path, observer: Observer) -> None:
        super().__init__(task, observer)
        self._target = target

    def run(self, job: Job, engine: Engine, model: ModelRunner, report: RunReport) -> None:
        self._task.answer(job.applied.split, model, self._target)
        report.written.append(self._target)


def _task(data: str, form: str | None, observer: Observer) -> PredictionTask:
    """Open a competition's export or, with a format such as "grew", a stored data set."""
    path, forms = Path(data).expanduser(), " or ".join(HEADERS)
    if form is None:
        if path.is_file():
            return ExportTask(path, observer.progress)
        raise GaitbenchError(
            f"There is no file {data}. Give a competition's export, without unpacking it, or a "
            f"data set's name with --format {forms}."
        )
    if form.lower() not in HEADERS:
        raise GaitbenchError(f"There is no format named {form}. Give {forms}.")
    if path.is_file() and data not in dataset_names():
        raise GaitbenchError(
            f"A {form} file names the gallery's subjects, so it is made from a data set that was "
            f"added. If {data} is a competition's export, leave --format out."
        )
    return UploadTask(open_dataset_view(data, observer.progress), form.lower())
