"""One submission's Ray workers, and the tasks that wait for them."""

import math
import queue
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ...errors import GaitbenchError
from ...home import home
from ...observer import Observer
from ...plugin.needs import Needs
from ...plugin.source import Source
from ...plurals import counted
from ..failures import CancelledError
from ..messages import ModelInstance
from ..methods import Result
from ..pool import WorkerPool
from ..tasks import FitCall, FitTask, Task
from ..worker.worker import FitListener
from .group_fit import GroupFit
from .placement import Allocation, Resources, allocate, count_fitting, first_fit
from .remote_files import FileListing
from .scorers import Scorers
from .worker_actor import WorkerConfig
from .worker_handle import WorkerHandle

DEFAULT_TIME_LIMIT = 900.0
MAX_START_SECONDS = 5.0
BUSY_CLUSTER_SECONDS = 30.0
"""After this wait for a first worker, the user is told that the cluster is busy."""
NO_NODE_SECONDS = 600.0
"""How long tasks wait for a node, once all that could run them are gone."""
MAX_FAILED_STARTS = 6
FAILED_START_SECONDS = 1.0
"""Failed starts this close count once, since Ray refuses a dead node before we know it is gone."""
_END = object()


@dataclass
class Capacity:
    """The machines and limits that all of a scheduler's pools share."""

    local: bool
    """Whether Ray is a private instance on this machine."""
    autoscales: bool
    cores: int
    max_workers: int | None
    nodes: dict[str, Resources]
    """Every node seen so far, including those that are gone, since one like them may return."""
    count_driver_threads: Callable[[], int]
    scorers: Scorers


