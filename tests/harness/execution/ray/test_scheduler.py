"""The scheduler and its tasks, on a cluster whose workers are played by the test."""

import pickle
import threading
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.execution.failures import CancelledError
from gaitbench.harness.execution.inference_task import InferenceTask
from gaitbench.harness.execution.methods import bind
from gaitbench.harness.execution.ray import node_registry, ray_pool, scheduler
from gaitbench.harness.execution.ray.checkpoints import Checkpoints
from gaitbench.harness.execution.ray.driver_files import DriverFiles
from gaitbench.harness.execution.ray.placement import Resources
from gaitbench.harness.execution.tasks import FitCall, FitTask, SingleCallTask, WorkerSlot
from gaitbench.harness.execution.worker.worker import Worker
from gaitbench.harness.observer import Observer
from gaitbench.harness.plugin.needs import Needs
from gaitbench.harness.plugin.source import Source
from gaitbench.harness.results.run_log import RunLog
from tests.driving import wait_until

PATIENCE = 30


def remote(method):
    """Give a method that returns a future the form of a Ray actor's: `.remote().future()`."""

    def start(actor, *arguments):
        future = method(actor, *arguments)
        return SimpleNamespace(future=lambda: future)

    return property(lambda actor: SimpleNamespace(remote=partial(start, actor)))


class Actor:
    """Answers each call with its method's name."""

    node = "node"

    def __init__(self, starts):
        self._starts, self._death, self.killed = starts, Future(), False

    @remote
    def location(self):
        return in_thread(lambda: (self.node, "")) if self._starts else self._death

    @remote
    def run(self, work, load):
        return in_thread(lambda: pickle.loads(work.content).function.__name__)

    @remote
    def poll(self, answers):
        return self._death

    def kill(self):
        if not self.killed:
            self.killed = True
            self._death.set_exception(RuntimeError("It died."))


class Cluster:
    local = autoscales = False

    def __init__(self):
        self.alive, self.starts, self.actors, self.refreshes = True, True, [], 0

    def nodes(self):
        self.refreshes += 1
        return {"node": ("node", Resources(8))} if self.alive else {}

    def start(self, config, avoided):
        self.actors.append(Actor(self.starts))
        return self.actors[-1]

    def kill(self, actor):
        actor.kill()

    def on_node(self, node, function, *arguments):
        return in_thread(lambda: ("same", set()) if arguments == (True,) else "")


def in_thread(call):
    """Make a call in a thread that holds up no exit, and return its future."""
    future = Future()

    def make():
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=make, daemon=True).start()
    return future


@pytest.fixture
def backend(monkeypatch):
    monkeypatch.setattr(node_registry, "_node_inspector", lambda: lambda _: ("same", set()))
    monkeypatch.setattr(node_registry, "REFRESH_SECONDS", 0)
    with closing(scheduler.Scheduler(Cluster(), Observer(), None, 8, eager=False)) as backend:
        yield backend


@pytest.fixture
def new_pool(backend, model):
    return lambda observer=None: backend.pool(
        Source.read(model(""), {}), Needs(), observer or Observer()
    )


def call(pool):
    return in_thread(lambda: pool.call(bind(Worker.describe)))


def test_a_call_after_the_scheduler_has_closed_is_refused_and_does_not_wait(backend, new_pool):
    pool = new_pool()
    backend.close()
    with pytest.raises(CancelledError):
        call(pool).result(PATIENCE)


def test_an_error_in_one_submissions_task_stops_no_other(new_pool):
    class Faulty(SingleCallTask):
        def finish(self, call, result, worker):
            raise OSError("Its inputs are gone.")

    first, second = new_pool(), new_pool()
    with pytest.raises(OSError, match="inputs are gone"):
        in_thread(lambda: list(first.perform(Faulty(bind(Worker.describe))))).result(PATIENCE)
    assert call(second).result(PATIENCE) == "describe"


def test_all_submissions_wait_for_a_node_at_once_and_not_in_turn(backend, new_pool, monkeypatch):
    said = []
    pools = [new_pool(SimpleNamespace(say=said.append)) for _ in range(3)]
    backend.cluster.alive = False
    wait_until(lambda: not backend._registry.nodes)
    calls = [call(pool) for pool in pools]
    wait_until(lambda: said == ["There is no node with 1 core. Waiting for one."] * 3)
    monkeypatch.setattr(ray_pool, "NO_NODE_SECONDS", 0)
    for one in calls:
        with pytest.raises(GaitbenchError, match="No node with 1 core came in"):
            one.result(PATIENCE)


