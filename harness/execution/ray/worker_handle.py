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
from ..recipes import ModelInstance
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
    parcels: dict[str, Any] = field(default_factory=dict)


class WorkerHandle:
    """`node` is "" until it starts on one of `candidates`. `since` is when it last got on."""

    def __init__(
        self,
        team: "RayPool",
        actor: "Actor",
        briefing: WorkerConfig,
        share: Allocation,
        candidates: set[str],
        watch: Callable[["WorkerHandle", "Future[Any]"], None],
    ) -> None:
        self.team, self.actor, self.briefing, self.share = team, actor, briefing, share
        self.node, self.folder, self.read = "", "", 0
        self.candidates, self.since = candidates, time.monotonic()
        self.flying: deque[PendingCall] = deque()
        self.load: ModelInstance | None = None
        self.lane: int | None = None
        self.stuck: WorkerLoss | None = None
        self._watch, self._sent, self._ended = watch, 0, 0
        watch(self, actor.news())

    @property
    def has_room(self) -> bool:
        waiting = [flight.call.alone for flight in self.flying]
        return bool(self.node) and len(waiting) < CALLS_IN_FLIGHT and not any(waiting)

    def send(self, task: Task, call: Call, held: set[str] | None) -> None:
        """Send a call. `held` is what its node has kept, or None if it shares the driver's disk."""
        flight = PendingCall(task, call, task.load is not self.load)
        arguments: Any = call.arguments
        if held is not None:
            arguments, flight.parcels = self.team.depot.wrap(arguments, held)
        folder = task.folder if isinstance(task, FitTask) else None
        letter = ActorCall(call.method, arguments, task.load if flight.loads else None, folder)
        self._post(self._sent, letter)
        if not self.flying:
            self.since = time.monotonic()
        self.flying.append(flight)
        self.load, self.lane, self._sent = task.load, task.lane, self._sent + 1
        task.flying += 1

    def hear(self, news: Event) -> None:
        self._watch(self, self.actor.news())
        for name, *arguments in news:
            getattr(self, f"_{name}")(*arguments)

    def overdue(self) -> WorkerLoss | None:
        """Return the loss of a worker that hangs."""
        if self.stuck or not self.flying:
            return self.stuck
        flight, limit = self.flying[0], self.briefing.time_limit
        limit *= SILENT_FIT if isinstance(flight.task, FitTask) else flight.call.patience
        if flight.loads or not self._ended:
            limit += FIRST_CALL_SECONDS
        if time.monotonic() - self.since > limit:
            return self._hang(f"gave no answer in {limit:,.0f} s")
        return None

    def give_up(self, loss: WorkerLoss | None) -> None:
        """Hand its calls back. It works in order, so only the oldest had begun."""
        while self.flying:
            flight = self.flying.pop()
            flight.task.flying -= 1
            flight.task.lose(flight.call, None if self.flying else loss)

    def _hang(self, what: str) -> WorkerLoss:
        error = WorkerDiedError(
            f"{self.team.source.path.name}: the model {what}",
            'If it needs that long, give it more seconds: needs = {"time_limit": 3600}',
        )
        return WorkerLoss(error, strikes=2)

    def _post(self, address: Any, letter: Any) -> None:
        def failed(future: "Future[Any]") -> None:
            if future.exception():
                self._watch(self, future)

        self.actor.post(address, letter).add_done_callback(failed)

    # What follows is the news.

    def _ready(self, node: str, folder: str) -> None:
        self.node, self.folder, self.since = node, folder, time.monotonic()
        self.team.false_starts = 0

    def _revealed(self, secrets: list[str]) -> None:
        for secret in secrets:
            remember(secret)

    def _printed(self, text: str, read: int) -> None:
        self.read = read
        self.team.observer.printed(text)

    def _finished(self, result: Any) -> None:
        flight, now = self.flying.popleft(), time.monotonic()
        if not self._ended:
            self.team.start_seconds = min(1 + now - self.since, LONGEST_IDLE)
        self.since, self._ended = now, self._ended + 1
        flight.task.flying -= 1
        flight.task.finish(flight.call, result, self)

    def _stepped(self, step: TrainingStep) -> None:
        self.since = time.monotonic()
        if self.flying and isinstance(task := self.flying[0].task, FitTask):
            task.give(step)

    def _idled(self, seconds: float) -> None:
        if self.flying and time.monotonic() - self.since >= seconds:
            self.stuck = self._hang(f"stood idle in fit() for {seconds:,.0f} s")

    def _asked(self, ticket: str, question: str, *arguments: Any) -> None:
        try:
            answer = self._answer(question, *arguments)
        except OSError as error:
            answer = error
        self.since = time.monotonic() if question in ("parcels", "piece") else self.since
        self._post(ticket, answer)

    def _answer(self, question: str, *arguments: Any) -> Any:
        depot = self.team.depot
        if question in ("digest", "piece"):
            return getattr(depot, question)(*arguments)
        if question == "parcels":
            return depot.parcels(ChainMap(*(one.parcels for one in self.flying)), *arguments)
        flight = self.flying[0]
        assert isinstance(flight.task, FitTask)
        answer = getattr(CheckpointReceiver(flight.task.folder), question)(*arguments)
        if question == "checkpoints":
            depot.allow(answer.values())
        return answer
