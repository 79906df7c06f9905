"""The scheduler, which decides which submission gets a worker and what each worker does next.

A worker serves one submission, since it holds that submission's imports. Earlier submissions come
first. Everything here runs in one thread, and other threads reach it through `call_soon`.
"""

import queue
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ...observer import Observer
from ...plugin.needs import Needs
from ...plugin.source import Source
from ..failures import CancelledError, WorkerDiedError
from ..pool import Backend
from ..tasks import FitTask, Task, WorkerLoss, WorkerSlot
from .cluster import Cluster
from .demand import Demand
from .events import read_log_tail
from .group_fit import GroupFit
from .node_registry import NodeRegistry
from .placement import Allocation, Resources, count_fitting, free_resources
from .ray_pool import Capacity, RayPool
from .scorers import Scorers
from .start_actor import Actor, ran_out_of_memory
from .worker_actor import WorkerConfig
from .worker_handle import WorkerHandle

TICK_SECONDS = 0.05
KEEP_MODEL_SECONDS = 0.1
"""A worker waits this long for the same driver thread's next call, before it changes model."""
IDLE_SECONDS = 30.0
"""A worker that is idle this long is killed, unless it is a submission's last on this machine."""
STARTING_SECONDS = 10.0
"""A worker that takes longer to start is waiting for resources that someone else holds."""
MAX_UNREAD_RESULTS = 256
"""A task gets no more calls while its owner has this many results still to store."""


