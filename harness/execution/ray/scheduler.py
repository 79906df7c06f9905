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
from ..tasks import FitTask, Offer, Task, WorkerLoss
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
        self._roster = NodeRegistry(cluster, observer)
        self._known = self._roster.nodes
        self._teams: list[RayPool] = []
        self._fresh: set[RayPool] = set()
        self._awaited: set[Future[Any]] = set()
        self._inbox: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._broken: BaseException | None = None
        self._thread = threading.Thread(target=self._serve, name="scheduler", daemon=True)
        self._thread.start()

    def pool(self, source: Source, needs: Needs, observer: Observer) -> RayPool:
        team = RayPool(self, source, needs, observer)
        self.soon(lambda: self._enrol(team))
        return team

    def close(self) -> None:
        self._inbox.put(None)
        self._thread.join(10)
        wait(list(self._awaited), 5)  # Or Ray complains of them as it shuts down.

    def soon(self, action: Callable[[], object]) -> None:
        self._inbox.put(action)

    def known_nodes(self) -> dict[str, Resources]:
        """Return the nodes, with those that have gone, since one like them may come back."""
        return self._known

    def lanes(self) -> int:
        return sum(team.lanes for team in list(self._teams))

    def disband(self, team: RayPool) -> None:
        team.stop(CancelledError())
        if team in self._teams:
            self._teams.remove(team)
        for seat in list(team.seats):
            self._dismiss(seat)

    def _enrol(self, team: RayPool) -> None:
        team.stopped = team.stopped or self._broken
        self._teams.append(team)
        if self._eager:
            self._fresh.add(team)

    def _serve(self) -> None:
        planned = 0.0
        while True:
            try:
                with suppress(queue.Empty):
                    action = self._inbox.get(timeout=TICK_SECONDS)
                    while action is not None:
                        action()
                        action = self._inbox.get_nowait()
                    for team in list(self._teams):
                        self.disband(team)
                    return
                for team in list(self._teams):
                    with self._containing(team):
                        self._assign(team)
                if time.monotonic() - planned > TICK_SECONDS:
                    planned = time.monotonic()
                    self._watch_over()
                    self._staff()
            except Exception as error:  # Nobody may be left waiting for a thread that has ended.
                self._broken = error
                for team in self._teams:
                    team.stop(error)

    @contextmanager
    def _containing(self, team: RayPool) -> Iterator[None]:
        """Let what goes wrong with one submission stop no other."""
        try:
            yield
        except Exception as error:
            team.stop(error)
            self.disband(team)

    def _assign(self, team: RayPool) -> None:
        now = time.monotonic()
        for seat in [s for s in team.seats if (s.briefing, s.share) != team.terms and not s.flying]:
            self._dismiss(seat)  # It was started before the submission's needs were known.
        for task in [task for task in team.tasks if task.demand()]:
            able = [seat for seat in team.seats if _serves(seat, task, now)]
            crew = Counter(seat.node for seat in able)
            # Idle workers first, and of those, the ones that hold this model already.
            seats = [seat for seat in able if seat.has_room]
            seats.sort(key=lambda seat: (len(seat.flying), seat.load is not task.load))
            for seat in seats * 2:
                if seat.has_room and not self._offer(seat, task, crew):
                    break
        team.end_finished()

    def _offer(self, seat: WorkerHandle, task: Task, crew: Counter[str]) -> bool:
        """Give a worker a call, if the task has one for it. Return whether the task goes on."""
        team, holdings = seat.team, self._roster.holdings
        if team.tasks[task].qsize() > MOST_BACKLOG:
            return False
        try:
            if call := task.take(Offer(seat, bool(seat.flying), seat.node, crew, holdings)):
                held = None if self.cluster.local else holdings.get(seat.node, set())
                seat.send(task, call, held)
        except Exception as error:  # Its inputs can't be read or sent, which is no other's loss.
            team.tasks.pop(task).put(error)
            return False
        return bool(task.demand())

    def _watch_over(self) -> None:
        self._roster.update()
        self._known = self._known | self._roster.nodes
        for team in list(self._teams):
            with self._containing(team):
                for seat in list(team.seats):
                    if loss := seat.overdue():
                        self._lose(seat, loss)
                    elif self._is_needless(seat):
                        self._dismiss(seat)
                team.tell_of_waiting()
                team.note_nodes(left=bool(self._able(team.terms[1].room)))

    def _is_needless(self, seat: WorkerHandle) -> bool:
        team, waited = seat.team, time.monotonic() - seat.since
        if seat.flying:
            task = seat.flying[0].task
            return isinstance(task, FitTask) and task not in team.tasks  # Its lane has failed.
        if seat.node:
            # On a cluster, its lane may be waiting for another command, which waits for this room.
            kept = self.cluster.local and sum(bool(one.node) for one in team.seats) == 1
            return waited > SPARE_SECONDS and not kept
        # Ray holds it back. It is asked for anew if there are now other nodes to ask.
        moved = seat.candidates != self._able(seat.share.room)
        return waited > STARTING_SECONDS and (moved or len(team.seats) > max(team.demand(), 1))

    def _able(self, room: Resources) -> set[str]:
        return {node for node, size in self._roster.nodes.items() if size.holds(room)}

    def _staff(self) -> None:
        """Start workers, a round at a time, so that every submission that is under way has one."""
        wanted = {team: team.demand() for team in self._teams if not team.stopped}
        wanted |= {team: team.size for team in self._fresh if team in wanted}
        self._fresh.clear()
        full: set[Resources] = set()
        while short := [t for t, count in wanted.items() if len(t.seats) < count]:
            team = min(short, key=lambda team: bool(team.seats))
            room = team.terms[1].room
            if room in full or not self._start(team):
                full.add(room)
                del wanted[team]

    def _start(self, team: RayPool) -> bool:
        (briefing, share), nodes = team.terms, self._roster.nodes
        if not (able := self._able(share.room)):
            return False
        seats = [seat for other in self._teams for seat in other.seats]
        spare = sorted(filter(_spare, seats), key=lambda seat: seat.since)
        spare = [seat for seat in spare if seat.team is not team]
        for count in range(len(spare) + 1):
            staying = [(s.node, s.share.room) for s in seats if s not in spare[:count]]
            if len(staying) < self.most and first_fit(free_resources(nodes, staying), share.room):
                for seat in spare[:count]:
                    self._dismiss(seat)
                actor = self.cluster.start(briefing, share.room, able)
                team.seats.append(WorkerHandle(team, actor, briefing, share, able, self._expect))
                return True
        return False

    def _await(self, future: "Future[Any]") -> None:
        self._awaited.add(future)
        future.add_done_callback(self._awaited.discard)

    def _expect(self, seat: WorkerHandle, future: "Future[Any]") -> None:
        self._await(future)
        future.add_done_callback(lambda _: self.soon(lambda: self._hear(seat, future)))

    def _hear(self, seat: WorkerHandle, future: "Future[Any]") -> None:
        team = seat.team
        if seat not in team.seats:
            return
        with self._containing(team):
            if (error := future.exception()) is None:
                seat.hear(future.result())
                return
            self._lose(seat, _death(team.source.path.name, error))
            if not seat.node:
                team.note_false_start(seat.since, error)

    def _lose(self, seat: WorkerHandle, loss: WorkerLoss) -> None:
        if seat.flying:
            seat.team.observer.say(f"{loss.error.problem}. Its work goes to another.")
        seat.give_up(loss)
        self._dismiss(seat)

    def _dismiss(self, seat: WorkerHandle) -> None:
        seat.team.seats.remove(seat)
        seat.actor.kill()
        tell = seat.team.observer.printed
        if self.cluster.local and seat.node:
            tell(read_log_tail(seat.folder, seat.read))
        elif seat.node in self._roster.nodes:
            future = self.cluster.on_node(seat.node, read_log_tail, seat.folder, seat.read)
            self._await(future)
            future.add_done_callback(lambda done: done.exception() or tell(done.result()))


def _serves(seat: WorkerHandle, task: Task, now: float) -> bool:
    """Tell whether a worker is at a task's service, or soon will be."""
    if not seat.node:
        return now - seat.since < STARTING_SECONDS
    return seat.lane in (task.lane, None) or (not seat.flying and now - seat.since > LANE_SECONDS)


def _spare(seat: WorkerHandle) -> bool:
    """Tell whether a worker has stood idle for longer than it would take to start it again."""
    idle = time.monotonic() - seat.since
    return bool(seat.node) and not seat.flying and idle > seat.team.start_seconds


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
