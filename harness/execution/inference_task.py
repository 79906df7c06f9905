"""Dividing a model's inputs among workers, which may start and die at any time."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Ints
from ..errors import GaitbenchError
from ..optimiser.steps import Steps
from .failures import ModelError
from .inputs import Inputs
from .messages import ModelInstance, OutputBatch
from .methods import bind
from .tasks import MAX_FAILURES, Call, Task, WorkerLoss, WorkerSlot
from .worker.worker import Worker

CALL_SECONDS = 0.25
"""A call's target length. It hides the overhead, yet lets workers finish at about one time."""
MAX_CALLS_PER_SECOND = 80
"""With many workers, calls are made longer to keep the driver below this rate."""
MAX_WALKS_PER_CALL = 512
MIN_SECONDS_PER_WORKER = 1.0
"""Less work than this does not justify a new worker, or sending walks to another node."""
FIRST_RECHECK = 64
"""A worker is checked again after this many inputs, each time they double, and at the end."""
NO_NODE = ""
"""The key of the queue for inputs that no node has cached."""


@dataclass(eq=False, kw_only=True)
class _InferenceCall(Call):
    """A call with its batches. With `check`, it only tests the worker on trial inputs."""

    inputs: Inputs
    batches: list[Ints]
    check: str = ""


@dataclass(frozen=True)
class InferenceResult:
    """The outputs of some inputs. `check` is a cause from the preflight, for trial inputs."""

    indices: Ints
    outputs: OutputBatch
    check: str