class RayPool(WorkerPool):
    """One submission's Ray workers. Other threads may call only its `WorkerPool` methods.

    Args:
        call_soon: Runs a function in the scheduler's thread.
        on_cancel: Is called in that thread, to remove the pool and kill its workers.
    """

    def __init__(
        self,
        source: Source,
        needs: Needs,
        observer: Observer,
        capacity: Capacity,
        *,
        call_soon: Callable[[Callable[[], object]], None],
        on_cancel: Callable[["RayPool"], None],
    ) -> None:
        self.source, self.observer, self._capacity = source, observer, capacity
        self._call_soon, self._on_cancel = call_soon, on_cancel
        self._listing = None if capacity.local else FileListing.of(source)
        self.allowed_files = set(self._listing.files if self._listing else ())
        self.tasks: dict[Task, queue.SimpleQueue[Any]] = {}
        """Each task, with the queue of results that its owner reads."""
        self.workers: list[WorkerHandle] = []
        self.stopped: BaseException | None = None
        self.start_seconds = 2.0
        """What a new worker costs, and so how long an idle one is kept from other submissions."""
        self._failed_starts, self._last_failed_start = 0, -math.inf
        self._stalled = False
        self._no_node_since: float | None = None
        self.require(needs)

    @property
    def resources(self) -> Resources:
        """What each new worker takes."""
        return self.worker_spec[1].resources

    def require(self, needs: Needs) -> None:
        local, nodes, most = self._capacity.local, self._capacity.nodes, self._capacity.max_workers
        allocation = allocate(needs, nodes.values(), most if local else None)
        resources = allocation.resources
        if first_fit(nodes, resources) is None and not self._capacity.autoscales:
            sizes = "; ".join(sorted({str(size) for size in nodes.values()}))
            has = "This machine has" if local else "The nodes have"
            raise GaitbenchError(
                f"{self.source.path.name} asks for {resources} for each worker. {has}: {sizes}. "
                "Lower its `needs`, or run it on a larger machine."
            )
        config = WorkerConfig(
            self.source,
            device="cuda" if resources.gpus else "cpu",
            requirements=needs.requirements,
            time_limit=needs.time_limit or DEFAULT_TIME_LIMIT,
            home=home() if local else None,
            listing=self._listing,
        )
        # One attribute, so that the scheduler's thread never sees half of a change.
        self.worker_spec: tuple[WorkerConfig, Allocation] = config, allocation
        self.threads = allocation.threads
        fitting = count_fitting(nodes.values(), resources)
        self.size = min(fitting, most or fitting)
        self.summary = counted(self.size, "Ray worker")
        if self._capacity.autoscales:
            self.summary = "Ray workers that an autoscaler provides"
        self.summary += f", with {resources} each" if resources.gpus else ", on the CPU"
        self._asked_cores = needs.cores

    def fit_task(self, load: ModelInstance, call: FitCall, listen: FitListener) -> FitTask:
        if (size := self.fit_workers) == 1:
            return FitTask(load, call, listen)
        # NCCL refuses two ranks on one GPU.
        resources = replace(self.resources, gpus=math.ceil(self.resources.gpus))
        capacity, problem = self._capacity, ""
        room = count_fitting(capacity.nodes.values(), resources)
        if size > (capacity.max_workers or size):
            problem = f"--workers allows only {capacity.max_workers}. Raise that"
        elif size > room and not capacity.autoscales:
            place = "this machine" if capacity.local else "the cluster"
            problem = f"{place} has room for {room}, with {resources} each. "
            if capacity.local and not (resources.gpus or resources.memory or self._asked_cores):
                problem += f"Add --workers {size} to share its cores"
            else:
                problem += "Use more machines"
        if problem:
            raise GaitbenchError(
                f"The fit needs {size} workers, but {problem}, or lower --fit-workers."
            )
        return GroupFit(load, call, listen, size, resources, self.observer.say)

    def fit_threads(self) -> int | None:
        """Divide this machine's cores among the fits that may run on it from now on."""
        if self._asked_cores or not self._capacity.local:
            return self.threads
        fits = max(self._capacity.count_driver_threads(), 1) * self.fit_workers
        return max(self.threads or 1, self._capacity.cores // fits)

    def perform(self, task: Task) -> Iterator[Any]:
        self.check()  # The scheduler may have ended, and would never answer.
        results: queue.SimpleQueue[Any] = queue.SimpleQueue()
        task.emit = results.put
        self._call_soon(lambda: self._add(task, results))
        try:
            while (item := results.get()) is not _END:
                if isinstance(item, BaseException):
                    raise item
                yield item
        finally:
            self._call_soon(lambda: self.tasks.pop(task, None))

    def score(self, score: Callable[[], Result]) -> Result:
        return self._capacity.scorers.run(score, self.threads or 1)

    def check(self) -> None:
        if self.stopped:
            raise self.stopped

    def cancel(self) -> None:
        self.stopped = self.stopped or CancelledError()
        self._call_soon(lambda: self._on_cancel(self))

    def close(self) -> None:
        self.cancel()

    # The rest runs in the scheduler's thread.

    @property
    def groups(self) -> list[GroupFit]:
        """Its unfinished fits on several workers."""
        return [task for task in self.tasks if isinstance(task, GroupFit) and task.demand()]

    def demand(self) -> int:
        """Return how many workers it could keep busy. A group counts once it has its workers."""
        busy = sum(bool(worker.pending or worker.group) for worker in self.workers)
        return busy + sum(task.demand() for task in self.tasks) - len(self.groups)

    def update(self, worker: WorkerHandle) -> BaseException | None:
        """Update a worker, and learn how well workers start. If it has died, return the error."""
        node, seconds = worker.node, worker.first_call_seconds
        error = worker.update()
        if worker.node != node:
            self._failed_starts = 0
        if seconds is None and worker.first_call_seconds is not None:
            self.start_seconds = min(1 + worker.first_call_seconds, MAX_START_SECONDS)
        return error

    def report_busy_cluster(self) -> None:
        """Tell the user, once, if no worker can start because others hold the resources."""
        stalled = not any(worker.node for worker in self.workers) and any(
            worker.seconds_since_progress() > BUSY_CLUSTER_SECONDS for worker in self.workers
        )
        if stalled and not self._stalled:
            self.observer.say(f"Waiting for the cluster to have {self.resources} free.")
        self._stalled = stalled

    def note_nodes(self, nodes: Collection[Resources]) -> None:
        """Record whether the living nodes can hold its workers. Stop if they can't for too long."""
        size, resources = next(((g.size, g.resources) for g in self.groups), (1, self.resources))
        more = f" for the last of the fit's {size} workers" if size > 1 else ""
        if not self.tasks or count_fitting(nodes, resources) >= size:
            self._no_node_since = None
        elif self._no_node_since is None:
            self._no_node_since = time.monotonic()
            self.observer.say(f"There is no node with {resources}{more}. Waiting for one.")
        elif time.monotonic() - self._no_node_since > NO_NODE_SECONDS:
            message = (
                f"No node with {resources}{more} came in {NO_NODE_SECONDS / 60:.0f} minutes. "
                "Fix the cluster, and run the command again: finished work is kept."
            )
            self.stop(GaitbenchError(message))

    def note_failed_start(self, started: float, error: BaseException) -> None:
        """Record a worker that died as it started. Those that started together count once."""
        if started >= self._last_failed_start + FAILED_START_SECONDS:
            self._failed_starts += 1
            self._last_failed_start = time.monotonic()
        if self._failed_starts >= MAX_FAILED_STARTS:
            last_line = str(error).strip().rpartition("\n")[2]
            self.stop(GaitbenchError(f"Ray can't start a worker: {last_line}"))

    def stop(self, error: BaseException) -> None:
        """End every task, and any that comes later, with the first error that stopped the pool."""
        self.stopped = self.stopped or error
        for task in self.tasks:
            task.emit(self.stopped)
        self.tasks = {}

    def end_finished_tasks(self) -> None:
        for task in [task for task in self.tasks if not (task.pending or task.demand())]:
            self.tasks.pop(task).put(_END)

    def _add(self, task: Task, results: "queue.SimpleQueue[Any]") -> None:
        self.tasks[task] = results
        if self.stopped:
            self.stop(self.stopped)
