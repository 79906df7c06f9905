"""The process that talks to MLflow. There its slow import overlaps a run, and can't fail it."""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from ...home import home
from ...telemetry import QUIET
from .tracking_store import ANSWER_SECONDS


class CopyError(Exception):
    """`general` says that the next result would fare no better."""

    def __init__(self, cause: str, general: bool = True) -> None:
        super().__init__(cause)
        self.general = general


class SyncProcess:
    """One thread asks, and any may close it. A process that has died is started again."""

    def __init__(self, uri: str) -> None:
        # By default a dead server costs four minutes of retries.
        brisk = {
            "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
            "MLFLOW_HTTP_REQUEST_TIMEOUT": str(ANSWER_SECONDS),
        }
        places = {"GAITBENCH_HOME": str(home()), "MLFLOW_TRACKING_URI": uri}
        self._environment = {**brisk, **os.environ, **QUIET, **places}
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.RLock()
        self._closed = False

    def start(self) -> "subprocess.Popen[bytes]":
        with self._lock:
            if self._closed:
                raise CopyError("the run ended")
            if self._process is None or self._process.poll() is not None:
                self.stop()
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", f"{__package__}.sync"],
                    env=self._environment,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    bufsize=0,
                    start_new_session=True,  # Ctrl-C reaches it through us, once.
                )
            return self._process

    def ask(self, **request: Any) -> str:
        """Pass a request to `sync.answer`."""
        process = self.start()
        assert process.stdin
        assert process.stdout
        try:
            process.stdin.write(json.dumps(request).encode() + b"\n")
            reply = json.loads(process.stdout.readline())
        except (OSError, ValueError):
            self.stop()
            raise CopyError("its process ended") from None
        if "cause" in reply:
            raise CopyError(**reply)
        return str(reply["run"])

    def stop(self) -> None:
        with self._lock:
            if self._process:
                with self._process as process:
                    process.terminate()
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(0.5)
                    process.kill()
                self._process = None

    def close(self, *, gently: bool) -> None:
        """Stop for good. `gently` leaves it a moment to delete a run that it has half written."""
        with self._lock:
            self._closed = True
            if self._process and not gently:
                self._process.kill()
            self.stop()
