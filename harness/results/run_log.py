"""Writing down how attempts are going, so that another terminal can watch or cancel them."""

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
BEAT_SECONDS = 15.0
KEPT_OUTPUT = 2**20
"""Characters from the start of an attempt's output, and as many from its end."""


class RunLogger(Observer):
    """One attempt. It passes what it hears on to `observer`, after `prefix`.

    With a prefix, what the submission prints is only kept, since it would mix with others'.
    """

    def __init__(self, attempt: Attempt, observer: Observer, prefix: str) -> None:
        self.attempt, self._observer, self._prefix = attempt, observer, prefix
        self.on_cancel: Callable[[], None] | None = None
        self._doing: dict[int, str] = {}
        self._lock = threading.Lock()
        self._unwritten, self._pieces, self._written, self._cut = "", 0, 0, 0

    def progress(self, label: str, done: int, total: int | None, detail: str = "") -> None:
        steps = f": {done:,} of {total:,}" if total else f": {done:,}" * bool(done)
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
            room = max(KEPT_OUTPUT - self._written, 0)
            if (over := len(self._unwritten) - room - 2 * KEPT_OUTPUT) > 0:
                end = self._unwritten[room + over + KEPT_OUTPUT :].partition("\n")[2]
                self._cut += len(self._unwritten) - room - len(end)
                self._unwritten = self._unwritten[:room] + end

    def page(self) -> tuple[dict[str, Any], str]:
        """Return its row as it stands, and the output that is due, which `turn` then drops."""
        fields = self.attempt.model_dump(exclude={"heard", "cancelling"})
        over = fields["state"] not in UNDER_WAY
        fields["doing"] = "" if over else "; ".join(self._doing.copy().values())
        with self._lock:
            head = self._unwritten[: max(KEPT_OUTPUT - self._written, 0)]
            # Whole lines, so that no password is split between pieces.
            return fields, self._unwritten if over else head[: head.rfind("\n") + 1]

    def piece(self, text: str) -> Printed:
        room = max(KEPT_OUTPUT - self._written, 0)
        if self._cut and len(text) > room:
            text = f"{text[:room]}\n[{self._cut:,} characters are left out.]\n{text[room:]}"
        return Printed(attempt_id=self.attempt.id, place=self._pieces, text=text)

    def turn(self, text: str) -> None:
        with self._lock:
            self._unwritten, self._written = self._unwritten[len(text) :], self._written + len(text)
            self._pieces += bool(text)


class RunLog:
    """The attempts of one command. A database that is away for a while holds up none of them."""

    def __init__(self, observer: Observer) -> None:
        self.batch, self._observer = uuid.uuid4().hex[:8], observer
        self._diaries: list[RunLogger] = []
        self._pages: dict[str, dict[str, Any]] = {}
        self._over, self._writing = threading.Event(), threading.Lock()
        self._wrote = self._beat = 0.0
        self._thread = threading.Thread(target=self._keep, name="journal", daemon=True)

    def open(self, name: str, command: str, prefix: str) -> RunLogger:
        attempt = Attempt(
            id=uuid.uuid4().hex[:8],
            batch=self.batch,
            name=name,
            command=command,
            host=socket.gethostname(),
        )
        self._diaries.append(RunLogger(attempt, self._observer, prefix))
        return self._diaries[-1]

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
        self._over.set()
        for attempt in (d.attempt for d in self._diaries if d.attempt.state in UNDER_WAY):
            attempt.state = "failed" if isinstance(error, Exception) else "interrupted"
            attempt.failed = attempt.failed | {"*": str(error or "") or "It was interrupted."}
        with suppress(GaitbenchError):
            self.write() if error else with_retries(self.write)

    def write(self) -> None:
        with self._writing:
            beat = time.monotonic() - self._beat > BEAT_SECONDS
            due = [
                (diary, fields, text)
                for diary in self._diaries
                for fields, text in [diary.page()]
                if text
                or fields != self._pages.get(fields["id"])
                or (beat and fields["state"] in UNDER_WAY)
            ]
            if due:
                self._store(due)
            for diary, fields, text in due:
                self._pages[fields["id"]] = fields
                diary.turn(text)
            self._wrote = time.monotonic()
            self._beat = self._wrote if beat else self._beat

    def _store(self, due: list[tuple[RunLogger, dict[str, Any], str]]) -> None:
        with transaction(write=True) as session:
            for diary, fields, text in due:
                row = session.get(Attempt, fields["id"]) or Attempt(**fields)
                session.add(row.sqlmodel_update(fields | {"heard": now()}))
                session.flush()
                if text:
                    session.merge(diary.piece(text))

    def _keep(self) -> None:
        while not self._over.wait(LOOK_SECONDS):
            with suppress(GaitbenchError):
                self._obey()
                if time.monotonic() - self._wrote >= WRITE_SECONDS:
                    self.write()

    def _obey(self) -> None:
        asked = select(Attempt.id).where(Attempt.batch == self.batch, col(Attempt.cancelling))
        with transaction() as session:
            cancelled = set(session.exec(asked))
        for diary in self._diaries:
            if diary.attempt.id in cancelled and diary.on_cancel:
                diary.on_cancel()
