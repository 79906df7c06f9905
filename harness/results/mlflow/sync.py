"""The mirror's process. It answers each line on its input, and ends when that closes.

Each answer may be cut short, and then be asked for again. A run's scores are written last, and only
a finished run counts, so what is left over is known for what it is.
"""

import json
import os
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...files import scratch
from ...telemetry import QUIET
from .tracking_store import (
    is_server,
    local_folder,
    local_uri,
    name_local_store,
    store_name,
    tracking_uri,
)

os.environ.update(QUIET)

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, ViewType
from mlflow.exceptions import MlflowException

from ...errors import GaitbenchError
from ...hashing import fingerprint
from ...redaction import redacted
from ..db.database import backend
from ..entries import Entry, load_entries, title
from . import run_content as content

KEY_TAG, SCORES_TAG, WRITER_TAG = "gaitbench.key", "gaitbench.scores", "gaitbench.writer"
ABANDONED_SECONDS = 3600
_REFUSALS = ("BAD_REQUEST", "INVALID_PARAMETER_VALUE", "RESOURCE_DOES_NOT_EXIST")


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    replies = os.dup(1)
    os.dup2(2, 1)  # MLflow prints a link to each run.
    try:
        with suppress(Exception):  # It is told when something is asked.
            answer()
        for line in sys.stdin:
            try:
                reply: dict[str, Any] = {"run": answer(**json.loads(line))}
            except Exception as error:
                cause = redacted(f"{type(error).__name__}: {error}").splitlines()[0][:200]
                reply = {"cause": cause, "general": _is_general(error)}
            os.write(replies, json.dumps(reply).encode() + b"\n")
    finally:
        os._exit(0)  # Unloading MLflow would keep the run waiting.


def answer(result: str | None = None, withdrawn: bool = False) -> str:
    """Open the store, and bring a result's run into step, if one is named. Return the run's id."""
    uri = tracking_uri()
    if uri == local_uri() and store_name(uri) == "unmade":
        _make_local_store()
    client = MlflowClient(uri)
    for entry in load_entries(results=[result]) if result else []:
        copy = _Copy(client, entry, _experiment(client, title(entry.board), is_server(uri)))
        return copy.withdraw() if withdrawn else copy.publish()
    return ""


class _Copy:
    """The runs of one submission, board and seed. Installations that share a server share them."""

    def __init__(self, client: MlflowClient, entry: Entry, experiment: str) -> None:
        self._client, self._entry, self._experiment = client, entry, experiment
        self._marks = {
            KEY_TAG: fingerprint(entry.submission.id, entry.board.id, entry.first.seed),
            SCORES_TAG: fingerprint(entry.first.metrics),
            WRITER_TAG: backend().identity,
        }

    def withdraw(self) -> str:
        self._delete_all_but(None, self._runs())
        return ""

    def publish(self) -> str:
        runs = self._runs()
        same = [run for run in runs if _is_finished(run) and self._shares(run, SCORES_TAG)]
        kept = min(same, key=lambda run: not _is_active(run), default=None)
        self._delete_all_but(kept, runs)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            content.write_output(self._entry, folder)
            if kept is None:
                content.write_artifacts(self._entry, folder)
                self._write(folder)
                # Another installation may have written one meanwhile. Both keep the older.
                whole = [run for run in self._runs() if _is_finished(run) and _is_active(run)]
                self._delete_all_but(whole[0], whole)
                return str(whole[0].info.run_id)
            if not _is_active(kept):
                self._client.restore_run(kept.info.run_id)
            self._client.log_artifacts(kept.info.run_id, name)
            return str(kept.info.run_id)

    def _write(self, folder: Path) -> None:
        client, entry = self._client, self._entry
        tags = content.tags(entry) | self._marks
        run = client.create_run(self._experiment, None, tags, entry.submission.name[:250]).info
        try:
            client.log_artifacts(run.run_id, str(folder))
            client.log_batch(
                run.run_id,
                [Metric(n, value, run.start_time, at) for n, value, at in content.figures(entry)],
                [Param(name, value) for name, value in content.parameters(entry).items()],
            )
            client.set_terminated(run.run_id)
        except BaseException:
            with suppress(MlflowException):
                client.delete_run(run.run_id)
            raise

    def _runs(self) -> list[Run]:
        """Return them, deleted or not, oldest first, less another installation's other scores."""
        query = f"tags.`{KEY_TAG}` = '{self._marks[KEY_TAG]}'"
        runs = self._client.search_runs([self._experiment], query, ViewType.ALL)
        ours = [r for r in runs if self._shares(r, SCORES_TAG) or self._shares(r, WRITER_TAG)]
        return sorted(ours, key=lambda run: (run.info.start_time, run.info.run_id))

    def _shares(self, run: Run, tag: str) -> bool:
        return bool(run.data.tags.get(tag) == self._marks[tag])

    def _delete_all_but(self, kept: Run | None, runs: list[Run]) -> None:
        for run in runs:
            recent = time.time() - run.info.start_time / 1000 < ABANDONED_SECONDS
            in_other_hands = recent and not _is_finished(run) and not self._shares(run, WRITER_TAG)
            if run is not kept and _is_active(run) and not in_other_hands:
                self._client.delete_run(run.info.run_id)


def _is_finished(run: Run) -> bool:
    return bool(run.info.status == "FINISHED")


def _is_active(run: Run) -> bool:
    return bool(run.info.lifecycle_stage == "active")


def _is_general(error: BaseException | None) -> bool:
    """Tell trouble with the server or the database from trouble with one result."""
    if isinstance(error, GaitbenchError | ConnectionError | TimeoutError):
        return True
    if isinstance(error, MlflowException) and error.error_code not in _REFUSALS:
        return True
    return error is not None and _is_general(error.__context__)


def _make_local_store() -> None:
    """Build it under another name, since MLflow can't open a store that it has half built."""
    folder = local_folder()
    folder.mkdir(exist_ok=True)
    name_local_store()
    if not (folder / "mlflow.db").exists():
        with scratch.temporary(folder / ".drafts") as draft:
            MlflowClient(f"sqlite:///{(draft / 'mlflow.db').as_posix()}").search_experiments()
            (draft / "mlflow.db").replace(folder / "mlflow.db")


def _experiment(client: MlflowClient, name: str, served: bool) -> str:
    found = client.get_experiment_by_name(name)
    if found is None:
        # Without a location, MLflow writes to ./mlruns.
        location = local_folder() / "artifacts" / fingerprint(name)[:16]
        try:
            return client.create_experiment(name, None if served else location.as_uri())
        except MlflowException:
            if (
                found := client.get_experiment_by_name(name)
            ) is None:  # Unless someone was quicker.
                raise
    if found.lifecycle_stage == "deleted":
        client.restore_experiment(found.experiment_id)
    return str(found.experiment_id)


if __name__ == "__main__":
    main()
