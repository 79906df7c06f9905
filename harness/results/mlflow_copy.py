"""The mirror's process. It copies at each line on its input, and ends when that closes."""

import json
import os
import re
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from ..hashing import fingerprint
from ..home import home
from .mirror import local_folder, local_uri, redacted, tracking_uri

if TYPE_CHECKING:
    from mlflow import MlflowClient

    from .entries import Entry

KEY_TAG = "gaitbench.key"
ANSWER_SECONDS = 2


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    uri = tracking_uri()
    try:
        if _is_server(uri):
            _knock(uri)
        local_folder().mkdir(exist_ok=True)
        copy_missing(uri)
        from . import plots  # noqa: F401 (while the run is still busy)

        while os.read(sys.stdin.fileno(), 4096):
            copy_missing(uri)
    except Exception as error:
        print(redacted(f"{type(error).__name__}: {error}").splitlines()[0][:200], flush=True)
        os._exit(1)
    os._exit(0)  # Unloading MLflow would keep the run waiting.


def _is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def _knock(uri: str) -> None:
    """Learn that a server is down before the run ends, so that the run needn't wait for it."""
    import requests

    try:
        with suppress(requests.exceptions.SSLError):  # MLflow has its own settings for that.
            requests.get(f"{uri.rstrip('/')}/health", timeout=ANSWER_SECONDS)
    except requests.RequestException:
        raise ConnectionError("the server doesn't answer") from None


def copy_missing(uri: str) -> None:
    from mlflow import MlflowClient
    from sqlmodel import col, delete, select

    from .database import transaction
    from .entries import load_entries
    from .tables import Mirrored, Result

    store = "local" if uri == local_uri() else fingerprint(redacted(uri))
    with FileLock(home() / "mlflow.lock"):
        if store == "local" and not (local_folder() / "mlflow.db").exists():
            with transaction(write=True) as session:
                session.exec(delete(Mirrored).where(col(Mirrored.store) == store))
        client = MlflowClient(uri)
        with transaction() as session:
            copied = select(Mirrored.result_id).where(Mirrored.store == store)
            missing = session.exec(select(Result.id).where(col(Result.id).not_in(copied))).all()
        for result in missing:
            for entry in load_entries(results=[result]):
                run_id = _copy(client, entry, _is_server(uri))
                with transaction(write=True) as session:
                    if session.get(Result, result):
                        session.add(Mirrored(result_id=result, store=store, run_id=run_id))


def _copy(client: "MlflowClient", entry: "Entry", served: bool) -> str:
    from mlflow.entities import Metric, Param

    from .entries import title

    result, submission = entry.first, entry.submission
    experiment = _experiment(client, title(entry.board), served)
    key = fingerprint(submission.id, entry.board.id, result.seed)
    # A copy that was cut short, or one of the scores that this result replaced.
    for stale in client.search_runs([experiment], f"tags.`{KEY_TAG}` = '{key}'"):
        client.delete_run(stale.info.run_id)
    tags = {
        KEY_TAG: key,
        "submission": submission.name,
        "id": entry.id,
        "protocol": result.protocol,
        "board": entry.board.id,
        "training": result.training,
        "command": result.command,
        "hardware": result.cost.get("hardware", ""),
        **{f: str(getattr(entry.board, f)).lower() for f in ("complete", "synthetic", "leaky")},
        **{f"version.{name}": version for name, version in result.versions.items()},
    }
    run = client.create_run(experiment, tags=tags, run_name=submission.name).info
    try:
        settings = {"seed": result.seed, **submission.parameters}
        client.log_batch(
            run.run_id,
            metrics=[Metric(n, value, run.start_time, step) for n, value, step in _figures(entry)],
            params=[Param(_valid(name), str(value)[:6000]) for name, value in settings.items()],
        )
        with tempfile.TemporaryDirectory() as folder:
            _write_artifacts(entry, Path(folder))
            client.log_artifacts(run.run_id, folder)
        client.set_terminated(run.run_id)
    except SystemExit:
        client.delete_run(run.run_id)
        raise
    return str(run.run_id)


def _experiment(client: "MlflowClient", name: str, served: bool) -> str:
    found = client.get_experiment_by_name(name)
    if found is None:
        # Without a location, MLflow writes to ./mlruns.
        location = local_folder() / "artifacts" / fingerprint(name)[:16]
        return client.create_experiment(name, None if served else location.as_uri())
    if found.lifecycle_stage == "deleted":
        client.restore_experiment(found.experiment_id)
    return str(found.experiment_id)


def _figures(entry: "Entry") -> list[tuple[str, float, int]]:
    """Return each metric's name, value and step."""
    figures: list[tuple[str, Any, int]] = [
        (name + end, value, 0)
        for name, values in entry.first.metrics.items()
        for end, value in zip(("", ".low", ".high"), values, strict=True)
    ]
    figures += [(f"cost/{name}", value, 0) for name, value in entry.first.cost.items()]
    for name, points in entry.details[0].curves.items():
        figures += [(f"train/{_valid(name)}", value, step) for step, value in points]
    return [(n[:250], value, step) for n, value, step in figures if isinstance(value, int | float)]


def _valid(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name)[:200]


def _write_artifacts(entry: "Entry", folder: Path) -> None:
    """Write the source, the plots and the scores: never frames, embeddings or weights."""
    from .documents import submission_document
    from .plots import write_plots

    for name, text in entry.submission.sources.items():
        path = folder / "source" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    write_plots(entry, folder / "plots")
    document = submission_document(entry.submission.name, [entry])
    (folder / "result.json").write_text(json.dumps(document, indent=1))


if __name__ == "__main__":
    main()
