"""Running an entrant's code in a temporary home, so that nothing of the run is ever published.

That home has its own database and cache, and shares only the data sets. It is deleted afterwards,
so no model can leave anything for a later one.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ...harness.files import scratch
from ...harness.files.ownership import OwnedFolder
from ...harness.observer import Observer
from ...harness.results.db.backends import SETTING
from ...harness.results.db.tables import Upload
from ...harness.results.redo.recipe import MODEL_FOLDER, WEIGHTS_FOLDER
from ...harness.sandbox.model_files import ModelFiles
from ...harness.sandbox.settings import Sandbox
from ...protocols.competition.storage import CompetitionStorage
from ...protocols.datasets import add_walkers
from ...protocols.datasets.walkers import Walkers
from ..competitions.organise import export_competition
from ..redo.workspace import set_variables
from ..request import ExecutionOptions, RunReport, RunRequest
from ..runs.run_submissions import run_submissions
from .settings import JobSpec, intake_folder, upload_folder

PRIVATE = ExecutionOptions(mlflow=False)
TRIAL_WALKERS = Walkers(seed=1001, subjects=20, views=(0, 54, 90))
"""Other people than the built-in walkers, on whom an entrant's weights may have been trained."""


@contextmanager
def other_home(folder: Path) -> Iterator[None]:
    """Make a folder this process's home, with the database in it."""
    before = {name: os.environ.get(name) for name in ("GAITBENCH_HOME", SETTING)}
    set_variables({"GAITBENCH_HOME": str(folder), SETTING: None})
    try:
        yield
    finally:
        set_variables(before)


@contextmanager
def private_home(data_of: Path) -> Iterator[Path]:
    """Yield a temporary home that has the data sets of the home `data_of`."""
    with scratch.temporary() as folder:
        (folder / "data").symlink_to(data_of / "data")
        with other_home(folder):
            yield folder


def trial_home(observer: Observer) -> Path:
    """Return a home that holds only the trial's walkers. They are generated on first use."""
    folder = intake_folder() / "trial"
    if not (folder / "data" / "walkers" / "info.json").exists():
        with other_home(folder):
            add_walkers(TRIAL_WALKERS, progress=observer.progress)
    return folder


def competition_export(name: str, observer: Observer) -> Path:
    """Return the zip that a competition's models predict from. It is written on first use."""
    folder = OwnedFolder(intake_folder() / "exports")
    path = folder.root / f"{CompetitionStorage(name).key().opaque('c', '')}.zip"
    if not path.exists():
        folder.add(path.name)
        export_competition(name, path, observer, training_only=False)
    return path


def run_request(
    upload: Upload, *, trial: bool = False, sandbox: Sandbox | None = None
) -> RunRequest:
    """Return the request that runs an upload in the sandbox. Call it in the owner's home."""
    job, folder = JobSpec.model_validate(upload.job), upload_folder(upload.id)
    files = ModelFiles.in_folder(folder / MODEL_FOLDER)
    return RunRequest(
        folder / MODEL_FOLDER / job.main,
        job.target.trials if trial else job.target.protocols,
        job.parameters,
        train_on=[] if trial or job.weights else job.target.train_on,
        in_suite=True,  # So that `train_on` applies only to a model that has a `fit`.
        weights=folder / WEIGHTS_FOLDER if job.weights else None,
        sandbox=replace(sandbox or Sandbox(**job.target.sandbox), files=files),
    )


def run_privately(request: RunRequest, observer: Observer, *, dry_run: bool = False) -> RunReport:
    """Score a request inside `private_home`, and return its report."""
    report = RunReport(request.label)
    run_submissions([(request, report)], PRIVATE, observer, dry_run=dry_run)
    return report
