"""Entering a competition: running a submission on probes that have no labels."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from ...harness.data.store.dataset import dataset_names
from ...harness.errors import GaitbenchError
from ...harness.files.output_files import replacing
from ...harness.observer import Observer
from ...protocols.competition.export_task import ExportTask
from ...protocols.competition.task import PredictionTask
from ...protocols.competition.upload_task import HEADERS, UploadTask
from ...protocols.dataset_view import open_dataset_view
from ...terminal import Terminal
from ..request import ExecutionOptions, RunReport, RunRequest, listed
from ..run_submissions import run_submissions
from .planner import PredictionPlanner


def predict(
    submission: str | Path,
    data: str | Path,
    file: str | Path,
    *,
    format: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    train_on: str | Sequence[str] = (),
    rerank: bool = False,
    workers: int | None = None,
    address: str | None = None,
    fresh: bool = False,
    reuse: bool = False,
    quiet: bool = False,
) -> Path:
    """Write the CSV to send, for a competition's export.

    With a `format` of "grew" or "hid", `data` names a stored data set with unlabelled probes.
    """
    target, report = Path(file).expanduser(), RunReport(str(submission))
    words = [str(data), str(file), *(["--format", format] if format else [])]
    with Terminal(quiet=quiet) as terminal, closing(_task(str(data), format, terminal)) as task:
        task.check_target(target)
        order = RunRequest(
            submission,
            [task.protocol.name],
            parameters or {},
            train_on=listed(train_on),
            rerank=rerank,
            predicts=words,
        )
        venue, errand = (
            ExecutionOptions(workers, address, fresh, reuse),
            PredictionPlanner(task, target, terminal),
        )
        with replacing(target, terminal.say):
            run_submissions([(order, report)], venue, terminal, errand=errand)
            report.raise_failures()
    return target


def _task(data: str, form: str | None, observer: Observer) -> PredictionTask:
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
