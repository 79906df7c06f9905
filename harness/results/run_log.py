"""Storing attempts' progress and output, so that another terminal can watch or cancel them."""

import socket
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from types import TracebackType
from typing import Any, Self

from sqlmodel import col, select

from ..errors import GaitbenchError
from ..observer import Observer
from .attempts import UNDER_WAY
from .db.database import transaction, with_retries
from .db.tables import Attempt, Printed, now

LOOK_SECONDS = 1.0
WRITE_SECONDS = 2.0
HEARTBEAT_SECONDS = 15.0
KEPT_OUTPUT = 2**20
"""Characters from the start of an attempt's output, and as many from its end."""


class RunLogger(Observer):
    """The observer of one attempt. It keeps its output, and passes everything on to `observer`.

    With a `prefix`, several attempts share the terminal. Messages then start with the prefix, and
    what the submission prints is kept but not shown.
    """

    def __init__(self, attempt: Attempt, observer: Observer, prefix: str) -> None:
        self.attempt, self._observer, self._prefix = attempt, observer, prefix
        self.on_cancel: Callable[[], None] | None = None
        self._doing: dict[int, str] = {}
        self._lock = threading.Lock()
        self._unwritten, self._pieces, self._written, self._cut = "", 0, 0, 0

    def progress(self, label: str, done: int, total: int | None, detail: str = "") -> None:
        steps = f": {done:,} of {total:,}" if total else f": {done:,}" if done else ""
        self._doing[threading.get_ident()] = f"{label}{steps}"
        if total and done >= total:
            del self._doing[threading.get_ident()]
            self.overheard(f"{label}: done.\n")
        self._observer.progress(self._prefix + label, done, total, detail)

    def rest(self) -> None:
        self._doing.pop(threading.get_ident(), None)
        self._observer.rest()

    def say(self, text: str) -> None:
        self.overheard(f"{text}\n")
        self._observer.say(self._prefix + text.lstrip() if self._prefix else text)

    def printed(self, text: str) -> None:
        self.overheard(text)
        if not self._prefix:
            self._observer.printed(text)

    def overheard(self, text: str) -> None:
        with self._lock:
            self._unwritten += text
            head_space = max(KEPT_OUTPUT - self._written, 0)
            if (over := len(self._unwritten) - head_space - 2 * KEPT_OUTPUT) > 0:
                end = self._unwritten[head_space + over + KEPT_OUTPUT :].partition("\n")[2]
                self._cut += len(self._unwritten) - head_space - len(end)
                self._unwritten = self._unwritten[:head_space] + end

    def unstored(self) -> tuple[dict[str, Any], str]:
        """Return the attempt's fields, and the output that should be stored next."""
        fields = self.attempt.model_dump(exclude={"heard", "cancelling"})
        over = fields["state"] not in UNDER_WAY
        fields["doing"] = "" if over else "; ".join(self._doing.copy().values())
        with self._lock:
            head = self._unwritten[: max(KEPT_OUTPUT - self._written, 0)]
            # Whole lines, so that no password is split between pieces.
            return fields, self._unwritten if over else head[: head.rfind("\n") + 1]

    def output_row(self, text: str) -> Printed:
        """Return some output as a row, with a note where its middle was left out."""
        head_space = max(KEPT_OUTPUT - self._written, 0)
        if self._cut and len(text) > head_space:
            note = f"\n[{self._cut:,} characters are left out.]\n"
            text = text[:head_space] + note + text[head_space:]
        return Printed(attempt_id=self.attempt.id, place=self._pieces, text=text)

    def mark_stored(self, text: str) -> None:
        """Drop the output that has been stored."""
        with self._lock:
            self._unwritten, self._written = self._unwritten[len(text) :], self._written + len(text)
            self._pieces += bool(text)


class RunLog:
    """The attempts of one command. A thread stores them, so a slow database delays none."""

    def __init__(self, observer: Observer) -> None:
        self.batch, self._observer = uuid.uuid4().hex[:8], observer
        self._loggers: list[RunLogger] = []
        self._stored: dict[str, dict[str, Any]] = {}
        self._ended, self._writing = threading.Event(), threading.Lock()
        self._wrote = self._last_heartbeat = 0.0
        self._thread = threading.Thread(target=self._store_regularly, name="run-log", daemon=True)

    def open(self, name: str, command: str, prefix: str) -> RunLogger:
        """Add an attempt, and return its observer."""
        attempt = Attempt(
            id=uuid.uuid4().hex[:8],
            batch=self.batch,
            name=name,
            command=command,
            host=socket.gethostname(),
        )
        self._loggers.append(RunLogger(attempt, self._observer, prefix))
        return self._loggers[-1]

    def __enter__(self) -> Self:
        self.write()  # A database that can't be used should stop the run before it starts.
        self._thread.start()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self._ended.set()
        for attempt in (one.attempt for one in self._loggers if one.attempt.state in UNDER_WAY):
            attempt.state = "failed" if isinstance(error, Exception) else "interrupted"
            attempt.failed = attempt.failed | {"*": str(error or "") or "It was interrupted."}
        with suppress(GaitbenchError):
            if error:
                self.write()
            else:
                with_retries(self.write)

    def write(self) -> None:
        """Store what has changed, and show regularly that the command is alive."""
        with self._writing:
            heartbeat = time.monotonic() - self._last_heartbeat > HEARTBEAT_SECONDS
            due = [
                (logger, fields, text)
                for logger in self._loggers
                for fields, text in [logger.unstored()]
                if text
                or fields != self._stored.get(fields["id"])
                or (heartbeat and fields["state"] in UNDER_WAY)
            ]
            if due:
                self._store(due)
            for logger, fields, text in due:
                self._stored[fields["id"]] = fields
                logger.mark_stored(text)
            self._wrote = time.monotonic()
            self._last_heartbeat = self._wrote if heartbeat else self._last_heartbeat

    def _store(self, due: list[tuple[RunLogger, dict[str, Any], str]]) -> None:
        with transaction(write=True) as session:
            for logger, fields, text in due:
                row = session.get(Attempt, fields["id"]) or Attempt(**fields)
                session.add(row.sqlmodel_update(fields | {"heard": now()}))
                session.flush()
                if text:
                    session.merge(logger.output_row(text))

    def _store_regularly(self) -> None:
        while not self._ended.wait(LOOK_SECONDS):
            with suppress(GaitbenchError):
                self._cancel_if_asked()
                if time.monotonic() - self._wrote >= WRITE_SECONDS:
                    self.write()

    def _cancel_if_asked(self) -> None:
        asked = select(Attempt.id).where(Attempt.batch == self.batch, col(Attempt.cancelling))
        with transaction() as session:
            cancelled = set(session.exec(asked))
        for logger in self._loggers:
            if logger.attempt.id in cancelled and logger.on_cancel:
                logger.on_cancel()
