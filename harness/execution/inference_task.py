"""Sharing a model's inputs among workers that come and go."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Ints
from ..errors import GaitbenchError
from .failures import ModelError
from .inputs import Inputs
from .messages import ModelInstance
from .tasks import MAX_FAILURES, Call, Task, WorkerLoss, WorkerSlot

CALL_SECONDS = 0.25
"""Long enough to hide a call's overhead; short enough to show progress and to end together."""
CALLS_A_SECOND = 80
"""Calls grow longer than that where the driver would otherwise make more than this many."""
MOST_WALKS_A_CALL = 512
WORTH_A_WORKER = 1.0
"""Seconds of work for which one more worker is started, or a node is sent another's walks."""
FIRST_RECHECK = 64
"""A worker is checked again after this many inputs, each time they double, and at the end."""
UNHELD = ""


@dataclass(eq=False, kw_only=True)
class _InferenceCall(Call):
    inputs: Inputs
    batches: list[Ints]
    check: str = ""


@dataclass(frozen=True)
class InferenceResult:
    """What some inputs gave. With `check`, one of the preflight's causes, they are trial inputs."""

    places: Ints
    produced: Any
    check: str


class InferenceTask(Task):
    """Runs whole batches, so that timing never changes which walks share one.

    Args:
        options: What follows the inputs and the batch size in a call of `Worker.run`.
        trusted: The workers whose outputs are known to agree. It is added to.
        trial: Inputs that any other worker is given first. Each worker is given two of them again
            later, to show a model that changes as it is used. Without them, all go in one call.
        seconds_a_frame: A first guess.
    """

    def __init__(
        self,
        load: ModelInstance,
        inputs: Inputs,
        places: Ints,
        batch_size: int,
        *,
        options: tuple[Any, ...],
        trusted: set[Hashable],
        trial: tuple[Inputs, Ints] | None = None,
        seconds_a_frame: float = 0.0,
    ) -> None:
        super().__init__(load)
        self._inputs, self._size, self._options = inputs, batch_size, options
        self._trusted, self._trial = trusted, trial
        self._batches = np.split(places, range(batch_size, len(places), batch_size))
        starts = np.arange(0, len(places), batch_size)
        self._frames: list[int] = np.add.reduceat(inputs.lengths[places], starts).tolist()
        self._left, self._batches_left = sum(self._frames), len(self._batches)
        self._spent, self._done = seconds_a_frame, 1
        self._queues: dict[str, deque[int]] | None = None
        self._again: deque[_InferenceCall] = deque()
        self._failed, self._check_failures = False, 0.0
        self._given: Counter[Hashable] = Counter()
        self._checked_at: Counter[Hashable] = Counter()
        self._passed_over: set[Hashable] = set()

    def take(self, slot: WorkerSlot) -> Call | None:
        worker_counts, worker = sum(slot.worker_counts.values()), slot.worker
        if self.demand() and self._is_due_a_check(worker):
            self._checked_at[worker] = self._given[worker]
            return self._check("later")
        if not (self._batches_left or self._again):
            self._forget_lost_workers(worker)
            return None
        # The last calls go to whoever is free first, and never behind another.
        if not self.demand() or (slot.busy and (self._again or self._batches_left < worker_counts)):
            return None
        queue = None if self._again else self._queue(slot)
        if not (self._again or queue):
            return None
        if self._trial and worker not in self._trusted:
            return self._check("instance")
        if queue is None:
            share = self._again.popleft()
        else:
            batches = [self._batches[index] for index in self._draw(queue, worker_counts)]
            share = self._share(self._inputs, batches, self._size)
            share.alone = not self._trial
        if self._trial:
            self._given[worker] += sum(map(len, share.batches))
        return share

    def finish(self, call: Call, result: Any, worker: Hashable) -> None:
        assert isinstance(call, _InferenceCall)
        places = np.concatenate(call.batches)
        if isinstance(result, GaitbenchError):
            self._failed = True
            self.give(
                call.inputs.blame(result, places) if isinstance(result, ModelError) else result
            )
            return
        self._trusted.add(worker)
        self._check_failures = 0
        if not call.check:
            self._spent += result.seconds
            self._done += int(self._inputs.lengths[places].sum())
        self.give(InferenceResult(places, result, call.check))

    def lose(self, call: Call, loss: WorkerLoss | None) -> None:
        """Narrow the blame: from a call to its batches, and from a batch to its walks."""
        assert isinstance(call, _InferenceCall)
        call.failures += loss.failures if loss else 0
        call.alone |= bool(loss)
        (first, *others) = call.batches
        if call.check:
            # Each new worker meets the same trial, so its losses add up here.
            self._check_failures += call.failures
            if loss and self._check_failures >= 3 * MAX_FAILURES:
                self.finish(call, loss.error, None)
        elif loss and others:
            self._suspect(call.batches, self._size)
        elif loss and len(first) > 1 and call.failures >= MAX_FAILURES / 2:
            self._suspect(list(first[:, None]), 1)
        elif loss and call.failures >= MAX_FAILURES:
            self.finish(call, loss.error, None)
        else:
            self._again.appendleft(call)

    def demand(self) -> int:
        if self._failed:
            return 0
        worth = math.ceil(self._seconds(self._left) / WORTH_A_WORKER) if self._trial else 1
        calls = self._batches_left + len(self._again) or int(self._given != self._checked_at)
        return min(max(worth, 1), calls)

    def _is_due_a_check(self, worker: Hashable) -> bool:
        given, checked = self._given[worker], self._checked_at[worker]
        at_the_end = not (self._batches_left or self._again)
        return given > checked and (at_the_end or given >= max(FIRST_RECHECK, 2 * checked))

    def _check(self, cause: str) -> _InferenceCall:
        assert self._trial
        inputs, places = self._trial
        if cause == "later":
            places = np.unique(places[[0, -1]])
        share = self._share(inputs, [places], 1)
        share.check, share.alone = cause, cause == "instance"
        return share

    def _forget_lost_workers(self, worker: Hashable) -> None:
        """Stop waiting to check workers that are gone, as they are once the others offer twice."""
        if self.pending:
            return
        if worker in self._passed_over:
            self._checked_at = self._given.copy()
        self._passed_over.add(worker)

    def _suspect(self, batches: list[Ints], batch_size: int) -> None:
        # First in line, so that one of many deadly walks is found before the others are tried.
        self._again.extendleft(
            self._share(self._inputs, [one], batch_size) for one in batches[::-1]
        )

    def _seconds(self, frames: int) -> float:
        return frames * self._spent / self._done

    def _share(self, inputs: Inputs, batches: Sequence[Ints], batch_size: int) -> _InferenceCall:
        places = np.concatenate(batches)
        arguments = (inputs.build(places), batch_size, *self._options)
        return _InferenceCall(
            "run", arguments, inputs.patience(places), inputs=inputs, batches=list(batches)
        )

    def _queue(self, slot: WorkerSlot) -> deque[int]:
        """Return the batches that a node holds, or else those that it is best placed to be sent."""
        if self._queues is None:
            self._queues = self._sort(slot)
        own = self._queues[slot.node] or self._queues[UNHELD]
        if own:
            return own

        def backlog(node: str) -> float:
            assert self._queues
            hands = slot.worker_counts.get(node) or slot.worker_counts.get("", 0)
            frames = self._left * len(self._queues[node]) // self._batches_left
            return self._seconds(frames) / hands if hands else math.inf

        node = max((node for node, queue in self._queues.items() if queue), key=backlog)
        return self._queues[node] if backlog(node) > WORTH_A_WORKER else own

    def _sort(self, slot: WorkerSlot) -> dict[str, deque[int]]:
        queues: dict[str, deque[int]] = defaultdict(deque)
        frames = np.array(self._frames)
        # Batches that are far longer than the rest go first, so that none is left for the end.
        long = np.where(frames > 3 * np.median(frames), frames, 0) if self._trial else 0 * frames
        for index in np.argsort(-long, kind="stable").tolist():
            blob = self._inputs.blobs[self._batches[index][0]]
            holders = [node for node, held in slot.cached_on_nodes.items() if blob in held]
            node = min(holders, key=lambda node: len(queues[node]), default=UNHELD)
            queues[node if self._trial else UNHELD].append(index)
        return queues

    def _draw(self, queue: deque[int], worker_counts: int) -> list[int]:
        """Take batches for about one call's time, and for less as the end comes near."""
        seconds = max(CALL_SECONDS, worker_counts / CALLS_A_SECOND)
        seconds = min(
            seconds, max(self._seconds(self._left) / (2 * worker_counts), CALL_SECONDS / 8)
        )
        drawn, frames = list[int](), 0
        while queue and not (
            drawn
            and self._trial
            and (self._seconds(frames) >= seconds or len(drawn) * self._size >= MOST_WALKS_A_CALL)
        ):
            drawn.append(queue.popleft())
            frames += self._frames[drawn[-1]]
            if len(self._batches[drawn[-1]]) < self._size:
                break  # The worker would fill it up with walks of the next.
        self._left, self._batches_left = self._left - frames, self._batches_left - len(drawn)
        return drawn