def test_workers_that_die_together_as_they_start_are_replaced(backend, new_pool):
    backend.cluster.starts, pool = False, new_pool()
    calls = [call(pool) for _ in range(8)]
    wait_until(lambda: len(backend.cluster.actors) == 8)
    backend.cluster.starts = True
    backend.call_soon(lambda: [actor.kill() for actor in backend.cluster.actors])
    assert [one.result(PATIENCE) for one in calls] == ["describe"] * 8


def test_workers_that_never_start_fail_their_submission(backend, new_pool, monkeypatch):
    def start(*_):
        actor = Actor(starts=False)
        actor.kill()
        return actor

    monkeypatch.setattr(backend.cluster, "start", start)
    monkeypatch.setattr(ray_pool, "FAILED_START_SECONDS", 0)
    with pytest.raises(GaitbenchError, match="Ray can't start a worker: It died"):
        call(new_pool()).result(PATIENCE)


def test_quick_refusals_from_a_node_not_yet_known_to_be_gone_fail_nothing(
    backend, new_pool, monkeypatch
):
    def start(*_):
        backend.cluster.actors.append(actor := Actor(len(backend.cluster.actors) > refusals))
        if len(backend.cluster.actors) <= refusals + 1:
            actor.kill()
        return actor

    refusals = 2 * ray_pool.MAX_FAILED_STARTS
    monkeypatch.setattr(ray_pool, "FAILED_START_SECONDS", PATIENCE)
    monkeypatch.setattr(backend.cluster, "start", start)
    assert call(new_pool()).result(PATIENCE) == "describe"


def test_a_submissions_last_idle_worker_is_given_back_to_a_cluster(backend, new_pool, monkeypatch):
    pool = new_pool()
    call(pool).result(PATIENCE)
    with monkeypatch.context() as patch:
        patch.setattr(scheduler, "IDLE_SECONDS", 0)
        wait_until(lambda: backend.cluster.actors[0].killed)
    assert call(pool).result(PATIENCE) == "describe"


def settle(backend):
    """Wait until the scheduler has had a few chances to start and to kill workers."""
    for _ in range(3):
        wait_until(lambda seen=backend.cluster.refreshes: backend.cluster.refreshes > seen)


def test_a_lasting_shortage_at_most_doubles_the_workers_and_is_withdrawn(
    backend, new_pool, monkeypatch
):
    class Busy(SingleCallTask):
        wanted = 1

        def take(self, slot):
            return None

        def demand(self):
            return self.wanted

    def waiting(wanted):
        task.wanted = wanted
        settle(backend)
        return sum(not (actor.killed or actor._starts) for actor in cluster.actors)

    cluster, pool, task = backend.cluster, new_pool(), Busy(None)
    cluster.alive, cluster.starts, cluster.autoscales = False, False, True
    monkeypatch.setattr(scheduler, "PATIENCE_SECONDS", 1e6)
    monkeypatch.setattr(scheduler, "STARTING_SECONDS", 0)
    settle(backend)
    in_thread(lambda: list(pool.perform(task)))
    wait_until(lambda: pool.tasks)
    assert [waiting(1), waiting(600), waiting(1)] == [1, 4, 1]
    cluster.alive = cluster.starts = True
    cluster.actors[-1].kill()
    wait_until(lambda: [worker.node for worker in pool.workers] == ["node"])
    task.wanted = 8
    wait_until(lambda: [worker.node for worker in pool.workers] == ["node"] * 8)
    cluster.starts = False
    assert waiting(600) == 0
    monkeypatch.setattr(scheduler, "PATIENCE_SECONDS", -1)
    assert [waiting(600), waiting(11), waiting(8)] == [8, 3, 0]


def test_an_idle_worker_makes_way_for_one_that_waits_in_rays_queue(backend, new_pool, monkeypatch):
    monkeypatch.setattr(scheduler, "IDLE_SECONDS", 1e6)
    monkeypatch.setattr(scheduler, "STARTING_SECONDS", 1e6)
    call(first := new_pool()).result(PATIENCE)
    first.workers[0].start_seconds, backend.cluster.starts = 0, False
    call(new_pool())
    settle(backend)
    assert not backend.cluster.actors[0].killed
    monkeypatch.setattr(scheduler, "STARTING_SECONDS", 0)
    wait_until(lambda: backend.cluster.actors[0].killed)


