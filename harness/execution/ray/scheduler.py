"""The scheduler, which decides which submission gets a worker and what each worker does next.

A worker serves one submission, since it holds that submission's imports. Earlier submissions come
first. Everything here runs in one thread, and other threads reach it through `call_soon`.
"""

import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from ...observer import Observer
from ...plugin.needs import Needs
from ...plugin.source import Source
from ..failures import CancelledError, WorkerDiedError
from ..pool import Backend
from ..tasks import FitTask, Task, WorkerLoss, WorkerSlot
from .cluster import Cluster, OutOfMemoryError
from .events import read_log_tail
from .group_fit import GroupFit
from .node_registry import NodeRegistry
from .placement import Resources, count_fitting, free_resources
from .ray_pool import Capacity, RayPool
from .worker_actor import Actor, WorkerConfig
from .worker_handle import WorkerHandle

TICK_SECONDS = 0.05
KEEP_MODEL_SECONDS = 0.1
"""A worker waits this long for the same driver thread's next call, before it changes model."""
IDLE_SECONDS = 30.0
"""A worker that is idle this long is killed, unless it is a submission's last on this machine."""
STARTING_SECONDS = 10.0
"""A worker that takes longer to start is waiting for resources that someone else holds."""
PATIENCE_SECONDS = 5.0
"""An autoscaler sees only a shortage this long, since a node takes minutes and costs money."""
LEAST_GROWTH = 4
"""It is asked to at most double the workers in one step, or to add this many."""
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
        self._pools: list[RayPool] = []
        self._capacity = Capacity(cluster, self._registry, cores, max_workers, self._pools)
        self._satisfied_at = time.monotonic()
        self._futures: set[Future[Any]] = set()
        self._actions: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._serve, name="scheduler", daemon=True)
        self._thread.start()

    def pool(self, source: Source, needs: Needs, observer: Observer) -> RayPool:
        pool = RayPool(source, needs, observer, self._capacity, self.call_soon)
        self.call_soon(lambda: self._add_pool(pool))
        return pool

    def close(self) -> None:
        self._actions.put(None)
        self._thread.join(10)
        wait(list(self._futures), 5)  # Otherwise Ray warns about them as it shuts down.

    def call_soon(self, action: Callable[[], object]) -> None:
        """Run a function in the scheduler's thread."""
        self._actions.put(action)

    def _workers(self) -> dict[WorkerHandle, RayPool]:
        return {worker: pool for pool in self._pools for worker in pool.workers}

    def _add_pool(self, pool: RayPool) -> None:
        pool.stopped = pool.stopped or self._error
        self._pools.append(pool)
        for _ in range(pool.size if self._eager else 0):
            self._start_worker(pool)

    def _remove_pool(self, pool: RayPool) -> None:
        pool.stop(CancelledError())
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
                    while self._pools:
                        self._remove_pool(self._pools[0])
                    self._capacity.scorers.close()
                    return
                self._for_each_pool(self._assign_calls)
                if time.monotonic() - last_tick > TICK_SECONDS:
                    last_tick = time.monotonic()
                    self._registry.update()
                    self._for_each_pool(self._check_workers)
                    self._start_workers()
                    self._update_scorers()
            except Exception as error:  # If this thread ended, every task would wait for ever.
                self._error = error
                for pool in self._pools:
                    pool.stop(error)

    def _for_each_pool(self, step: Callable[[RayPool], None]) -> None:
        """Take a step for each running submission, and remove those that have stopped."""
        for pool in list(self._pools):
            if not pool.stopped:
                with _isolating_errors(pool):
                    step(pool)
            if pool.stopped:
                self._remove_pool(pool)

    def _assign_calls(self, pool: RayPool) -> None:
        for worker in [one for one in pool.workers if not (one.pending or one.group)]:
            if worker.config != pool.config:
                self._kill(pool, worker)  # It was started before the submission's needs were known.
        for task in [task for task in pool.tasks if task.demand()]:
            available = [worker for worker in pool.workers if self._is_available(worker, task)]
            counts = Counter(worker.node for worker in available)
            # Idle workers first: those that hold this model, and then those that have its imports.
            workers = [worker for worker in available if worker.accepts_call]
            workers.sort(key=lambda worker: not worker.has_answered)
            workers.sort(key=lambda worker: (len(worker.pending), worker.load is not task.load))
            for worker in workers * 2:
                if worker.accepts_call and not self._send_call(pool, worker, task, counts):
                    break
        pool.end_finished_tasks()

    def _is_available(self, worker: WorkerHandle, task: Task) -> bool:
        """Tell whether a worker can work on a task, now or soon."""
        if worker.group is not (task if isinstance(task, GroupFit) else None):
            return False
        if not worker.node:
            return not _is_waiting(worker)
        if worker.node not in self._registry.nodes:  # Ray may use a node before we have checked it.
            return False
        is_its_own = worker.driver_thread in (task.driver_thread, None)
        return is_its_own or _is_idle(worker, KEEP_MODEL_SECONDS)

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
                worker.send(task, call, cached.get(worker.node))
        except Exception as error:  # Its inputs can't be read or sent. Other tasks go on.
            pool.tasks.pop(task).put(error)
            return False
        return bool(task.demand())

    def _check_workers(self, pool: RayPool) -> None:
        """Kill a pool's workers that hang or are not needed, and tell it about the nodes."""
        for group in pool.groups:
            group.share_progress()
        for worker in list(pool.workers):
            if worker not in pool.workers:  # It went with another of its group.
                continue
            if loss := worker.overdue():
                self._kill(pool, worker, loss)
            elif worker.node in self._registry.refused or self._is_unneeded(pool, worker):
                self._kill(pool, worker)
        pool.check_starts()
        pool.check_nodes()

    def _is_unneeded(self, pool: RayPool, worker: WorkerHandle) -> bool:
        if isinstance(worker.group, GroupFit):
            return worker.group not in pool.tasks or worker.group.is_done_with(worker)
        if worker.pending:
            task = worker.pending[0].task
            return isinstance(task, FitTask) and task not in pool.tasks  # Its owner has failed.
        # A cluster gets even the last worker back: its submission may be waiting for another
        # command, which waits for these resources.
        if self.cluster.local and len(pool.workers) == 1 and not pool.groups:
            return False
        if not worker.node:
            return _is_waiting(worker) and len(pool.workers) > pool.demand()
        if _is_idle(worker, IDLE_SECONDS):
            return True
        if self.cluster.local or not _is_idle(worker, worker.start_seconds):
            return False
        # Another submission's worker may wait in Ray's queue for a node that never comes.
        others = (
            one for one, own in self._workers().items() if own is not pool and _is_waiting(one)
        )
        return any(worker.config.resources.holds(one.config.resources) for one in others)

    def _start_workers(self) -> None:
        """Start the workers that pools want: groups first, then those of pools that have none."""
        self._for_each_pool(self._start_groups)
        wanted = {pool: pool.demand() for pool in self._pools}
        unavailable: set[Resources] = set()
        while short := [pool for pool, count in wanted.items() if len(pool.workers) < count]:
            pool = min(short, key=lambda pool: bool(pool.workers))
            resources = pool.config.resources
            if resources in unavailable or not self._start_worker(pool):
                unavailable.add(resources)
                del wanted[pool]
        if not unavailable and all(group.workers for pool in self._pools for group in pool.groups):
            self._satisfied_at = time.monotonic()

    def _start_worker(self, pool: RayPool) -> bool:
        config = pool.config
        if not self._may_start(pool, config.resources, 1):
            return False
        self._add_worker(pool, config, self.cluster.start(config, self._registry.refused))
        return True

    def _start_groups(self, pool: RayPool) -> None:
        for group in pool.groups:
            config, size = group.config, group.size
            if not group.workers and self._may_start(pool, config.resources, size):
                actors, release = self.cluster.start_group(config, size, self._registry.refused)
                group.begin([self._add_worker(pool, config, actor) for actor in actors], release)

    def _may_start(self, pool: RayPool, resources: Resources, count: int) -> bool:
        """Tell whether to ask Ray for more workers. An autoscaler adds nodes for any that wait."""
        if self._make_room(pool, resources, count):
            return True
        workers = self._workers()
        if not (self.cluster.autoscales and self._capacity.allows(len(workers) + count)):
            return False
        running = sum(bool(worker.node) for worker in workers)
        waiting = sum(not one.node and one.config.resources == resources for one in workers)
        is_due = not running or time.monotonic() - self._satisfied_at > PATIENCE_SECONDS
        return is_due and waiting < max(running, LEAST_GROWTH)

    def _make_room(self, pool: RayPool, resources: Resources, count: int) -> bool:
        """Kill as few idle workers as let `count` new ones fit. Return whether they do."""
        owners = self._workers()
        # Another pool keeps a worker for as long as it would take to start it again.
        spare = [w for w, own in owners.items() if own is not pool and _is_idle(w, w.start_seconds)]
        if count > 1:  # A group can't use the workers that its pool has.
            spare += [worker for worker in pool.workers if _is_idle(worker, KEEP_MODEL_SECONDS)]
        spare.sort(key=lambda worker: worker.last_progress)
        for killed in range(len(spare) + 1):
            taken = [(w.node, w.config.resources) for w in owners if w not in spare[:killed]]
            room = count_fitting(free_resources(self._registry.nodes, taken), resources)
            if room >= count and self._capacity.allows(len(taken) + count):
                for worker in spare[:killed]:
                    self._kill(owners[worker], worker)
                return True
        return False

    def _update_scorers(self) -> None:
        running = Counter(worker.node for worker in self._workers() if worker.node)
        self._capacity.scorers.update(running if self._capacity.driver_threads > 1 else Counter())

    def _add_worker(self, pool: RayPool, config: WorkerConfig, actor: Actor) -> WorkerHandle:
        watch = partial(self._watch, pool)
        pool.workers.append(WorkerHandle(actor, config, pool.allowed_files, pool.observer, watch))
        return pool.workers[-1]

    def _track(self, future: Future[Any]) -> None:
        self._futures.add(future)
        future.add_done_callback(self._futures.discard)

    def _watch(
        self,
        pool: RayPool,
        worker: WorkerHandle,
        future: Future[Any],
        handle: Callable[[Any], None],
    ) -> None:
        """Pass what an actor returns to `handle`, or replace the worker if it has died."""

        def deliver() -> None:
            if worker not in pool.workers:
                return
            with _isolating_errors(pool):
                if (error := future.exception()) is None:
                    handle(future.result())
                    return
                self._kill(pool, worker, _death(pool.source.path.name, error))
                if not worker.node:
                    pool.note_failed_start(worker.last_progress, error)

        self._track(future)
        future.add_done_callback(lambda _: self.call_soon(deliver))

    def _kill(self, pool: RayPool, worker: WorkerHandle, loss: WorkerLoss | None = None) -> None:
        """Kill a worker, give its calls back, and show the last of what it printed."""
        pool.workers.remove(worker)
        self.cluster.kill(worker.actor)
        if loss and worker.pending:
            pool.observer.say(f"{loss.error.problem}. Its work goes to another.")
        worker.return_calls(loss)
        for other in worker.group.remove(worker) if isinstance(worker.group, GroupFit) else ():
            self._kill(pool, other)
        show, log = pool.observer.printed, (worker.folder, worker.log_offset)
        if self.cluster.local and worker.node:
            show(read_log_tail(*log))
        elif worker.node in self._registry.nodes:
            future = self.cluster.on_node(worker.node, read_log_tail, *log)
            self._track(future)
            future.add_done_callback(lambda done: done.exception() or show(done.result()))


@contextmanager
def _isolating_errors(pool: RayPool) -> Iterator[None]:
    """Make an error in this block stop only one submission."""
    try:
        yield
    except Exception as error:
        pool.stop(error)


def _is_waiting(worker: WorkerHandle) -> bool:
    return not worker.node and worker.seconds_since_progress() > STARTING_SECONDS


def _is_idle(worker: WorkerHandle, seconds: float) -> bool:
    has_nothing = bool(worker.node) and not (worker.pending or worker.group)
    return has_nothing and worker.seconds_since_progress() > seconds


def _death(file: str, error: BaseException) -> WorkerLoss:
    if isinstance(error, OutOfMemoryError):
        what = "ran out of memory"
        advice = "Declare `memory` in its `needs`, or use fewer --workers or a smaller batch_size."
    else:
        what = "died"
        advice = (
            "The usual causes are a crash in compiled code, a call to os._exit, or a machine "
            "that is short of memory."
        )
    return WorkerLoss(WorkerDiedError(f"{file}: the worker's process {what}", advice))
