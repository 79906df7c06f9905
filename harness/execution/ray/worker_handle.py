"""The driver's side of one worker: sending it calls, and handling its events."""

import time
from collections import ChainMap, deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, assert_never

from ...identity.trace import Trace
from ...observer import Observer
from ...plugin.training import TrainingStep
from ...redaction import remember
from ..failures import WorkerDiedError
from ..messages import ModelInstance
from ..tasks import Call, FitCall, Task, WorkerLoss
from .driver_files import DriverFiles
from .events import Event, IdleFit, Printed, Question, Secrets
from .placement import Allocation
from .start_actor import Actor
from .transfer import pack
from .worker_actor import WorkerConfig

MAX_PENDING_CALLS = 2
"""The next batch then reaches the worker before the current one ends."""
SILENT_FIT_FACTOR = 48
"""A fit that is busy and reports nothing has this many times the time limit: 12 hours."""
FIRST_CALL_SECONDS = 60
"""Added to the time limit for a call that must import the submission or build the model."""


@dataclass(eq=False)
class PendingCall:
    """A call that was sent and has not finished, with the files that the worker may ask for."""

    task: Task
    call: Call
    loads_model: bool
    files: DriverFiles
    result: Future[object]


class WorkerHandle:
    """The driver's view of one Ray actor: its node, its pending calls and when it last answered.

    Args:
        candidates: The nodes that Ray may start it on.
        allowed: The driver's files that it may read.
        watch: Is given each future of the actor's, and calls `update` when that is done.
    """

    def __init__(
        self,
        actor: Actor,
        config: WorkerConfig,
        allocation: Allocation,
        candidates: set[str],
        *,
        allowed: set[str],
        observer: Observer,
        watch: Callable[["WorkerHandle", Future[Any]], None],
    ) -> None:
        self.actor, self.config, self.allocation = actor, config, allocation
        self.candidates = candidates
        self.node = ""
        """The id of its node, or "" until it has started."""
        self.folder, self.log_offset = "", 0
        self.last_progress = time.monotonic()
        self.first_call_seconds: float | None = None
        self.pending: deque[PendingCall] = deque()
        self.load: ModelInstance | None = None
        self.driver_thread: int | None = None
        """The thread whose task it last worked on."""
        self.group: Task | None = None
        """The fit on several workers that it was started for. It does nothing else."""
        self._allowed, self._observer, self._watch = allowed, observer, watch
        self._idle_fit: WorkerLoss | None = None
        self._location, self._events = actor.location(), actor.poll()
        watch(self, self._location)
        watch(self, self._events)

    @property
    def accepts_call(self) -> bool:
        if not self.node or len(self.pending) >= MAX_PENDING_CALLS:
            return False
        return not any(pending.call.exclusive for pending in self.pending)

    def seconds_since_progress(self) -> float:
        return time.monotonic() - self.last_progress

    def send(self, task: Task, call: Call, cached: set[str] | None) -> None:
        """Send a call. `cached` has the blobs on its node, or is None on the driver's machine."""
        work, loads_model = call.work, task.load is not self.load
        files = DriverFiles(self._allowed, {}, work.folder if isinstance(work, FitCall) else None)
        result = self.actor.run(
            work if cached is None else pack(work, cached, files),
            task.load if loads_model else None,
        )
        if not self.pending:
            self.last_progress = time.monotonic()
        self.pending.append(PendingCall(task, call, loads_model, files, result))
        self.load, self.driver_thread = task.load, task.driver_thread
        task.pending += 1
        self._watch(self, result)

    def update(self) -> BaseException | None:
        """Handle whatever the actor has returned. If it has died, return Ray's error."""
        if not self.node and succeeded(self._location):
            (self.node, self.folder), self.last_progress = self._location.result(), time.monotonic()
        while self.pending and succeeded(self.pending[0].result):
            self._finish(self.pending.popleft())
        if succeeded(self._events):
            for event in self._events.result():
                self._handle(event)
            self._events = self.actor.poll()
            self._watch(self, self._events)
        futures: list[Future[Any]] = [self._events, *(one.result for one in self.pending)]
        return next(filter(None, (one.exception() for one in futures if one.done())), None)

    def overdue(self) -> WorkerLoss | None:
        """Return why the worker counts as hung, or None if it does not."""
        if self._idle_fit or not self.pending:
            return self._idle_fit
        oldest, limit = self.pending[0], self.config.time_limit
        is_fit = isinstance(oldest.call.work, FitCall)
        limit *= SILENT_FIT_FACTOR if is_fit else oldest.call.time_factor
        if oldest.loads_model or self.first_call_seconds is None:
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

    def _finish(self, finished: PendingCall) -> None:
        if self.first_call_seconds is None:
            self.first_call_seconds = self.seconds_since_progress()
        self.last_progress = time.monotonic()
        finished.task.pending -= 1
        finished.task.finish(finished.call, finished.result.result(), self)

    def _handle(self, event: Event) -> None:
        match event:
            case Secrets(values):
                for secret in values:
                    remember(secret)
            case Printed(text, log_offset):
                self.log_offset = log_offset
                self._observer.printed(text)
            case TrainingStep() | Trace():
                self.last_progress = time.monotonic()
                if self.pending and isinstance(self.pending[0].call.work, FitCall):
                    self.pending[0].task.emit(event)
            case IdleFit(seconds):
                if self.pending and self.seconds_since_progress() >= seconds:
                    self._idle_fit = self._hang(f"stood idle in fit() for {seconds:,.0f} s")
            case Question():
                self._watch(self, self.actor.answer(event.ticket, self._answer(event)))
            case _:
                assert_never(event)

    def _answer(self, question: Question) -> object:
        if question.method.function in (DriverFiles.blobs, DriverFiles.piece):
            self.last_progress = time.monotonic()
        files = self.pending[0].files if self.pending else DriverFiles(self._allowed)
        # The next call may ask before the result of the oldest one has arrived.
        blobs = ChainMap(*(one.files.named_blobs for one in self.pending))
        try:
            return question.method(replace(files, named_blobs=blobs))
        except OSError as error:
            return error


def succeeded(future: Future[Any]) -> bool:
    return future.done() and not future.exception()
