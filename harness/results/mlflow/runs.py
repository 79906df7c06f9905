"""Writing one result's MLflow run. This is the only module that imports MLflow.

A copy may be interrupted at any point and done again. Only a finished run counts, and the next
copy deletes an unfinished one.
"""

import os
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

from .telemetry import QUIET

os.environ.update(QUIET)

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, ViewType
from mlflow.exceptions import MlflowException

from ...files import scratch
from ...files.atomic_write import write_whole
from ...hashing import fingerprint
from ..db.database import backend
from ..entries import Entry, load_entries, title
from . import run_content
from .tracking_store import UNMADE, is_server, local_folder, store_name

KEY_TAG, SCORES_TAG, WRITER_TAG = "gaitbench.key", "gaitbench.scores", "gaitbench.writer"


def open_client(uri: str) -> MlflowClient:
    """Return a client, after creating the store in the home if it is needed."""
    if store_name(uri) == UNMADE:
        folder = local_folder()
        folder.mkdir(exist_ok=True)
        write_whole(folder / "name", [uuid.uuid4().hex.encode()])
        if not (folder / "mlflow.db").exists():
            # It is built elsewhere, since MLflow can't open a store that it has half built.
            with scratch.temporary(folder / ".drafts") as draft:
                MlflowClient(f"sqlite:///{(draft / 'mlflow.db').as_posix()}").search_experiments()
                (draft / "mlflow.db").replace(folder / "mlflow.db")
    return MlflowClient(uri)


def sync_run(client: MlflowClient, result: str, *, withdrawn: bool) -> str:
    """Leave one active run for a result and return its id, or leave none if it is withdrawn."""
    (entry,) = load_entries(results=[result])
    experiment = _experiment(client, title(entry.board))
    tags = {
        KEY_TAG: fingerprint(entry.submission.id, entry.board.id, entry.first.seed),
        SCORES_TAG: fingerprint(entry.first.metrics),
        WRITER_TAG: backend().identity,
    }

    def has(run: Run, tag: str) -> bool:
        return bool(run.data.tags.get(tag) == tags[tag])

    def search() -> tuple[list[Run], Run | None]:
        """Return the result's runs, and the one to keep. Another database's other scores stay."""
        query = f"tags.`{KEY_TAG}` = '{tags[KEY_TAG]}'"
        found = client.search_runs([experiment], query, ViewType.ALL)
        runs = [run for run in found if has(run, SCORES_TAG) or has(run, WRITER_TAG)]
        runs.sort(key=lambda run: (not _is_active(run), run.info.start_time, run.info.run_id))
        whole = (run for run in runs if run.info.status == "FINISHED" and has(run, SCORES_TAG))
        return runs, None if withdrawn else next(whole, None)

    runs, kept = search()
    with tempfile.TemporaryDirectory() as folder:
        run_content.write_output(entry, Path(folder))
        if kept:
            if not _is_active(kept):
                client.restore_run(kept.info.run_id)
            client.log_artifacts(kept.info.run_id, folder)
        elif not withdrawn:
            _create_run(client, experiment, entry, tags, Path(folder))
            runs, kept = search()  # Another installation may have written one meanwhile.
    for run in runs:
        if run is not kept and _is_active(run):
            client.delete_run(run.info.run_id)
    return kept.info.run_id if kept else ""


def _create_run(
    client: MlflowClient, experiment: str, entry: Entry, tags: dict[str, str], folder: Path
) -> None:
    run_content.write_artifacts(entry, folder)
    tags = run_content.tags(entry) | tags
    run = client.create_run(experiment, None, tags, entry.label[:250]).info
    try:
        client.log_artifacts(run.run_id, str(folder))
        client.log_batch(
            run.run_id,
            [Metric(n, value, run.start_time, at) for n, value, at in run_content.metrics(entry)],
            [Param(name, value) for name, value in run_content.parameters(entry).items()],
        )
        client.set_terminated(run.run_id)
    except Exception:
        with suppress(MlflowException):
            client.delete_run(run.run_id)
        raise


def _is_active(run: Run) -> bool:
    return bool(run.info.lifecycle_stage == "active")


def _experiment(client: MlflowClient, name: str) -> str:
    if (found := client.get_experiment_by_name(name)) is None:
        # Without a location, MLflow writes to ./mlruns.
        location = (local_folder() / "artifacts" / fingerprint(name)[:16]).as_uri()
        return client.create_experiment(name, None if is_server(client.tracking_uri) else location)
    if found.lifecycle_stage == "deleted":
        client.restore_experiment(found.experiment_id)
    return str(found.experiment_id)
