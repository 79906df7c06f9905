"""One fit on several workers, which start together in a placement group and end together.

Ray Train is not used: see "Fits on several workers" in docs/contributing/internals.md.
"""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

from ...errors import GaitbenchError
from ..failures import ModelError
from ..messages import ModelInstance
from ..tasks import Call, FitCall, FitTask, WorkerLoss, WorkerSlot
from ..worker.process_group import Member, RankResult, Store
from ..worker.worker import FitListener
from .worker_actor import WorkerConfig
from .worker_handle import FIRST_CALL_SECONDS, WorkerHandle

LINGER_SECONDS = 5.0
"""A rank that has finished is then killed, so that one which still waits for it gets an error."""


class GroupFit(FitTask):
    """A fit on `size` workers. If one is lost, new ones all continue from the checkpoints.

    Attributes:
        config: What each of them starts with.
        workers: Those that are alive.
    """

    def __init__(
        self,
        load: ModelInstance,
        call: FitCall,
        listen: FitListener,
        size: int,
        config: WorkerConfig,
        say: Callable[[str], None],
    ) -> None:
        super().__init__(load, call, listen)
        self.size, self.config, self._work, self._say = size, config, call, say
        self.workers: list[WorkerHandle] = []
        self._call, self._ended = Call(call), False  # This call counts every rank's failures.

    def begin(self, workers: list[WorkerHandle], release: Callable[[], None]) -> None:
        """Make an attempt on new workers. `release` frees their resources when all are gone."""
        self.workers, self._release = list(workers), release
        self._ranks: dict[Hashable, int] = {worker: rank for rank, worker in enumerate(workers)}
        self._unsent: dict[Hashable, Member] = {}
        self._results: dict[Hashable, RankResult] = {}
        self._has_error = False
        for worker in workers:
            worker.group = self
        workers[0].when_done(workers[0].actor.open_store.remote().future(), self._invite)

    def take(self, slot: WorkerSlot) -> Call | None:
        member = self._unsent.pop(slot.worker, None)
        return Call(replace(self._work, member=member)) if member else None

    def finish(self, call: Call, result: Any, worker: Hashable) -> None:
        if isinstance(result, RankResult):
            self._results[worker] = result
            self.emit(result.fit.status.trace)
            if len(self._results) == self.size:
                self._end(self._outcome([self._results[one] for one in self._ranks]))
        elif not self._has_error:
            self._has_error = True
            self._fail_unless_one_died(self._explained(result, self._ranks[worker]))

    def lose(self, call: Call, loss: WorkerLoss | None) -> None:
        super().lose(self._call, loss)

    def demand(self) -> int:
        return int(not self._ended)

    def share_progress(self) -> None:
        """Count any rank's progress for all, since they wait for each other."""
        busy = [worker for worker in self.workers if worker.pending]
        for worker in busy:
            worker.last_progress = max(other.last_progress for other in busy)

    def is_done_with(self, worker: WorkerHandle) -> bool:
        return worker in self._results and worker.seconds_since_progress() > LINGER_SECONDS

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

    def _invite(self, store: Store) -> None:
        timeout = self.config.time_limit + FIRST_CALL_SECONDS
        for worker, rank in self._ranks.items():
            self._unsent[worker] = Member(rank, self.size, store, timeout)

    def _fail_unless_one_died(self, error: GaitbenchError) -> None:
        """Ping the ranks, since one fails when another dies, often before Ray knows of that."""
        silent = [one for one in self.workers if one not in self._results]

        def answered(_: None) -> None:
            silent.pop()
            if not silent:
                self._end(error)

        for one in silent:
            one.when_done(one.actor.ping.remote().future(), answered)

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
        first, file = results[0].weights, self.config.source.path.name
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
