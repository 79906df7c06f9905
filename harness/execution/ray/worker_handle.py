"""The driver's side of one worker: sending it calls, and handling its events."""

import time
from collections import ChainMap
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ...observer import Observer
from ...redaction import remember
from ..failures import WorkerDiedError
from ..messages import ModelInstance
from ..methods import Method, Result
from ..tasks import Call, FitCall, Task, WorkerLoss
from .driver_files import DriverFiles
from .events import Event, IdleFit, Printed
from .transfer import pack
from .worker_actor import Actor, WorkerConfig

MAX_PENDING_CALLS = 2
"""The next batch then reaches the worker before the current one ends."""
SILENT_FIT_FACTOR = 48
"""A fit that is busy and reports nothing has this many times the time limit: 12 hours."""
FIRST_CALL_SECONDS = 60
"""Added to the time limit for a call that must import the submission or build the model."""
MAX_START_SECONDS = 5.0


@dataclass(eq=False)
class PendingCall:
    """A call that was sent and has not finished, with the files that the worker may ask for."""

    task: Task
    call: Call
    loads_model: bool
    files: DriverFiles


class WorkerHandle:
    """The driver's view of one Ray actor: its node, its pending calls and when it last answered.

    Args:
        allowed: The driver's files that it may read.
        watch: Passes a future's result to a function, or replaces the worker if it has none.
    """

    def __init__(
        self,
        actor: Actor,
        config: WorkerConfig,
        allowed: set[str],
        observer: Observer,
        watch: Callable[["WorkerHandle", Future[Any], Callable[[Any], None]], None],
    ) -> None:
        self.actor, self.config = actor, config
        self.node = ""
        """The id of its node, or "" until it has started."""
        self.folder, self.log_offset = "", 0
        self.last_progress = time.monotonic()
        self.start_seconds = 2.0
        """What another worker in its place would cost, which its first call shows."""
        self.pending: list[PendingCall] = []
        self.load: ModelInstance | None = None
        self.driver_thread: int | None = None
        """The thread whose model it holds."""
        self.group: Task | None = None
        """The fit on several workers that it was started for. It does nothing else."""
        self._allowed, self._observer, self._watch = allowed, observer, watch
        self.has_answered = self._is_idle_in_fit = False
        self.when_done(actor.location.remote().future(), self._start)
        self._poll([])

    @property
    def accepts_call(self) -> bool:
        if not self.node or len(self.pending) >= MAX_PENDING_CALLS:
            return False
        return not any(pending.call.exclusive for pending in self.pending)

    def seconds_since_progress(self) -> float:
        return time.monotonic() - self.last_progress

    def when_done(self, future: Future[Result], handle: Callable[[Result], None]) -> None:
        """Pass the result of one of the actor's methods to `handle`, in the scheduler's thread."""
        self._watch(self, future, handle)

    def send(self, task: Task, call: Call, cached: set[str] | None) -> None:
        """Send a call. `cached` has the blobs on its node, or is None on the driver's machine."""
        work, loads_model = call.work, task.load is not self.load
        files = DriverFiles(self._allowed, {}, work.folder if isinstance(work, FitCall) else None)
        result = self.actor.run.remote(
            work if cached is None else pack(work, cached, files),
            task.load if loads_model else None,
        )
        if not self.pending:
            self.last_progress = time.monotonic()
        self.pending.append(PendingCall(task, call, loads_model, files))
        self.load, self.driver_thread = task.load, task.driver_thread if task.load else None
        task.pending += 1
        self.when_done(result.future(), partial(self._finish, self.pending[-1]))

    def overdue(self) -> WorkerLoss | None:
        """Return why the worker counts as hung, or None if it does not."""
        if not self.pending:
            return None
        oldest, limit = self.pending[0], self.config.time_limit
        if self._is_idle_in_fit:
            return self._hang(f"stood idle in fit() for {limit:,.0f} s")
        is_fit = isinstance(oldest.call.work, FitCall)
        limit *= SILENT_FIT_FACTOR if is_fit else oldest.call.time_factor
        if oldest.loads_model or not self.has_answered:
            limit += FIRST_CALL_SECONDS
        if self.seconds_since_progress() > limit:
            return self._hang(f"gave no answer in {limit:,.0f} s")
        return None

    def return_calls(self, loss: WorkerLoss | None) -> None:
        """Give the pending calls back to their tasks. Only the oldest had begun, and is blamed."""
        while self.pending:
            newest = self.pending.pop()
            newest.task.pending -= 1
            newest.task.lose(newest.call, None if self.pending else loss)

    def _hang(self, what: str) -> WorkerLoss:
        error = WorkerDiedError(
            f"{self.config.source.path.name}: the model {what}",
            'If it needs that long, give it more seconds: needs = {"time_limit": 3600}',
        )
        return WorkerLoss(error, failures=2)

    def _start(self, location: tuple[str, str]) -> None:
        (self.node, self.folder), self.last_progress = location, time.monotonic()

    def _finish(self, finished: PendingCall, result: object) -> None:
        if not self.has_answered:
            self.start_seconds = min(1 + self.seconds_since_progress(), MAX_START_SECONDS)
        self.last_progress, self.has_answered, self._is_idle_in_fit = time.monotonic(), True, False
        self.pending.remove(finished)
        finished.task.pending -= 1
        finished.task.finish(finished.call, result, self)

    def _poll(self, events: list[Event]) -> None:
        """Handle some events, and send their answers with the request for more."""
        answers = [self._handle(event) for event in events]
        self.when_done(self.actor.poll.remote(answers).future(), self._poll)

    def _handle(self, event: Event) -> object:
        match event:
            case Method():
                return self._answer(event)
            case Printed():
                for secret in event.secrets:
                    remember(secret)
                self.log_offset = event.log_offset
                self._observer.printed(event.text)
            case IdleFit():
                self._is_idle_in_fit |= self.seconds_since_progress() >= self.config.time_limit
            case _:  # A fit's report.
                self.last_progress = time.monotonic()
                if self.pending and isinstance(self.pending[0].call.work, FitCall):
                    self.pending[0].task.emit(event)
        return None

    def _answer(self, method: Method[DriverFiles, object]) -> object:
        if method.function in (DriverFiles.blobs, DriverFiles.piece):
            self.last_progress = time.monotonic()
        files = self.pending[0].files if self.pending else DriverFiles(self._allowed)
        # The next call may ask before the result of the oldest one has arrived.
        blobs = ChainMap(*(one.files.named_blobs for one in self.pending))
        try:
            return method(replace(files, named_blobs=blobs))
        except OSError as error:
            return error
