"""One submission's Ray workers, and the tasks that wait for them."""

import math
import queue
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ...errors import GaitbenchError
from ...home import home
from ...observer import Observer
from ...plugin.needs import Needs
from ...plugin.source import Source
from ...plurals import counted
from ..failures import CancelledError
from ..messages import ModelInstance
from ..methods import Method, Result
from ..pool import WorkerPool
from ..tasks import Call, FitCall, FitTask, SingleCallTask, Task
from ..worker.worker import FitListener, Worker
from .cluster import Cluster
from .group_fit import GroupFit
from .node_registry import NodeRegistry
from .placement import allocate, count_fitting
from .remote_files import FileListing
from .scorers import Scorers
from .worker_actor import WorkerConfig
from .worker_handle import WorkerHandle

DEFAULT_TIME_LIMIT = 900.0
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

    cluster: Cluster
    registry: NodeRegistry
    cores: int
    max_workers: int | None
    pools: list["RayPool"]
    scorers: Scorers = field(default_factory=Scorers)

    @property
    def driver_threads(self) -> int:
        return sum(pool.driver_threads for pool in list(self.pools))

    def allows(self, workers: int) -> bool:
        return workers <= (self.max_workers or workers)


class RayPool(WorkerPool):
    """One submission's Ray workers. Other threads may call only its `WorkerPool` methods.

    Args:
        call_soon: Runs a function in the scheduler's thread.
    """

    def __init__(
        self,
        source: Source,
        needs: Needs,
        observer: Observer,
        capacity: Capacity,
        call_soon: Callable[[Callable[[], object]], None],
    ) -> None:
        self.source, self.observer, self._call_soon = source, observer, call_soon
        self._capacity, self._cluster = capacity, capacity.cluster
        self._listing = None if self._cluster.local else FileListing.of(source)
        self.allowed_files = set(self._listing.files if self._listing else ())
        self.tasks: dict[Task, queue.SimpleQueue[Any]] = {}
        """Each task, with the queue of results that its owner reads."""
        self.workers: list[WorkerHandle] = []
        self.stopped: BaseException | None = None
        """Why it has ended. The scheduler then removes it, and kills its workers."""
        self._failed_starts, self._last_failed_start = 0, -math.inf
        self._stalled = False
        self._no_node_since: float | None = None
        self.require(needs)

    def require(self, needs: Needs) -> None:
        local, most = self._cluster.local, self._capacity.max_workers
        nodes = self._capacity.registry.seen.values()
        resources, self.threads = allocate(needs, nodes, most if local else None)
        fitting = count_fitting(nodes, resources)
        if not (fitting or self._cluster.autoscales):
            sizes = "; ".join(sorted({str(size) for size in nodes}))
            has = "This machine has" if local else "The nodes have"
            raise GaitbenchError(
                f"{self.source.path.name} asks for {resources} for each worker. {has}: {sizes}. "
                "Lower its `needs`, or run it on a larger machine."
            )
        self.config = WorkerConfig(
            self.source,
            resources,
            requirements=needs.requirements,
            time_limit=needs.time_limit or DEFAULT_TIME_LIMIT,
            home=home() if local else None,
            listing=self._listing,
        )
        self.size = min(fitting, most or fitting)
        self.summary = counted(self.size, "Ray worker")
        if self._cluster.autoscales:
            self.summary = "Ray workers that an autoscaler provides"
        self.summary += f", with {resources} each" if resources.gpus else ", on the CPU"
        self._asked_cores = needs.cores

    def fit_task(self, load: ModelInstance, call: FitCall, listen: FitListener) -> FitTask:
        if (size := self.fit_workers) == 1:
            return FitTask(load, call, listen)
        one, local, capacity = self.config.resources, self._cluster.local, self._capacity
        resources = replace(one, gpus=math.ceil(one.gpus))  # NCCL refuses two ranks on one GPU.
        room, problem = count_fitting(capacity.registry.seen.values(), resources), ""
        if not capacity.allows(size):
            problem = f"--workers allows only {capacity.max_workers}. Raise that"
        elif size > room and not self._cluster.autoscales:
            place = "this machine" if local else "the cluster"
            problem = f"{place} has room for {room}, with {resources} each. "
            if local and not (resources.gpus or resources.memory or self._asked_cores):
                problem += f"Add --workers {size} to share its cores"
            else:
                problem += "Use more machines"
        if problem:
            raise GaitbenchError(
                f"The fit needs {size} workers, but {problem}, or lower --fit-workers."
            )
        config = replace(self.config, resources=resources)
        return GroupFit(load, call, listen, size, config, self.observer.say)

    def fit_threads(self) -> int | None:
        """Divide this machine's cores among the fits that may run on it from now on."""
        if self._asked_cores or not self._cluster.local:
            return self.threads
        fits = max(self._capacity.driver_threads, 1) * self.fit_workers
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

    def warm_up(self, method: Method[Worker, object], load: ModelInstance) -> None:
        task = SingleCallTask(method, load)
        task.emit = lambda result: None

        def send() -> None:
            for worker in self.workers:
                if worker.node and not (worker.has_answered or worker.pending or worker.group):
                    worker.send(task, Call(method), None)

        if self._cluster.local:
            self._call_soon(send)

    def score(self, score: Callable[[], Result]) -> Result:
        return self._capacity.scorers.run(score, self.threads or 1)

    def check(self) -> None:
        if self.stopped:
            raise self.stopped

    def cancel(self) -> None:
        self.stopped = self.stopped or CancelledError()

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

    def check_starts(self) -> None:
        """Forget failed starts if a worker runs. If none has room to, tell the user once."""
        if is_running := any(worker.node for worker in self.workers):
            self._failed_starts = 0
        stalled = not is_running and any(
            worker.seconds_since_progress() > BUSY_CLUSTER_SECONDS for worker in self.workers
        )
        if stalled and not self._stalled:
            self.observer.say(f"Waiting for the cluster to have {self.config.resources} free.")
        self._stalled = stalled

    def check_nodes(self) -> None:
        """Record whether the living nodes can hold its workers. Stop if they can't for too long."""
        size, config = next(((one.size, one.config) for one in self.groups), (1, self.config))
        nodes, resources = self._capacity.registry.nodes.values(), config.resources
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
