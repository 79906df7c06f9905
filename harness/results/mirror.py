"""Keeping MLflow in step with the database, from a process of its own.

There MLflow's slow import overlaps the run, and nothing that it does can fail the run.
"""

import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Self

from ..home import home
from ..observer import Observer

QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
"""MLflow reads these when it is imported."""


def local_folder() -> Path:
    return home() / "mlflow"


def local_uri() -> str:
    return f"sqlite:///{(local_folder() / 'mlflow.db').as_posix()}"


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or local_uri()


def redacted(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "***@", text)


class Mirror:
    """Copies every result that MLflow lacks: at the start, and each time it is nudged."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self.caught_up = False
        # By default a dead server costs four minutes of retries.
        brisk = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "10"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.mlflow_copy"],
            env={**brisk, **os.environ, **QUIET, "GAITBENCH_HOME": str(home())},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,  # Ctrl-C reaches it through us, once.
        )

    def nudge(self) -> None:
        assert self._process.stdin
        with suppress(OSError):  # It has given up, and will say why at the end.
            self._process.stdin.write(b"\n")

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        with self._process as process:
            try:
                if error is None:
                    self._finish()
            finally:
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(1)
                process.kill()

    def _finish(self) -> None:
        said = self._process.communicate()[0].decode(errors="replace").strip()
        self.caught_up = self._process.returncode == 0
        if not self.caught_up:
            self._observer.say(
                redacted(
                    f"MLflow at {tracking_uri()} was not updated ({said or 'its process ended'}). "
                    "The results are safe here. The next run, or `gaitbench mlflow`, copies them."
                )
            )
