"""What a worker tells and asks its driver while a call runs, and the queue that carries it."""

import codecs
import faulthandler
import os
import sys
import threading
import uuid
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
    """Text that the worker printed, and the position after it in the log."""

    text: str
    log_offset: int


@dataclass(frozen=True)
class Secrets:
    """Secrets in the worker's output that only it knows, such as those from a `.env` file."""

    values: list[str]


@dataclass(frozen=True)
class IdleFit:
    """The fit has used almost no processor time for this long."""

    seconds: float


@dataclass(frozen=True)
class Question:
    """A call of the driver's `DriverFiles`. Its result goes back under the ticket."""

    ticket: str
    method: Method[DriverFiles, Any]


Event = Printed | Secrets | IdleFit | Question | TrainingStep | Trace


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
        self._waiting: list[Event] = []
        self._added = self._sent = self._handled = 0
        self._answers: dict[str, Future[Any]] = {}

    def put(self, event: Event) -> None:
        with self._changed:
            self._waiting.append(event)
            self._added += 1
            self._changed.notify_all()

    def ask(self, method: Method[DriverFiles, Result]) -> Result:
        """Have the driver call a method, and return its result. Raise its OSError."""
        ticket, answer = uuid.uuid4().hex, Future[Result]()
        self._answers[ticket] = answer
        self.put(Question(ticket, method))
        return answer.result()

    def answer(self, ticket: str, result: object) -> None:
        answer = self._answers.pop(ticket)
        if isinstance(result, OSError):
            answer.set_exception(result)
        else:
            answer.set_result(result)

    def poll(self) -> list[Event]:
        """Wait for events, and return them. The driver polls again when it has handled them."""
        with self._changed:
            self._handled = self._sent
            self._changed.notify_all()
            while not self._waiting:
                self._changed.wait(POLL_SECONDS)
                self._read_log()
            events, self._waiting, self._sent = self._waiting, [], self._added
            return events

    def flush(self, error: str = "") -> None:
        """Wait until the driver has handled every event so far, and knows an error's secrets."""
        with self._changed:
            self._read_log()
            self._put_secrets(error)
            added = self._added
            self._changed.wait_for(lambda: self._handled >= added)

    def _put_secrets(self, text: str) -> None:
        if text and (found := [secret for secret in known_secrets() if secret in text]):
            self.put(Secrets(found))

    def _read_log(self) -> None:
        if text := self._decoder.decode(self._log.read(MAX_LOG_BYTES)):
            self._put_secrets(text)
            self.put(Printed(text, self._log.tell()))


def read_log_tail(folder: str, start: int) -> str:
    """Return the part of a dead worker's log that was not sent, and delete its folder."""
    said = b""
    with suppress(OSError), Path(folder, LOG).open("rb") as file:
        file.seek(max(start, file.seek(0, os.SEEK_END) - MAX_LOG_BYTES))
        said = file.read()
    scratch.remove(Path(folder))
    return said.decode(errors="replace")
