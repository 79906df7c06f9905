"""The leaderboard and MLflow's pages, on loopback unless another address is asked for."""

import os
import socket
import sys
from contextlib import suppress

import psutil

from ...harness.errors import GaitbenchError
from ...harness.home import home
from ...harness.redaction import redacted
from ...harness.results.mlflow import mirror
from ...leaderboard.privacy import FRAMES, frames_setting
from ...terminal import Terminal

LOOPBACK = "127.0.0.1"
_SERVER_SETTINGS = ("MLFLOW_", "_MLFLOW_", "UVICORN_", "STREAMLIT_")
"""Our servers don't inherit these. Some open them to other machines, or to any web page."""
_STORE_SETTINGS = ("MLFLOW_TRACKING_", "MLFLOW_SQLALCHEMYSTORE_", "MLFLOW_MYSQL_", "MLFLOW_S3_")


def serve_leaderboard(
    *, port: int = 8501, host: str = LOOPBACK, frames: bool | None = None
) -> None:
    """Serve the leaderboard until interrupted.

    `frames` turns people's pictures on or off. By default they show only on loopback.
    """
    module = ["gaitbench.leaderboard.server", host, str(port)]
    _serve("The leaderboard", module, host, port, {FRAMES: frames_setting(host, frames)})


def serve_mlflow(*, port: int = 5000) -> None:
    """Copy what MLflow lacks. Then, unless MLFLOW_TRACKING_URI names a server, serve its pages."""
    terminal = Terminal()
    uri = mirror.tracking_uri()
    if not mirror.catch_up(terminal):
        raise GaitbenchError("Check MLFLOW_TRACKING_URI, and that its server is running.")
    if uri.startswith(("http://", "https://")):
        terminal.say(f"MLflow at {redacted(uri)} holds every result.")
        return
    arguments = ["mlflow", "server", "--host", LOOPBACK, "--port", str(port), "--workers", "1"]
    arguments += ["--artifacts-destination", str(mirror.local_folder() / "artifacts")]
    settings = {
        "MLFLOW_BACKEND_STORE_URI": uri,  # Not an argument, where others could read a password.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_MODEL_CATALOG_URI": "",  # It would fetch a list of language models.
        **mirror.QUIET,
    }
    _serve("MLflow", arguments, LOOPBACK, port, settings)


def _serve(what: str, module: list[str], host: str, port: int, settings: dict[str, str]) -> None:
    try:
        socket.create_server((host, port)).close()
    except (OSError, OverflowError) as error:
        raise GaitbenchError(
            f"Can't listen on {host}:{port}: {error}. Pick another --port."
        ) from None
    Terminal().say(f"{what} is at http://{host}:{port}. Ctrl-C stops it.")
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(_STORE_SETTINGS) or not name.startswith(_SERVER_SETTINGS)
    }
    environment = {**inherited, **settings, "GAITBENCH_HOME": str(home())}
    with psutil.Popen([sys.executable, "-P", "-m", *module], env=environment) as server:
        try:
            if server.wait():
                raise GaitbenchError(f"{what} stopped. The lines above give the cause.")
        except KeyboardInterrupt:
            pass
        finally:
            _end(server)


def _end(server: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        family = [server, *server.children(recursive=True)]
        server.terminate()
        for process in psutil.wait_procs(family, timeout=3)[1]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
