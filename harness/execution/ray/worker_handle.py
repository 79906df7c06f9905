"""A worker as the driver sees it: the calls that it has, and what to do with its news."""

import time
from collections import ChainMap, deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ...plugin.training import TrainingStep
from ...redaction import remember
from ..failures import WorkerDiedError
from ..messages import ModelInstance
from ..tasks import Call, FitTask, Task, WorkerLoss
from .checkpoints import CheckpointReceiver
from .placement import Allocation
from .worker_actor import ActorCall, Event, WorkerConfig

if TYPE_CHECKING:
    from .cluster import Actor
    from .ray_pool import RayPool

CALLS_IN_FLIGHT = 2  # So that the next batch is there when one ends.
LONGEST_IDLE = 5.0
SILENT_FIT = 48
"""A fit that is busy and reports nothing has this many times the time limit: 12 hours."""
FIRST_CALL_SECONDS = 60
"""Added to the time limit for a call that must import the submission or build the model."""


@dataclass(eq=False)
class PendingCall:
    task: Task
    call: Call
    loads: bool
    blobs: dict[str, Any] = field(default_factory=dict)


class WorkerHandle:
    """`node` is "" until it starts on one of `candidates`. `since` is when it last got on."""

    def __init__(
        self,
        pool: "RayPool",
        actor: "Actor",
        config: WorkerConfig,
        share: Allocation,
        candidates: set[str],
        watch: Callable[["WorkerHandle", "Future[Any]"], None],
    ) -> None:
        self.pool, self.actor, self.config, self.share = pool, actor, config, share
        self.node, self.folder, self.read = "", "", 0
        self.candidates, self.since = candidates, time.monotonic()
        self.pending: deque[PendingCall] = deque()
        self.load: ModelInstance | None = None
        self.driver_thread: int | None = None
        self.stuck: WorkerLoss | None = None
        self._watch, self._sent, self._ended = watch, 0, 0
        watch(self, actor.news())

    @property
    def has_room(self) -> bool:
        waiting = [pending_call.call.alone for pending_call in self.pending]
        return bool(self.node) and len(waiting) < CALLS_IN_FLIGHT and not any(waiting)

    def send(self, task: Task, call: Call, held: set[str] | None) -> None:
        """Send a call. `held` is what its node has kept, or None if it shares the driver's disk."""
        pending_call = PendingCall(task, call, task.load is not self.load)
        arguments: Any = call.arguments
        if held is not None:
            arguments, pending_call.blobs = self.pool.blobs.wrap(arguments, held)
        folder = task.folder if isinstance(task, FitTask) else None
        message = ActorCall(
            call.method, arguments, task.load if pending_call.loads else None, folder
        )
        self._post(self._sent, message)
        if not self.pending:
            self.since = time.monotonic()
        self.pending.append(pending_call)
        self.load, self.driver_thread, self._sent = task.load, task.driver_thread, self._sent + 1
        task.pending += 1

    def hear(self, news: Event) -> None:
        self._watch(self, self.actor.news())
        for name, *arguments in news:
            getattr(self, f"_{name}")(*arguments)

    def overdue(self) -> WorkerLoss | None:
        """Return the loss of a worker that hangs."""
        if self.stuck or not self.pending:
            return self.stuck
        pending_call, limit = self.pending[0], self.config.time_limit
        limit *= (
            SILENT_FIT if isinstance(pending_call.task, FitTask) else pending_call.call.patience
        )
        if pending_call.loads or not self._ended:
            limit += FIRST_CALL_SECONDS
        if time.monotonic() - self.since > limit:
            return self._hang(f"gave no answer in {limit:,.0f} s")
        return None

    def give_up(self, loss: WorkerLoss | None) -> None:
        """Hand its calls back. It works in order, so only the oldest had begun."""
        while self.pending:
            pending_call = self.pending.pop()
            pending_call.task.pending -= 1
            pending_call.task.lose(pending_call.call, None if self.pending else loss)

    def _hang(self, what: str) -> WorkerLoss:
        error = WorkerDiedError(
            f"{self.pool.source.path.name}: the model {what}",
            'If it needs that long, give it more seconds: needs = {"time_limit": 3600}',
        )
        return WorkerLoss(error, failures=2)

    def _post(self, address: Any, message: Any) -> None:
        def failed(future: "Future[Any]") -> None:
            if future.exception():
                self._watch(self, future)

        self.actor.post(address, message).add_done_callback(failed)

    # What follows is the news.

    def _ready(self, node: str, folder: str) -> None:
        self.node, self.folder, self.since = node, folder, time.monotonic()
        self.pool.false_starts = 0

    def _revealed(self, secrets: list[str]) -> None:
        for secret in secrets:
            remember(secret)

    def _printed(self, text: str, read: int) -> None:
        self.read = read
        self.pool.observer.printed(text)

    def _finished(self, result: Any) -> None:
        pending_call, now = self.pending.popleft(), time.monotonic()
        if not self._ended:
            self.pool.start_seconds = min(1 + now - self.since, LONGEST_IDLE)
        self.since, self._ended = now, self._ended + 1
        pending_call.task.pending -= 1
        pending_call.task.finish(pending_call.call, result, self)

    def _stepped(self, step: TrainingStep) -> None:
        self.since = time.monotonic()
        if self.pending and isinstance(task := self.pending[0].task, FitTask):
            task.give(step)

    def _idled(self, seconds: float) -> None:
        if self.pending and time.monotonic() - self.since >= seconds:
            self.stuck = self._hang(f"stood idle in fit() for {seconds:,.0f} s")

    def _asked(self, ticket: str, question: str, *arguments: Any) -> None:
        try:
            answer = self._answer(question, *arguments)
        except OSError as error:
            answer = error
        self.since = time.monotonic() if question in ("blobs", "piece") else self.since
        self._post(ticket, answer)

    def _answer(self, question: str, *arguments: Any) -> Any:
        blobs = self.pool.blobs
        if question in ("digest", "piece"):
            return getattr(blobs, question)(*arguments)
        if question == "blobs":
            return blobs.blobs(ChainMap(*(one.blobs for one in self.pending)), *arguments)
        pending_call = self.pending[0]
        assert isinstance(pending_call.task, FitTask)
        answer = getattr(CheckpointReceiver(pending_call.task.folder), question)(*arguments)
        if question == "checkpoints":
            blobs.allow(answer.values())
        return answer
