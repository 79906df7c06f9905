"""Keeping MLflow up to date while a command runs."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from typing import Self

from ...errors import GaitbenchError
from ...home import home
from ...observer import Observer
from ...redaction import redacted
from . import sync_state
from .telemetry import QUIET
from .tracking_store import ANSWER_SECONDS, UNMADE, store_name, tracking_uri

BACKLOG = 20
"""How many results from before a command are still copied after its own work has ended."""

# By default a dead server costs four minutes of retries.
_NO_RETRIES = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": str(ANSWER_SECONDS),
}


class Mirror:
    """A `with` block during which a separate process copies results to MLflow.

    There MLflow's slow import overlaps the command, and no error of MLflow's can fail it. The
    block's end waits for the new results, unless the server doesn't answer.

    Args:
        observer: Is told if MLflow was not updated.
        everything: Wait for all older results too, and not only for `BACKLOG` of them.
    """

    def __init__(self, observer: Observer, *, everything: bool = False) -> None:
        self.caught_up = False
        self._observer, self._everything, self._uri = observer, everything, tracking_uri()
        self._arguments = ["all" if everything else str(BACKLOG), str(time.time())]

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type:
                return
            problem = self._finish()
        except GaitbenchError as error:
            problem = f"was not updated ({error})"
        finally:
            self._stop()
        self.caught_up = not problem
        if problem:
            self._observer.say(
                redacted(f"MLflow at {self._uri} {problem}. ")
                + "The results are safe here. The next run, or `gaitbench mlflow`, copies them."
            )

    def _finish(self) -> str:
        """Wait for the last copies, and return what went wrong, if anything."""
        # `gaitbench mlflow` serves the store in the home, so that must exist even with no results.
        must_create = self._everything and store_name(self._uri) == UNMADE
        if not must_create and not sync_state.pending(self._uri):
            self._stop()
            # Another command may have left a result to our process just before it stopped.
            if not sync_state.pending(self._uri):
                return ""
            self._start()
        problem = self._process.communicate(b"finish\n")[0]
        if self._process.returncode < 0:  # It was killed, perhaps for lack of memory.
            self._start()
            problem = self._process.communicate(b"finish\n")[0]
        if self._process.returncode:
            return "was not updated (the copying stopped)"
        return problem.decode(errors="replace")

    def _start(self) -> None:
        places = {"GAITBENCH_HOME": str(home()), "MLFLOW_TRACKING_URI": self._uri}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.sync", *self._arguments],
            env={**_NO_RETRIES, **os.environ, **QUIET, **places},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # On Ctrl-C, `__exit__` stops it.
        )

    def _stop(self) -> None:
        with self._process as process:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
            process.kill()


def catch_up(observer: Observer) -> bool:
    """Wait until MLflow holds every result, and return whether it does."""
    with Mirror(observer, everything=True) as mirror:
        pass
    return mirror.caught_up
