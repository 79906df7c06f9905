"""One pool of work for all submissions: who gets a worker, and what each worker does next.

A worker serves one submission, since it holds that one's imports. Earlier submissions come first.
Everything here runs in one thread, which other threads hand work to with `soon`.
"""

import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import Any

from ...observer import Observer
from ...plugin.needs import Needs
from ...plugin.source import Source
from ..failures import CancelledError, WorkerDiedError
from ..pool import Backend
from ..tasks import FitTask, Task, WorkerLoss, WorkerSlot
from .cluster import Cluster, ran_out_of_memory
from .node_registry import NodeRegistry
from .placement import Resources, first_fit, free_resources
from .ray_pool import RayPool
from .worker_actor import read_log_tail
from .worker_handle import WorkerHandle

TICK_SECONDS = 0.05
LANE_SECONDS = 0.1
"""A worker waits this long for its lane's next call, before it drops that model for another."""
SPARE_SECONDS = 30.0
"""An idle worker is then given back to the cluster. This machine keeps a submission's last."""
STARTING_SECONDS = 10.0
"""A worker that takes longer is waiting for room that someone else holds."""
MOST_BACKLOG = 256
"""Results that a lane has yet to write. Past this, its task waits."""


class Scheduler(Backend):
    """`most` limits the workers. With `eager`, a submission starts all that fit before it asks."""

    def __init__(
        self, cluster: Cluster, observer: Observer, most: int | None, cores: int, *, eager: bool
    ) -> None:
        self.cluster, self.cores, self._eager = cluster, cores, eager
        self.most, self.each_node = most or 10**6, most if cluster.local else None
        self._registry = NodeRegistry(cluster, observer)
        self._known = self._registry.nodes
        self._pools: list[RayPool] = []
        self._fresh: set[RayPool] = set()
        self._awaited: set[Future[Any]] = set()
        self._inbox: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._broken: BaseException | None = None
        self._thread = threading.Thread(target=self._serve, name="scheduler", daemon=True)
        self._thread.start()

    def pool(self, source: Source, needs: Needs, observer: Observer) -> RayPool:
        pool = RayPool(self, source, needs, observer)
        self.soon(lambda: self._enrol(pool))
        return pool

    def close(self) -> None:
        self._inbox.put(None)
        self._thread.join(10)
        wait(list(self._awaited), 5)  # Or Ray complains of them as it shuts down.

    def soon(self, action: Callable[[], object]) -> None:
        self._inbox.put(action)

    def known_nodes(self) -> dict[str, Resources]:
        """Return the nodes, with those that have gone, since one like them may come back."""
        return self._known

    def driver_threads(self) -> int:
        return sum(pool.driver_threads for pool in list(self._pools))

    def disband(self, pool: RayPool) -> None:
        pool.stop(CancelledError())
        if pool in self._pools:
            self._pools.remove(pool)
        for worker in list(pool.workers):
            self._dismiss(worker)

    def _enrol(self, pool: RayPool) -> None:
        pool.stopped = pool.stopped or self._broken
        self._pools.append(pool)
        if self._eager:
            self._fresh.add(pool)

    def _serve(self) -> None:
        planned = 0.0
        while True:
            try:
                with suppress(queue.Empty):
                    action = self._inbox.get(timeout=TICK_SECONDS)
                    while action is not None:
                        action()
                        action = self._inbox.get_nowait()
                    for pool in list(self._pools):
                        self.disband(pool)
                    return
                for pool in list(self._pools):
                    with self._containing(pool):
                        self._assign(pool)
                if time.monotonic() - planned > TICK_SECONDS:
                    planned = time.monotonic()
                    self._watch_over()
                    self._staff()
            except Exception as error:  # Nobody may be left waiting for a thread that has ended.
                self._broken = error
                for pool in self._pools:
                    pool.stop(error)

    @contextmanager
    def _containing(self, pool: RayPool) -> Iterator[None]:
        """Let what goes wrong with one submission stop no other."""
        try:
            yield
        except Exception as error:
            pool.stop(error)
            self.disband(pool)

    def _assign(self, pool: RayPool) -> None:
        now = time.monotonic()
        for worker in [
            s for s in pool.workers if (s.config, s.share) != pool.terms and not s.pending
        ]:
            self._dismiss(worker)  # It was started before the submission's needs were known.
        for task in [task for task in pool.tasks if task.demand()]:
            able = [worker for worker in pool.workers if _serves(worker, task, now)]
            worker_counts = Counter(worker.node for worker in able)
            # Idle workers first, and of those, the ones that hold this model already.
            workers = [worker for worker in able if worker.has_room]
            workers.sort(key=lambda worker: (len(worker.pending), worker.load is not task.load))
            for worker in workers * 2:
                if worker.has_room and not self._offer(worker, task, worker_counts):
                    break
        pool.end_finished()

    def _offer(self, worker: WorkerHandle, task: Task, worker_counts: Counter[str]) -> bool:
        """Give a worker a call, if the task has one for it. Return whether the task goes on."""
        pool, cached_on_nodes = worker.pool, self._registry.cached_on_nodes
        if pool.tasks[task].qsize() > MOST_BACKLOG:
            return False
        try:
            if call := task.take(
                WorkerSlot(
                    worker, bool(worker.pending), worker.node, worker_counts, cached_on_nodes
                )
            ):
                held = None if self.cluster.local else cached_on_nodes.get(worker.node, set())
                worker.send(task, call, held)
        except Exception as error:  # Its inputs can't be read or sent, which is no other's loss.
            pool.tasks.pop(task).put(error)
            return False
        return bool(task.demand())

    def _watch_over(self) -> None:
        self._registry.update()
        self._known = self._known | self._registry.nodes
        for pool in list(self._pools):
            with self._containing(pool):
                for worker in list(pool.workers):
                    if loss := worker.overdue():
                        self._lose(worker, loss)
                    elif self._is_needless(worker):
                        self._dismiss(worker)
                pool.tell_of_waiting()
                pool.note_nodes(left=bool(self._able(pool.terms[1].resources)))

    def _is_needless(self, worker: WorkerHandle) -> bool:
        pool, waited = worker.pool, time.monotonic() - worker.since
        if worker.pending:
            task = worker.pending[0].task
            return isinstance(task, FitTask) and task not in pool.tasks  # Its lane has failed.
        if worker.node:
            # On a cluster, its lane may be waiting for another command, which waits for this room.
            kept = self.cluster.local and sum(bool(one.node) for one in pool.workers) == 1
            return waited > SPARE_SECONDS and not kept
        # Ray holds it back. It is asked for anew if there are now other nodes to ask.
        moved = worker.candidates != self._able(worker.share.resources)
        return waited > STARTING_SECONDS and (moved or len(pool.workers) > max(pool.demand(), 1))

    def _able(self, resources: Resources) -> set[str]:
        return {node for node, size in self._registry.nodes.items() if size.holds(resources)}

    def _staff(self) -> None:
        """Start workers, a round at a time, so that every submission that is under way has one."""
        wanted = {pool: pool.demand() for pool in self._pools if not pool.stopped}
        wanted |= {pool: pool.size for pool in self._fresh if pool in wanted}
        self._fresh.clear()
        full: set[Resources] = set()
        while short := [t for t, count in wanted.items() if len(t.workers) < count]:
            pool = min(short, key=lambda pool: bool(pool.workers))
            resources = pool.terms[1].resources
            if resources in full or not self._start(pool):
                full.add(resources)
                del wanted[pool]

    def _start(self, pool: RayPool) -> bool:
        (config, share), nodes = pool.terms, self._registry.nodes
        if not (able := self._able(share.resources)):
            return False
        workers = [worker for other in self._pools for worker in other.workers]
        spare = sorted(filter(_spare, workers), key=lambda worker: worker.since)
        spare = [worker for worker in spare if worker.pool is not pool]
        for count in range(len(spare) + 1):
            staying = [(s.node, s.share.resources) for s in workers if s not in spare[:count]]
            if len(staying) < self.most and first_fit(
                free_resources(nodes, staying), share.resources
            ):
                for worker in spare[:count]:
                    self._dismiss(worker)
                actor = self.cluster.start(config, share.resources, able)
                pool.workers.append(WorkerHandle(pool, actor, config, share, able, self._expect))
                return True
        return False

    def _await(self, future: "Future[Any]") -> None:
        self._awaited.add(future)
        future.add_done_callback(self._awaited.discard)

    def _expect(self, worker: WorkerHandle, future: "Future[Any]") -> None:
        self._await(future)
        future.add_done_callback(lambda _: self.soon(lambda: self._hear(worker, future)))

    def _hear(self, worker: WorkerHandle, future: "Future[Any]") -> None:
        pool = worker.pool
        if worker not in pool.workers:
            return
        with self._containing(pool):
            if (error := future.exception()) is None:
                worker.hear(future.result())
                return
            self._lose(worker, _death(pool.source.path.name, error))
            if not worker.node:
                pool.note_false_start(worker.since, error)

    def _lose(self, worker: WorkerHandle, loss: WorkerLoss) -> None:
        if worker.pending:
            worker.pool.observer.say(f"{loss.error.problem}. Its work goes to another.")
        worker.give_up(loss)
        self._dismiss(worker)

    def _dismiss(self, worker: WorkerHandle) -> None:
        worker.pool.workers.remove(worker)
        worker.actor.kill()
        tell = worker.pool.observer.printed
        if self.cluster.local and worker.node:
            tell(read_log_tail(worker.folder, worker.read))
        elif worker.node in self._registry.nodes:
            future = self.cluster.on_node(worker.node, read_log_tail, worker.folder, worker.read)
            self._await(future)
            future.add_done_callback(lambda done: done.exception() or tell(done.result()))


def _serves(worker: WorkerHandle, task: Task, now: float) -> bool:
    """Tell whether a worker is at a task's service, or soon will be."""
    if not worker.node:
        return now - worker.since < STARTING_SECONDS
    return worker.driver_thread in (task.driver_thread, None) or (
        not worker.pending and now - worker.since > LANE_SECONDS
    )


def _spare(worker: WorkerHandle) -> bool:
    """Tell whether a worker has stood idle for longer than it would take to start it again."""
    idle = time.monotonic() - worker.since
    return bool(worker.node) and not worker.pending and idle > worker.pool.start_seconds


def _death(file: str, error: BaseException) -> WorkerLoss:
    memory = ran_out_of_memory(error)
    return WorkerLoss(
        WorkerDiedError(
            f"{file}: the worker's process {'ran out of memory' if memory else 'died'}",
            "Declare `memory` in its `needs`, or use fewer --workers or a smaller batch_size."
            if memory
            else "The usual causes are a crash in compiled code, a call to os._exit, or the "
            "system ending it for want of memory.",
        )
    )
