"""One submission's workers on a cluster, and the tasks that wait for them."""

import math
import queue
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ...errors import GaitbenchError
from ...home import home
from ...observer import Observer
from ...plugin.needs import Needs
from ...plugin.source import Source
from ...plurals import counted
from ..failures import CancelledError
from ..pool import WorkerPool
from ..tasks import Task
from .placement import Allocation, allocate, count_fitting, first_fit
from .remote_files import FileListing
from .transfer import BlobServer
from .worker_actor import WorkerConfig

if TYPE_CHECKING:
    from .scheduler import Scheduler
    from .worker_handle import WorkerHandle

TIME_LIMIT = 900.0
PATIENT_SECONDS = 30.0
HOMELESS_SECONDS = 600.0
"""How long work waits for a node, once all that could take it are gone."""
MOST_FALSE_STARTS = 6
FALSE_START_SECONDS = 1.0
"""Those this close count once, since Ray refuses a dead node before the roster has dropped it."""
ENDED = object()


class RayPool(WorkerPool):
    """One submission's Ray workers. Other threads may call only its `WorkerPool` methods."""

    def __init__(
        self, scheduler: "Scheduler", source: Source, needs: Needs, observer: Observer
    ) -> None:
        self.source, self.observer, self._scheduler = source, observer, scheduler
        self._listing = None if scheduler.cluster.local else FileListing.of(source)
        self.blobs = BlobServer(self._listing.files if self._listing else ())
        self.tasks: dict[Task, queue.SimpleQueue[Any]] = {}
        self.workers: list[WorkerHandle] = []
        self.stopped: BaseException | None = None
        self.start_seconds = 2.0
        """What a new worker costs, and so how long an idle one is kept from other submissions."""
        self.false_starts, self._last_false_start, self._stalled = 0, -math.inf, False
        self._homeless_since: float | None = None
        self.require(needs)

    def require(self, needs: Needs) -> None:
        scheduler = self._scheduler
        nodes = scheduler.known_nodes()
        wanted = allocate(needs, nodes.values(), scheduler.each_node)
        if first_fit(nodes, wanted.resources) is None:
            sizes = "; ".join(sorted({str(resources) for resources in nodes.values()}))
            has = "This machine has" if scheduler.cluster.local else "The nodes have"
            raise GaitbenchError(
                f"{self.source.path.name} asks for {wanted.resources} for each worker. {has}: {sizes}. "
                "Lower its `needs`, or run it on a larger machine."
            )
        device, limit = "cuda" if wanted.resources.gpus else "cpu", needs.time_limit or TIME_LIMIT
        own = home() if scheduler.cluster.local else None
        config = WorkerConfig(self.source, device, needs.requirements, limit, own, self._listing)
        self.terms: tuple[WorkerConfig, Allocation] = config, wanted
        self.threads = wanted.threads
        self.size = min(count_fitting(nodes.values(), wanted.resources), scheduler.most)
        self.summary = counted(self.size, "Ray worker")
        self.summary += ", on the CPU" if device == "cpu" else f", with {wanted.resources} each"
        self._own_cores = needs.cores

    def fit_threads(self) -> int | None:
        """Return a share of this machine among the fits that may run on it from now on."""
        if self._own_cores or not self._scheduler.cluster.local:
            return self.threads
        return max(
            self.threads or 1, self._scheduler.cores // max(self._scheduler.driver_threads(), 1)
        )

    def perform(self, task: Task) -> Iterator[Any]:
        self.check()  # The scheduler may have ended, and would never answer.
        given: queue.SimpleQueue[Any] = queue.SimpleQueue()
        task.give = given.put
        self._scheduler.soon(lambda: self._add(task, given))
        try:
            while (item := given.get()) is not ENDED:
                if isinstance(item, BaseException):
                    raise item
                yield item
        finally:
            self._scheduler.soon(lambda: self.tasks.pop(task, None))

    def check(self) -> None:
        if self.stopped:
            raise self.stopped

    def cancel(self) -> None:
        self.stopped = self.stopped or CancelledError()
        self._scheduler.soon(lambda: self._scheduler.disband(self))

    def close(self) -> None:
        self.cancel()

    def demand(self) -> int:
        """Return how many workers it could keep busy."""
        busy = sum(bool(worker.pending) for worker in self.workers)
        return busy + sum(task.demand() for task in self.tasks)

    def tell_of_waiting(self) -> None:
        """Say, once, that other users of the cluster hold all the room."""
        since = [worker.since for worker in self.workers if not worker.node]
        stalled = bool(since) and len(since) == len(self.workers)
        stalled = stalled and time.monotonic() - min(since) > PATIENT_SECONDS
        if stalled and not self._stalled:
            self.observer.say(f"Waiting for the cluster to have {self.terms[1].resources} free.")
        self._stalled = stalled

    def note_nodes(self, *, left: bool) -> None:
        """Hear whether any node that could take its work is `left`, and give up if none comes."""
        resources = self.terms[1].resources
        if left or not self.tasks:
            self._homeless_since = None
        elif self._homeless_since is None:
            self._homeless_since = time.monotonic()
            self.observer.say(f"No node with {resources} is left. Waiting for one.")
        elif time.monotonic() - self._homeless_since > HOMELESS_SECONDS:
            self.stop(
                GaitbenchError(
                    f"No node with {resources} came back in {HOMELESS_SECONDS / 60:.0f} minutes. "
                    "Mend the cluster, and run the command again: finished work is kept."
                )
            )

    def note_false_start(self, started: float, error: BaseException) -> None:
        """Hear of a worker that died as it started. Those that started together count once."""
        if started >= self._last_false_start + FALSE_START_SECONDS:
            self.false_starts, self._last_false_start = self.false_starts + 1, time.monotonic()
        if self.false_starts >= MOST_FALSE_STARTS:
            said = str(error).strip().rpartition("\n")[2]
            self.stop(GaitbenchError(f"Ray can't start a worker: {said}"))

    def stop(self, error: BaseException) -> None:
        """End every task, and any that comes later, with the first error that stopped it."""
        self.stopped = self.stopped or error
        for task in self.tasks:
            task.give(self.stopped)
        self.tasks = {}

    def end_finished(self) -> None:
        for task in [task for task in self.tasks if not (task.pending or task.demand())]:
            self.tasks.pop(task).put(ENDED)

    def _add(self, task: Task, given: "queue.SimpleQueue[Any]") -> None:
        self.tasks[task] = given
        if self.stopped:
            self.stop(self.stopped)