class Scheduler(Backend):
    """Shares a Ray instance's resources among submissions.

    Args:
        max_workers: The most workers in all, or None for as many as fit.
        cores: The cores of this machine.
        eager: Start all of a submission's workers before it has work for them.
    """

    def __init__(
        self,
        cluster: Cluster,
        observer: Observer,
        max_workers: int | None,
        cores: int,
        *,
        eager: bool,
    ) -> None:
        self.cluster, self._eager = cluster, eager
        self._registry = NodeRegistry(cluster, observer)
        self._scorers, self._demand = Scorers(cluster.start_scorer), Demand(cluster.request)
        self._capacity = Capacity(
            *(cluster.local, cluster.autoscales, cores, max_workers, self._registry.nodes),
            count_driver_threads=self._count_driver_threads,
            scorers=self._scorers,
        )
        self._pools: list[RayPool] = []
        self._new_pools: set[RayPool] = set()
        self._futures: set[Future[Any]] = set()
        self._actions: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._serve, name="scheduler", daemon=True)
        self._thread.start()

    def pool(self, source: Source, needs: Needs, observer: Observer) -> RayPool:
        pool = RayPool(
            source,
            needs,
            observer,
            self._capacity,
            call_soon=self.call_soon,
            on_cancel=self._remove_pool,
        )
        self.call_soon(lambda: self._add_pool(pool))
        return pool

    def close(self) -> None:
        self._actions.put(None)
        self._thread.join(10)
        wait(list(self._futures), 5)  # Otherwise Ray warns about them as it shuts down.

    def call_soon(self, action: Callable[[], object]) -> None:
        """Run a function in the scheduler's thread."""
        self._actions.put(action)

    def _count_driver_threads(self) -> int:
        return sum(pool.driver_threads for pool in list(self._pools))

    def _add_pool(self, pool: RayPool) -> None:
        pool.stopped = pool.stopped or self._error
        self._pools.append(pool)
        if self._eager:
            self._new_pools.add(pool)

    def _remove_pool(self, pool: RayPool) -> None:
        pool.stop(CancelledError())
        if pool in self._pools:
            self._pools.remove(pool)
        while pool.workers:
            self._kill(pool, pool.workers[0])

    def _serve(self) -> None:
        last_tick = 0.0
        while True:
            try:
                with suppress(queue.Empty):
                    action = self._actions.get(timeout=TICK_SECONDS)
                    while action is not None:
                        action()
                        action = self._actions.get_nowait()
                    for pool in list(self._pools):
                        self._remove_pool(pool)
                    self._scorers.close()
                    self._demand.update(Counter(), 0)
                    return
                for pool in list(self._pools):
                    with self._isolating_errors(pool):
                        self._assign_calls(pool)
                if time.monotonic() - last_tick > TICK_SECONDS:
                    last_tick = time.monotonic()
                    self._check_workers()
                    self._start_workers()
                    self._update_scorers_and_demand()
            except Exception as error:  # If this thread ended, every task would wait for ever.
                self._error = error
                for pool in self._pools:
                    pool.stop(error)

    @contextmanager
    def _isolating_errors(self, pool: RayPool) -> Iterator[None]:
        """Make an error in this block stop only one submission."""
        try:
            yield
        except Exception as error:
            pool.stop(error)
            self._remove_pool(pool)

    def _assign_calls(self, pool: RayPool) -> None:
        for worker in [one for one in pool.workers if not (one.pending or one.group)]:
            if (worker.config, worker.allocation) != pool.worker_spec:
                self._kill(pool, worker)  # It was started before the submission's needs were known.
        for group in pool.groups:
            group.update()
        for task in [task for task in pool.tasks if task.demand()]:
            available = [worker for worker in pool.workers if _is_available(worker, task)]
            if isinstance(task, GroupFit):  # Ray may use a new node before we have checked it.
                available = [
                    worker for worker in task.workers if worker.node in self._registry.nodes
                ]
            counts = Counter(worker.node for worker in available)
            # Idle workers first, and of those, the ones that hold this model already.
            workers = [worker for worker in available if worker.accepts_call]
            workers.sort(key=lambda worker: (len(worker.pending), worker.load is not task.load))
            for worker in workers * 2:
                if worker.accepts_call and not self._send_call(pool, worker, task, counts):
                    break
        pool.end_finished_tasks()

    def _send_call(
        self, pool: RayPool, worker: WorkerHandle, task: Task, counts: Counter[str]
    ) -> bool:
        """Send a worker a call, if the task has one for it. Return whether the task wants more."""
        if pool.tasks[task].qsize() > MAX_UNREAD_RESULTS:
            return False
        cached = self._registry.cached_blobs
        slot = WorkerSlot(worker, bool(worker.pending), worker.node, counts, cached)
        try:
            if call := task.take(slot):
                on_node = None if self.cluster.local else cached.get(worker.node, set())
                worker.send(task, call, on_node)
        except Exception as error:  # Its inputs can't be read or sent. Other tasks go on.
            pool.tasks.pop(task).put(error)
            return False
        return bool(task.demand())

    def _check_workers(self) -> None:
        """Kill the workers that hang or are not needed, and tell pools about their nodes."""
        self._registry.update()
        self._capacity.nodes = self._capacity.nodes | self._registry.nodes
        for pool in list(self._pools):
            with self._isolating_errors(pool):
                for worker in list(pool.workers):
                    if worker not in pool.workers:  # It went with another of its group.
                        continue
                    if loss := worker.overdue():
                        self._lose(pool, worker, loss)
                    elif self._is_unneeded(pool, worker):
                        self._kill(pool, worker)
                pool.report_busy_cluster()
                pool.note_nodes(self._registry.nodes.values())

    def _is_unneeded(self, pool: RayPool, worker: WorkerHandle) -> bool:
        if isinstance(worker.group, GroupFit):
            return worker.group not in pool.tasks or worker.group.is_done_with(worker)
        waited = worker.seconds_since_progress()
        if worker.pending:
            task = worker.pending[0].task
            return isinstance(task, FitTask) and task not in pool.tasks  # Its owner has failed.
        if worker.node:
            # A cluster gets even the last worker back: its submission may be waiting for another
            # command, which waits for these resources.
            is_last = sum(bool(other.node) for other in pool.workers) == 1 and not pool.groups
            return waited > IDLE_SECONDS and not (self.cluster.local and is_last)
        # Ray has not placed it yet. It is requested again if the suitable nodes have changed.
        outdated = worker.candidates != self._suitable_nodes(worker.allocation.resources)
        return waited > STARTING_SECONDS and (outdated or len(pool.workers) > max(pool.demand(), 1))

    def _suitable_nodes(self, resources: Resources) -> set[str]:
        return {node for node, size in self._registry.nodes.items() if size.holds(resources)}

    def _start_workers(self) -> None:
        """Start the workers that pools want, beginning with the pools that have none."""
        for pool in list(self._pools):
            with self._isolating_errors(pool):
                for group in [group for group in pool.groups if not group.workers]:
                    self._start_group(pool, group)
        wanted = {pool: pool.demand() for pool in self._pools if not pool.stopped}
        wanted |= {pool: pool.size for pool in self._new_pools if pool in wanted}
        self._new_pools.clear()
        unavailable: set[Resources] = set()
        while short := [pool for pool, count in wanted.items() if len(pool.workers) < count]:
            pool = min(short, key=lambda pool: bool(pool.workers))
            resources = pool.resources
            if resources in unavailable or not self._start_worker(pool):
                unavailable.add(resources)
                del wanted[pool]

    def _update_scorers_and_demand(self) -> None:
        """Start scorers beside the workers, and show an autoscaler which workers are missing."""
        running = Counter(w.node for pool in self._pools for w in pool.workers if w.node)
        self._scorers.update(running if self._count_driver_threads() > 1 else Counter())
        if not self.cluster.autoscales:
            return
        missing = Counter[Resources]()
        room = (self._capacity.max_workers or sys.maxsize) - running.total()
        for pool in self._pools:
            have = sum(bool(worker.node) or _is_starting(worker) for worker in pool.workers)
            if (count := min(pool.demand() - have, room - missing.total())) > 0:
                missing[pool.resources] += count
        self._demand.update(missing, running.total())

    def _start_worker(self, pool: RayPool) -> bool:
        """Start a worker, in place of other pools' idle ones if need be. Return whether it fits."""
        config, allocation = pool.worker_spec
        if not (nodes := self._suitable_nodes(allocation.resources)):
            return False
        if not self._make_room(pool, allocation.resources, 1):
            return False
        actor = self.cluster.start(config, allocation.resources, nodes)
        self._add_worker(pool, actor, config, allocation, nodes)
        return True

    def _start_group(self, pool: RayPool, group: GroupFit) -> None:
        """Start all of a fit's workers if they fit, or if an autoscaler should see them wait."""
        if not self._make_room(pool, group.resources, group.size):
            others = [worker for owner in self._pools for worker in owner.workers]
            is_next = all(worker.node for worker in others if worker.group)
            if not (self.cluster.autoscales and is_next and self._allows(len(others) + group.size)):
                return
        config, allocation = pool.worker_spec
        allocation = replace(allocation, resources=group.resources)
        actors, release = self.cluster.start_group(
            config, group.resources, group.size, self._registry.refused
        )
        workers = [self._add_worker(pool, actor, config, allocation, set()) for actor in actors]
        group.begin(workers, release)

    def _make_room(self, pool: RayPool, resources: Resources, count: int) -> bool:
        """Kill as few idle workers as let `count` new ones fit. Return whether they do."""
        owners = {worker: owner for owner in self._pools for worker in owner.workers}
        # Another pool keeps a worker for as long as it would take to start it again.
        spare = [
            w for w, own in owners.items() if own is not pool and _is_idle(w, own.start_seconds)
        ]
        if count > 1:  # A group can't use the workers that its pool has.
            spare += [worker for worker in pool.workers if _is_idle(worker, KEEP_MODEL_SECONDS)]
        spare.sort(key=lambda worker: worker.last_progress)
        for killed in range(len(spare) + 1):
            others = [worker for worker in owners if worker not in spare[:killed]]
            taken = [(worker.node, worker.allocation.resources) for worker in others]
            free = free_resources(self._registry.nodes, taken).values()
            if self._allows(len(others) + count) and count_fitting(free, resources) >= count:
                for worker in spare[:killed]:
                    self._kill(owners[worker], worker)
                return True
        return False

    def _allows(self, workers: int) -> bool:
        return workers <= (self._capacity.max_workers or workers)

    def _add_worker(
        self,
        pool: RayPool,
        actor: Actor,
        config: WorkerConfig,
        allocation: Allocation,
        nodes: set[str],
    ) -> WorkerHandle:
        worker = WorkerHandle(
            actor,
            config,
            allocation,
            nodes,
            allowed=pool.allowed_files,
            observer=pool.observer,
            watch=partial(self._watch, pool),
        )
        pool.workers.append(worker)
        return worker

    def _track(self, future: Future[Any]) -> None:
        self._futures.add(future)
        future.add_done_callback(self._futures.discard)

    def _watch(self, pool: RayPool, worker: WorkerHandle, future: Future[Any]) -> None:
        self._track(future)
        future.add_done_callback(lambda _: self.call_soon(partial(self._update, pool, worker)))

    def _update(self, pool: RayPool, worker: WorkerHandle) -> None:
        if worker not in pool.workers:
            return
        with self._isolating_errors(pool):
            if (error := pool.update(worker)) is None:
                return
            self._lose(pool, worker, _death(pool.source.path.name, error))
            if not worker.node:
                pool.note_failed_start(worker.last_progress, error)

    def _lose(self, pool: RayPool, worker: WorkerHandle, loss: WorkerLoss) -> None:
        if worker.pending:
            pool.observer.say(f"{loss.error.problem}. Its work goes to another.")
        worker.return_calls(loss)
        self._kill(pool, worker)

    def _kill(self, pool: RayPool, worker: WorkerHandle) -> None:
        """Kill a worker, and show the last of what it printed."""
        pool.workers.remove(worker)
        worker.actor.kill()
        for other in worker.group.remove(worker) if isinstance(worker.group, GroupFit) else ():
            other.return_calls(None)
            self._kill(pool, other)
        show, log = pool.observer.printed, (worker.folder, worker.log_offset)
        if self.cluster.local and worker.node:
            show(read_log_tail(*log))
        elif worker.node in self._registry.nodes:
            future = self.cluster.on_node(worker.node, read_log_tail, *log)
            self._track(future)
            future.add_done_callback(lambda done: done.exception() or show(done.result()))


def _is_starting(worker: WorkerHandle) -> bool:
    return not worker.node and worker.seconds_since_progress() < STARTING_SECONDS


def _is_available(worker: WorkerHandle, task: Task) -> bool:
    """Tell whether a worker can work on a task, now or soon."""
    if worker.group:
        return False
    if not worker.node:
        return _is_starting(worker)
    if worker.driver_thread in (task.driver_thread, None):
        return True
    return not worker.pending and worker.seconds_since_progress() > KEEP_MODEL_SECONDS


def _is_idle(worker: WorkerHandle, seconds: float) -> bool:
    has_nothing = bool(worker.node) and not (worker.pending or worker.group)
    return has_nothing and worker.seconds_since_progress() > seconds


def _death(file: str, error: BaseException) -> WorkerLoss:
    if ran_out_of_memory(error):
        what = "ran out of memory"
        advice = "Declare `memory` in its `needs`, or use fewer --workers or a smaller batch_size."
    else:
        what = "died"
        advice = (
            "The usual causes are a crash in compiled code, a call to os._exit, or a machine "
            "that is short of memory."
        )
    return WorkerLoss(WorkerDiedError(f"{file}: the worker's process {what}", advice))
