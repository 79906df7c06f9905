"""One fit on several workers, which start together in a placement group and end together.

Ray Train is not used: see "Fits on several workers" in docs/contributing/internals.md.
"""

import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from ...errors import GaitbenchError
from ..failures import ModelError
from ..messages import ModelInstance
from ..tasks import Call, FitCall, FitTask, WorkerLoss, WorkerSlot
from ..worker.process_group import Member, RankResult
from ..worker.worker import FitListener
from .placement import Resources
from .worker_handle import FIRST_CALL_SECONDS, WorkerHandle, succeeded

LINGER_SECONDS = 5.0
"""A rank that has finished is then killed, so that one which still waits for it gets an error."""


class GroupFit(FitTask):
    """A fit on `size` workers. If one is lost, new ones all continue from the checkpoints.

    Attributes:
        resources: What each of them takes.
        workers: Those that are alive.
    """

    def __init__(
        self,
        load: ModelInstance,
        call: FitCall,
        listen: FitListener,
        size: int,
        resources: Resources,
        say: Callable[[str], None],
    ) -> None:
        super().__init__(load, call, listen)
        self.size, self.resources, self._work, self._say = size, resources, call, say
        self.workers: list[WorkerHandle] = []
        self._call, self._ended = Call(call), False  # This call counts every rank's failures.

    def begin(self, workers: list[WorkerHandle], release: Callable[[], None]) -> None:
        """Make an attempt on new workers. `release` frees their resources when all are gone."""
        self.workers, self._release = list(workers), release
        self._ranks: dict[Hashable, int] = {worker: rank for rank, worker in enumerate(workers)}
        self._unsent, self._store = set(self._ranks), workers[0].actor.open_store()
        self._results: dict[Hashable, RankResult] = {}
        self._error: GaitbenchError | None = None
        self._pings: list[Future[None]] = []
        for worker in workers:
            worker.group = self

    def take(self, slot: WorkerSlot) -> Call | None:
        if not (slot.worker in self._unsent and succeeded(self._store)):
            return None
        self._unsent.remove(slot.worker)
        timeout = self.workers[0].config.time_limit + FIRST_CALL_SECONDS
        member = Member(self._ranks[slot.worker], self.size, self._store.result(), timeout)
        return Call(replace(self._work, member=member))

    def finish(self, call: Call, result: Any, worker: Hashable) -> None:
        if isinstance(result, RankResult):
            self._results[worker] = result
            self.emit(result.fit.status.trace)
            if len(self._results) == self.size:
                self._end(self._outcome([self._results[one] for one in self._ranks]))
        elif not self._error:
            # A rank fails when another dies, often before Ray knows of that death. So the error
            # counts only once all the others have answered.
            self._error = self._explained(result, self._ranks[worker])
            self._pings = [one.actor.ping() for one in self.workers if one not in self._results]

    def lose(self, call: Call, loss: WorkerLoss | None) -> None:
        super().lose(self._call, loss)

    def demand(self) -> int:
        return int(not self._ended)

    def update(self) -> None:
        """Report an error that no death explains, and count any rank's progress for all."""
        if self.workers and self._error and all(map(succeeded, self._pings)):
            self._end(self._error)
        busy = [worker for worker in self.workers if worker.pending]
        for worker in busy:
            worker.last_progress = max(other.last_progress for other in busy)

    def is_done_with(self, worker: WorkerHandle) -> bool:
        return worker in self._results and time.monotonic() - worker.last_progress > LINGER_SECONDS

    def remove(self, worker: WorkerHandle) -> list[WorkerHandle]:
        """Forget a killed worker, and return the others if they can't finish without it."""
        if worker not in self.workers:
            return []
        self.workers.remove(worker)
        others: list[WorkerHandle] = []
        if worker not in self._results:
            others, self.workers = self.workers, []
        if not self.workers:
            self._release()
        return others

    def _end(self, outcome: object) -> None:
        if not self._ended:
            self._ended = True
            self.emit(outcome)

    def _explained(self, error: GaitbenchError, rank: int) -> GaitbenchError:
        if not isinstance(error, ModelError):
            return error
        detail = error.detail
        if any(one not in self.workers for one in self._results):
            detail += "\nAnother rank had left fit(). All must make the same collective calls."
        return ModelError(f"{error.problem} on rank {rank}", detail)

    def _outcome(self, results: list[RankResult]) -> object:
        """Return rank 0's result, if it is the model that all the ranks trained."""
        first, file = results[0].weights, self.workers[0].config.source.path.name
        for rank, result in enumerate(results):
            for name in sorted(first.keys() & result.weights.keys()):
                if result.weights[name] != first[name]:
                    return GaitbenchError(
                        f"{file}: ranks 0 and {rank} ended fit() with different values of {name}, "
                        "so they did not train one model. Average the gradients, as in "
                        "docs/guides/several-gpus.md, or leave --fit-workers out."
                    )
        if not any(result.exchanged for result in results):
            self._say(
                f"{file}: fit() never used torch's process group, so the model has learned only "
                "from rank 0's work. It gains nothing from --fit-workers."
            )
        return results[0].fit
