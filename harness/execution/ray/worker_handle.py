"""The driver's side of one worker: sending it calls, and handling its events."""

import time
from collections import ChainMap, deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from ...observer import Observer
from ...plugin.training import TrainingStep
from ...redaction import remember
from ..failures import WorkerDiedError
from ..messages import ModelInstance
from ..tasks import Call, FitTask, Task, WorkerLoss
from .checkpoints import CheckpointReceiver
from .placement import Allocation
from .start_actor import Actor
from .transfer import BlobServer
from .worker_actor import ActorCall, Event, WorkerConfig

MAX_PENDING_CALLS = 2
"""The next batch then reaches the worker before the current one ends."""
SILENT_FIT_FACTOR = 48
"""A fit that is busy and reports nothing has this many times the time limit: 12 hours."""
FIRST_CALL_SECONDS = 60
"""Added to the time limit for a call that must import the submission or build the model."""


@dataclass(eq=False)
class PendingCall:
    """A call that was sent and has not finished, with the blobs that the worker may ask for."""

    task: Task
    call: Call
    loads_model: bool
    blobs: dict[str, Any] = field(default_factory=dict)


class WorkerHandle:
    """The driver's view of one Ray actor: its node, its pending calls and when it last answered.

    Args:
        candidates: The nodes that Ray may start it on.
        watch: Is given each future of the actor's, and passes its events to `receive`.
    """

    def __init__(
        self,
        actor: Actor,
        config: WorkerConfig,
        allocation: Allocation,
        candidates: set[str],
        *,
        blobs: BlobServer,
        observer: Observer,
        watch: Callable[["WorkerHandle", "Future[Any]"], None],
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
        self._blobs, self._observer, self._watch = blobs, observer, watch
        self._idle_fit: WorkerLoss | None = None
        self._calls_sent = 0
        watch(self, actor.events())

    @property
    def accepts_call(self) -> bool:
        if not self.node or len(self.pending) >= MAX_PENDING_CALLS:
            return False
        return not any(pending.call.exclusive for pending in self.pending)

    def seconds_since_progress(self) -> float:
        return time.monotonic() - self.last_progress

    def send(self, task: Task, call: Call, cached: set[str] | None) -> None:
        """Send a call. `cached` has the blobs on its node, or is None on the driver's machine."""
        pending = PendingCall(task, call, loads_model=task.load is not self.load)
        arguments: Any = call.arguments
        if cached is not None:
            arguments, pending.blobs = self._blobs.wrap(arguments, cached)
        load = task.load if pending.loads_model else None
        folder = task.folder if isinstance(task, FitTask) else None
        self._post(self._calls_sent, ActorCall(call.method, arguments, load, folder))
        if not self.pending:
            self.last_progress = time.monotonic()
        self.pending.append(pending)
        self.load, self.driver_thread = task.load, task.driver_thread
        self._calls_sent += 1
        task.pending += 1

    def receive(self, events: list[Event]) -> None:
        """Ask for the next events, and handle these."""
        self._watch(self, self.actor.events())
        for name, *arguments in events:
            getattr(self, f"_on_{name}")(*arguments)

    def overdue(self) -> WorkerLoss | None:
        """Return why the worker counts as hung, or None if it does not."""
        if self._idle_fit or not self.pending:
            return self._idle_fit
        oldest, limit = self.pending[0], self.config.time_limit
        limit *= SILENT_FIT_FACTOR if isinstance(oldest.task, FitTask) else oldest.call.time_factor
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

    def _post(self, address: Any, message: Any) -> None:
        def report_failure(future: "Future[Any]") -> None:
            if future.exception():
                self._watch(self, future)

        self.actor.post(address, message).add_done_callback(report_failure)

    # One method for each event that a `WorkerActor` sends.

    def _on_ready(self, node: str, folder: str) -> None:
        self.node, self.folder, self.last_progress = node, folder, time.monotonic()

    def _on_secrets(self, secrets: list[str]) -> None:
        for secret in secrets:
            remember(secret)

    def _on_printed(self, text: str, log_offset: int) -> None:
        self.log_offset = log_offset
        self._observer.printed(text)

    def _on_finished(self, result: Any) -> None:
        finished = self.pending.popleft()
        if self.first_call_seconds is None:
            self.first_call_seconds = self.seconds_since_progress()
        self.last_progress = time.monotonic()
        finished.task.pending -= 1
        finished.task.finish(finished.call, result, self)

    def _on_step(self, step: TrainingStep) -> None:
        self.last_progress = time.monotonic()
        if self.pending and isinstance(task := self.pending[0].task, FitTask):
            task.emit(step)

    def _on_idle(self, seconds: float) -> None:
        if self.pending and self.seconds_since_progress() >= seconds:
            self._idle_fit = self._hang(f"stood idle in fit() for {seconds:,.0f} s")

    def _on_question(self, ticket: str, question: str, *arguments: Any) -> None:
        try:
            answer = self._answer(question, *arguments)
        except OSError as error:
            answer = error
        if question in ("blobs", "piece"):
            self.last_progress = time.monotonic()
        self._post(ticket, answer)

    def _answer(self, question: str, *arguments: Any) -> Any:
        if question in ("digest", "piece"):
            return getattr(self._blobs, question)(*arguments)
        if question == "blobs":
            return self._blobs.blobs(ChainMap(*(one.blobs for one in self.pending)), *arguments)
        task = self.pending[0].task
        assert isinstance(task, FitTask)
        answer = getattr(CheckpointReceiver(task.folder), question)(*arguments)
        if question == "checkpoints":
            self._blobs.allow(answer.values())
        return answer