def test_a_worker_on_a_new_node_gets_no_work_until_that_has_the_same_gaitbench(
    backend, new_pool, monkeypatch
):
    cluster, build = backend.cluster, Future()
    nodes, on_node = cluster.nodes, cluster.on_node
    cluster.on_node = lambda node, *rest: build if node == "new" else on_node(node, *rest)
    cluster.nodes = lambda: nodes() | {"new": ("new", Resources(8))}
    monkeypatch.setattr(Actor, "node", "new")
    pool = new_pool()
    answer = call(pool)
    wait_until(lambda: [worker.node for worker in pool.workers] == ["new"])
    settle(backend)
    assert not answer.done()
    monkeypatch.setattr(Actor, "node", "node")
    build.set_result(("another", set()))
    assert answer.result(PATIENCE) == "describe"
    assert [actor.killed for actor in cluster.actors] == [True, False]


def test_a_fit_may_leave_a_link_to_a_checkpoint_that_it_has_removed(tmp_path):
    (tmp_path / "last.pt").symlink_to("epoch-1.pt")
    assert FitTask(None, FitCall(None, tmp_path), print).demand() == 1


def test_a_short_batch_of_long_walks_shares_its_batch_with_no_others():
    inputs = SimpleNamespace(
        lengths=np.array([1] * 20 + [100]),
        blobs=[""] * 21,
        build=np.ndarray.tolist,
        time_factor=lambda places: 1.0,
    )
    trial = inputs, np.arange(1)
    task = InferenceTask(None, inputs, np.arange(21), 4, trusted={"worker"}, trial=trial)
    batches = []
    while call := task.take(WorkerSlot("worker")):
        walks, size, *_ = call.work.arguments
        if not call.check:
            batches += [walks[first : first + size] for first in range(0, len(walks), size)]
    assert batches == [[20], *np.arange(20).reshape(5, 4).tolist()]


def test_each_worker_is_checked_at_the_end_and_a_lost_one_is_not_waited_for():
    inputs = SimpleNamespace(
        lengths=np.ones(3, int), blobs=[""] * 3, build=list, time_factor=lambda places: 1.0
    )
    options = {"trusted": set("abc"), "trial": (inputs, np.arange(2)), "seconds_per_frame": 1.0}
    task = InferenceTask(None, inputs, np.arange(3), 1, **options)
    assert [task.take(WorkerSlot(worker)).check for worker in "abcab"] == [
        *[""] * 3,
        *["later"] * 2,
    ]
    assert task.demand()
    assert not any(task.take(WorkerSlot(worker)) for worker in "abab")
    assert not task.demand()


def test_walks_go_to_the_node_that_has_them():
    inputs = SimpleNamespace(
        lengths=np.ones(6, int), blobs=list("uvwxyz"), build=list, time_factor=lambda places: 1.0
    )
    options = {"trusted": set("ab"), "trial": (inputs, np.arange(2)), "seconds_per_frame": 0.01}
    task = InferenceTask(None, inputs, np.arange(6), 1, **options)
    cached, given = {"a": set("uwy"), "b": set("vxz")}, {"a": set(), "b": set()}
    for node in "aaaabbbb":
        call = task.take(WorkerSlot(node, False, node, {"a": 1, "b": 1}, cached))
        if call and not call.check:
            given[node].update(inputs.blobs[index] for index in call.work.arguments[0])
    assert given == cached


def test_a_checkpoint_whose_rewriting_has_just_begun_does_not_replace_the_last(
    tmp_path, monkeypatch
):
    keeper = DriverFiles(set(), checkpoint_folder=tmp_path / "driver")
    node = Checkpoints(tmp_path / "node", lambda method: method(keeper))
    file = Path(node.folder, "model.pt")
    file.write_text("first")
    node.send(skip_open=True)
    file.write_text("second")
    # It is closed when it is looked at, and opened again straight afterwards.
    monkeypatch.setattr(node, "_written", lambda name: not file.write_text("thi"))
    node.send(skip_open=True)
    assert (tmp_path / "driver" / "model.pt").read_text() == "first"


def test_a_name_that_several_commands_are_running_is_cancelled_only_by_id():
    logs = [RunLog(Observer()), RunLog(Observer())]
    mine, theirs = (log.open("gei", "", "").attempt.id for log in logs)
    for log in logs:
        log.write()
    with pytest.raises(GaitbenchError, match=f"Several commands are running gei: .*{theirs}"):
        gaitbench.cancel("gei")
    assert gaitbench.cancel(mine) == [mine]
