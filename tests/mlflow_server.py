"""A throwaway MLflow server on loopback. A test module imports both fixtures by name."""

import json
import os
import subprocess
import urllib.request
from contextlib import suppress

import psutil
import pytest

from tests.driving import COMMAND, wait_until
from tests.postgres import free_port, kill_family


class Mlflow:
    """`kill` and `start` may be called any number of times. The port and the runs stay."""

    def __init__(self, folder):
        self.folder, self.port, self._process = folder, free_port(), None
        self.uri = f"http://127.0.0.1:{self.port}"

    def start(self):
        """Start it unless it is running, and wait until it answers."""
        if self._process:
            return
        own = ("MLFLOW_TRACKING_URI", "GAITBENCH_DATABASE_URL")
        settings = {name: value for name, value in os.environ.items() if name not in own}
        with (self.folder / "log").open("a") as log:
            self._process = psutil.Popen(
                [*COMMAND, "mlflow", "--port", str(self.port)],
                env=settings | {"GAITBENCH_HOME": str(self.folder)},
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        wait_until(self._answers, 300)

    def kill(self):
        if self._process:
            kill_family(self._process)
            self._process = None

    def runs(self, view="ACTIVE_ONLY"):
        """Return each run's `info`, with its `tags`, `params` and `metrics` as dicts."""
        found = self.call("experiments/search", max_results=1000)["experiments"]
        ids = [experiment["experiment_id"] for experiment in found]
        runs = self.call("runs/search", experiment_ids=ids, run_view_type=view).get("runs", [])
        return [
            run["info"]
            | {
                part: {pair["key"]: pair["value"] for pair in run["data"].get(part, [])}
                for part in ("tags", "params", "metrics")
            }
            for run in runs
        ]

    def artifacts(self, run):
        folder = self.folder / "mlflow" / "artifacts" / run["artifact_uri"].partition(":/")[2]
        files = [path for path in folder.rglob("*") if path.is_file()]
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}

    def call(self, method, **body):
        request = urllib.request.Request(
            f"{self.uri}/api/2.0/mlflow/{method}",
            json.dumps(body).encode(),
            {"Content-Type": "application/json"},
        )
        with urllib.request.urlopen(request, timeout=120) as response:
            return json.load(response)

    def _answers(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()
        with suppress(OSError):
            return self.call("experiments/search", max_results=1)
        return False


@pytest.fixture(scope="session")
def mlflow_server(tmp_path_factory):
    server = Mlflow(tmp_path_factory.mktemp("mlflow-server"))
    yield server
    server.kill()


@pytest.fixture
def mlflow(mlflow_server, monkeypatch):
    """The running server, with no active run. MLFLOW_TRACKING_URI names it."""
    mlflow_server.start()
    for run in mlflow_server.runs():
        mlflow_server.call("runs/delete", run_id=run["run_id"])
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server.uri)
    return mlflow_server
