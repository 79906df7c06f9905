"""Running the leaderboard's and MLflow's web servers, each as a child process."""

import os
import re
import socket
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from urllib.parse import urlsplit

import psutil

from ...harness.child_process import child_command
from ...harness.errors import GaitbenchError
from ...harness.home import home
from ...harness.observer import Observer
from ...harness.redaction import redacted
from ...harness.results.mlflow import mirror, tracking_store
from ...harness.results.mlflow.telemetry import QUIET
from ...leaderboard.privacy import FRAMES, PUBLIC, frames_setting

LOOPBACK = "127.0.0.1"
_URL = re.compile(r"https?://[A-Za-z0-9.-]+(:\d{1,5})?(/[A-Za-z0-9_-][A-Za-z0-9_.-]*)*/?")
_SERVER_SETTINGS = ("MLFLOW_", "_MLFLOW_", "UVICORN_", "STREAMLIT_")
"""Our servers don't inherit these. Some open them to other machines, or to any web page."""
_STORE_SETTINGS = ("MLFLOW_TRACKING_", "MLFLOW_SQLALCHEMYSTORE_", "MLFLOW_MYSQL_", "MLFLOW_S3_")

Server = AbstractContextManager[psutil.Popen]


def serve_leaderboard(
    host: str, port: int, frames: bool | None, url: str | None, observer: Observer
) -> None:
    """Run the leaderboard's server until it is interrupted."""
    settings = {FRAMES: frames_setting(host, frames, url)}
    _wait_for("The leaderboard", _leaderboard(host, port, url, settings, observer))


def public_leaderboard(host: str, port: int, url: str | None, observer: Observer) -> Server:
    """Return a leaderboard for outsiders, which runs during a `with` block."""
    return _leaderboard(host, port, url, {FRAMES: "off", PUBLIC: "1"}, observer)


def serve_mlflow(port: int, observer: Observer) -> None:
    """Copy what MLflow lacks. Then, unless MLFLOW_TRACKING_URI names a server, serve its pages."""
    uri = tracking_store.tracking_uri()
    if not mirror.catch_up(observer):
        raise GaitbenchError("Check MLFLOW_TRACKING_URI, and that its server is running.")
    if tracking_store.is_server(uri):
        observer.say(f"MLflow at {redacted(uri)} holds every result.")
        return
    arguments = ["mlflow", "server", "--host", LOOPBACK, "--port", str(port), "--workers", "1"]
    arguments += ["--artifacts-destination", str(tracking_store.local_folder() / "artifacts")]
    settings = {
        "MLFLOW_BACKEND_STORE_URI": uri,  # Not an argument, where others could read a password.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_MODEL_CATALOG_URI": "",  # It would fetch a list of language models.
        **QUIET,
    }
    command = [sys.executable, "-P", "-m", *arguments]
    _wait_for("MLflow", _running("MLflow", command, LOOPBACK, port, settings, observer))


def listening(host: str, port: int, option: str = "--port") -> socket.socket:
    """Return a server's socket, or raise a clear error."""
    try:
        return socket.create_server((host, port))
    except (OSError, OverflowError) as error:
        raise GaitbenchError(
            f"Can't listen on {host}:{port}: {error}. Pick another {option}."
        ) from None


def _leaderboard(
    host: str, port: int, url: str | None, settings: dict[str, str], observer: Observer
) -> Server:
    if url and not _URL.fullmatch(url):
        raise GaitbenchError(
            f"--url can't be {redacted(url)}. Give the address that visitors open, such as "
            "https://lab.example/gait"
        )
    command = child_command("gaitbench.leaderboard.server", host, str(port), url or "")
    path = urlsplit(url or "").path
    return _running("The leaderboard", command, host, port, settings, observer, path)


def _wait_for(what: str, server: Server) -> None:
    with server as process, suppress(KeyboardInterrupt):
        if process.wait():
            raise GaitbenchError(f"{what} stopped. The lines above give the cause.")


@contextmanager
def _running(
    what: str,
    command: list[str],
    host: str,
    port: int,
    settings: dict[str, str],
    observer: Observer,
    path: str = "",
) -> Iterator[psutil.Popen]:
    listening(host, port).close()
    observer.say(f"{what} is at http://{host}:{port}{path}. Ctrl-C stops it.")
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(_STORE_SETTINGS) or not name.startswith(_SERVER_SETTINGS)
    }
    environment = {**inherited, **settings, "GAITBENCH_HOME": str(home())}
    with psutil.Popen(command, env=environment) as server:
        try:
            yield server
        finally:
            _stop(server)


def _stop(server: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        processes = [server, *server.children(recursive=True)]
        server.terminate()
        for process in psutil.wait_procs(processes, timeout=3)[1]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