class InferenceTask(Task):
    """Computes the outputs of many inputs, in batches that are fixed before it starts.

    Timing therefore never changes which walks share a batch.

    Args:
        classes, shape, typical, steps: The arguments of `Worker.run`.
        trusted: The workers whose outputs are known to agree. The task adds to it.
        trial: Inputs that every other worker computes first. Each worker computes two of them again
            later, to reveal a model that changes with use. Without a trial, all inputs go in one
            call.
        seconds_per_frame: A first estimate of the model's speed.
    """

    def __init__(
        self,
        load: ModelInstance,
        inputs: Inputs,
        indices: Ints,
        batch_size: int,
        *,
        trusted: set[Hashable],
        classes: int | None = None,
        shape: tuple[int, ...] | None = None,
        typical: bool = False,
        steps: Steps = (),
        trial: tuple[Inputs, Ints] | None = None,
        seconds_per_frame: float = 0.0,
    ) -> None:
        super().__init__(load)
        self._inputs, self._batch_size = inputs, batch_size
        self._options = classes, shape, typical, steps
        self._trusted, self._trial = trusted, trial
        self._batches = np.split(indices, range(batch_size, len(indices), batch_size))
        starts = np.arange(0, len(indices), batch_size)
        self._frames: list[int] = np.add.reduceat(inputs.lengths[indices], starts).tolist()
        self._frames_left, self._batches_left = sum(self._frames), len(self._batches)
        self._seconds_spent, self._frames_done = seconds_per_frame, 1
        self._queues: dict[str, deque[int]] | None = None
        self._retries: deque[_InferenceCall] = deque()
        self._failed, self._check_failures = False, 0.0
        self._inputs_sent: Counter[Hashable] = Counter()
        self._checked_at: Counter[Hashable] = Counter()
        self._asked_again: set[Hashable] = set()

    def take(self, slot: WorkerSlot) -> Call | None:
        worker_count, worker = sum(slot.worker_counts.values()), slot.worker
        if self.demand() and self._needs_check(worker):
            self._checked_at[worker] = self._inputs_sent[worker]
            return self._check("later")
        if not (self._batches_left or self._retries):
            self._forget_lost_workers(worker)
            return None
        # Near the end, only idle workers get calls, so that none waits behind another.
        if not self.demand() or (
            slot.busy and (self._retries or self._batches_left < worker_count)
        ):
            return None
        queue = None if self._retries else self._queue(slot)
        if not (self._retries or queue):
            return None
        if self._trial and worker not in self._trusted:
            return self._check("instance")
        if queue is None:
            call = self._retries.popleft()
        else:
            batches = [self._batches[index] for index in self._take_batches(queue, worker_count)]
            call = self._call(self._inputs, batches, self._batch_size)
            call.exclusive = not self._trial
        if self._trial:
            self._inputs_sent[worker] += sum(map(len, call.batches))
        return call

    def finish(self, call: Call, result: Any, worker: Hashable) -> None:
        assert isinstance(call, _InferenceCall)
        indices = np.concatenate(call.batches)
        if isinstance(result, GaitbenchError):
            self._failed = True
            self.emit(
                call.inputs.name_input(result, indices)
                if isinstance(result, ModelError)
                else result
            )
            return
        self._trusted.add(worker)
        self._check_failures = 0
        if not call.check:
            self._seconds_spent += result.seconds
            self._frames_done += int(self._inputs.lengths[indices].sum())
        self.emit(InferenceResult(indices, result, call.check))

    def lose(self, call: Call, loss: WorkerLoss | None) -> None:
        """Retry in smaller calls, first by batch and then by walk, to find the input at fault."""
        assert isinstance(call, _InferenceCall)
        call.failures += loss.failures if loss else 0
        call.exclusive |= bool(loss)
        (first, *others) = call.batches
        if call.check:
            # Each new worker gets a new call for the same trial, so the task counts the failures.
            self._check_failures += call.failures
            if loss and self._check_failures >= 3 * MAX_FAILURES:
                self.finish(call, loss.error, None)
        elif loss and others:
            self._retry_separately(call.batches, self._batch_size)
        elif loss and len(first) > 1 and call.failures >= MAX_FAILURES / 2:
            self._retry_separately(list(first[:, None]), 1)
        elif loss and call.failures >= MAX_FAILURES:
            self.finish(call, loss.error, None)
        else:
            self._retries.appendleft(call)

    def demand(self) -> int:
        if self._failed:
            return 0
        useful = (
            math.ceil(self._seconds(self._frames_left) / MIN_SECONDS_PER_WORKER)
            if self._trial
            else 1
        )
        calls = self._batches_left + len(self._retries) or int(
            self._inputs_sent != self._checked_at
        )
        return min(max(useful, 1), calls)

    def _needs_check(self, worker: Hashable) -> bool:
        sent, checked = self._inputs_sent[worker], self._checked_at[worker]
        at_the_end = not (self._batches_left or self._retries)
        return sent > checked and (at_the_end or sent >= max(FIRST_RECHECK, 2 * checked))

    def _check(self, cause: str) -> _InferenceCall:
        assert self._trial
        inputs, indices = self._trial
        if cause == "later":
            indices = np.unique(indices[[0, -1]])
        call = self._call(inputs, [indices], 1)
        call.check, call.exclusive = cause, cause == "instance"
        return call

    def _forget_lost_workers(self, worker: Hashable) -> None:
        """Skip the final checks of dead workers. A worker is dead if another asks twice first."""
        if self.pending:
            return
        if worker in self._asked_again:
            self._checked_at = self._inputs_sent.copy()
        self._asked_again.add(worker)

    def _retry_separately(self, batches: list[Ints], batch_size: int) -> None:
        # They go first, so that one bad walk is named before any other kills more workers.
        self._retries.extendleft(
            self._call(self._inputs, [one], batch_size) for one in batches[::-1]
        )

    def _seconds(self, frames: int) -> float:
        return frames * self._seconds_spent / self._frames_done

    def _call(self, inputs: Inputs, batches: Sequence[Ints], batch_size: int) -> _InferenceCall:
        indices = np.concatenate(batches)
        run = bind(Worker.run, inputs.build(indices), batch_size, *self._options)
        time_factor = inputs.time_factor(indices)
        return _InferenceCall(run, time_factor, inputs=inputs, batches=list(batches))

    def _queue(self, slot: WorkerSlot) -> deque[int]:
        """Return the batches that this node has cached, or else the best ones to send to it."""
        if self._queues is None:
            self._queues = self._queues_by_node(slot)
        own = self._queues[slot.node] or self._queues[NO_NODE]
        if own:
            return own

        def backlog(node: str) -> float:
            assert self._queues
            workers = slot.worker_counts.get(node) or slot.worker_counts.get("", 0)
            frames = self._frames_left * len(self._queues[node]) // self._batches_left
            return self._seconds(frames) / workers if workers else math.inf

        node = max((node for node, queue in self._queues.items() if queue), key=backlog)
        return self._queues[node] if backlog(node) > MIN_SECONDS_PER_WORKER else own

    def _queues_by_node(self, slot: WorkerSlot) -> dict[str, deque[int]]:
        queues: dict[str, deque[int]] = defaultdict(deque)
        frames = np.array(self._frames)
        # Batches that are far longer than the rest go first, so that none is left for the end.
        long = np.where(frames > 3 * np.median(frames), frames, 0) if self._trial else 0 * frames
        for index in np.argsort(-long, kind="stable").tolist():
            blob = self._inputs.blobs[self._batches[index][0]]
            holders = [node for node, cached in slot.cached_blobs.items() if blob in cached]
            node = min(holders, key=lambda node: len(queues[node]), default=NO_NODE)
            queues[node if self._trial else NO_NODE].append(index)
        return queues

    def _take_batches(self, queue: deque[int], worker_count: int) -> list[int]:
        """Take batches for about one call's time, and fewer near the end of the task."""
        seconds = max(CALL_SECONDS, worker_count / MAX_CALLS_PER_SECOND)
        seconds = min(
            seconds, max(self._seconds(self._frames_left) / (2 * worker_count), CALL_SECONDS / 8)
        )
        taken, frames = list[int](), 0
        while queue and not (
            taken
            and self._trial
            and (
                self._seconds(frames) >= seconds
                or len(taken) * self._batch_size >= MAX_WALKS_PER_CALL
            )
        ):
            taken.append(queue.popleft())
            frames += self._frames[taken[-1]]
            if len(self._batches[taken[-1]]) < self._batch_size:
                break  # The worker would fill it up with walks of the next.
        self._frames_left, self._batches_left = (
            self._frames_left - frames,
            self._batches_left - len(taken),
        )
        return taken
