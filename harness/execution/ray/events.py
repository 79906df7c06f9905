"""What a worker tells and asks its driver while a call runs, and the queue that carries it."""

import codecs
import faulthandler
import os
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...files import scratch
from ...identity.trace import Trace
from ...plugin.training import TrainingStep
from ...redaction import known_secrets
from ..methods import Method, Result
from .driver_files import DriverFiles

MAX_LOG_BYTES = 2**20
POLL_SECONDS = 0.25
LOG = "output"


@dataclass(frozen=True)
class Printed:
    """Text that the worker printed, and the position after it in the log.

    It names the secrets in that text, since the driver doesn't know those from a `.env` file.
    """

    text: str
    log_offset: int
    secrets: list[str]


@dataclass(frozen=True)
class IdleFit:
    """The fit has used almost no processor time for its whole time limit."""


Event = Printed | IdleFit | TrainingStep | Trace | Method[DriverFiles, Any]


class EventQueue:
    """A worker's events, which the driver polls. It captures this process's output in `folder`."""

    def __init__(self, folder: Path) -> None:
        with (folder / LOG).open("ab") as file:  # Unlike a pipe, a file survives a crash.
            for stream in (1, 2):
                os.dup2(file.fileno(), stream)
        sys.stdout = sys.stderr = open(2, "w", 1, "utf-8", "replace", closefd=False)  # noqa: SIM115
        faulthandler.enable(all_threads=False)
        self._log = (folder / LOG).open("rb", buffering=0)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._changed = threading.Condition()
        self._unanswered: list[tuple[Event, Future[Any]]] = []

    def put(self, event: Event) -> None:
        self._add(event)

    def ask(self, method: Method[DriverFiles, Result]) -> Result:
        """Have the driver call a method, and return its result. Raise its OSError."""
        answer: Result = self._add(method).result()
        if isinstance(answer, OSError):
            raise answer
        return answer

    def poll(self, answers: list[object]) -> list[Event]:
        """Take the driver's answer to each event of the last poll, and wait for new events."""
        with self._changed:
            for (_, future), answer in zip(self._unanswered, answers, strict=False):
                future.set_result(answer)
            del self._unanswered[: len(answers)]
            while not self._unanswered:
                self._changed.wait(POLL_SECONDS)
                self._read_log()
            return [event for event, _ in self._unanswered]

    def flush(self, error: str) -> None:
        """Wait until the driver has handled every event so far, and knows an error's secrets."""
        with self._changed:
            self._read_log(error)
            last = self._unanswered[-1:]
        for _, future in last:
            future.result()

    def _add(self, event: Event) -> Future[Any]:
        with self._changed:
            self._unanswered.append((event, future := Future[Any]()))
            self._changed.notify()
        return future

    def _read_log(self, error: str = "") -> None:
        text = self._decoder.decode(self._log.read(MAX_LOG_BYTES))
        if text or error:
            secrets = [secret for secret in known_secrets() if secret in text or secret in error]
            self.put(Printed(text, self._log.tell(), secrets))


def read_log_tail(folder: str, start: int) -> str:
    """Return the part of a dead worker's log that was not sent, and delete its folder."""
    said = b""
    with suppress(OSError), Path(folder, LOG).open("rb") as file:
        file.seek(max(start, file.seek(0, os.SEEK_END) - MAX_LOG_BYTES))
        said = file.read()
    scratch.remove(Path(folder))
    return said.decode(errors="replace")
