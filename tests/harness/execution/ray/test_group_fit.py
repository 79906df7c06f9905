"""A fit on several workers, with a cluster whose ranks are played by the test."""

import os
import pickle
from concurrent.futures import Future
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from gaitbench import GaitbenchError
from gaitbench.harness.execution.failures import ModelError
from gaitbench.harness.execution.messages import FitResult, WorkerStatus
from gaitbench.harness.execution.ray import group_fit, node_registry, ray_pool, scheduler
from gaitbench.harness.execution.ray.placement import Resources
from gaitbench.harness.execution.tasks import FitCall
from gaitbench.harness.execution.worker.process_group import Member
from gaitbench.harness.identity.trace import Trace
from gaitbench.harness.observer import Observer
from gaitbench.harness.plugin.needs import Needs
from gaitbench.harness.plugin.source import Source
from tests.driving import submit, wait_until
from tests.harness.execution.ray.test_scheduler import (
    PATIENCE,
    Actor,
    Cluster,
    call,
    in_thread,
    remote,
)


class Rank(Actor):
    def __init__(self):
        super().__init__(starts=True)
        self.member, self.result, self.pinged = None, Future(), Future()

    @remote
    def open_store(self):
        return in_thread(Path)

    @remote
    def ping(self):
        return self.pinged

    @remote
    def run(self, work, load):
        self.member = pickle.loads(work.content).member
        return self.result

    def kill(self):
        super().kill()
        for future in (self.result, self.pinged):
            if not future.done():
                future.set_exception(RuntimeError("It died."))

    def finish(self, *, exchanged=True, **attributes):
        status = WorkerStatus(Trace(untraced={f"rank {self.member.rank}"}), "cpu", "", None)
        fit = FitResult({"rank": self.member.rank}, 1.0, status)
        model = SimpleNamespace(**attributes)
        self.result.set_result(self.member.result(fit, model, exchanged=exchanged))


class Groups(Cluster):
    size = Resources(2)

    def __init__(self):
        super().__init__()
        self.groups, self.released, self.asked = [], [], []

    def nodes(self):
        return {"node": ("node", self.size)} if self.alive else {}

    def start_group(self, config, size, avoided):
        ranks = [Rank() for _ in range(size)]
        self.groups.append(ranks)
        self.asked.append(config.resources)
        return ranks, lambda: self.released.append(ranks)

    def ranks(self, attempt=0):
        wait_until(lambda: self.groups[attempt:] and all(r.member for r in self.groups[attempt]))
        return self.groups[attempt]


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setattr(node_registry, "_node_inspector", lambda: lambda _: ("same", set()))
    monkeypatch.setattr(node_registry, "REFRESH_SECONDS", 0)
    return Groups()


@pytest.fixture
def said():
    return []


@pytest.fixture
def fit(cluster, model, tmp_path, said):
    """Starts a fit, and returns the future of all that it yields."""
    backends = []

    def start(workers=2, most=None, **needs):
        backends[:] = backends or [scheduler.Scheduler(cluster, Observer(), most, 2, eager=False)]
        observer = Observer()
        observer.say = said.append
        pool = backends[0].pool(Source.read(model(""), {}), Needs(**needs), observer)
        pool.fit_workers = workers
        if not cluster.groups:
            call(pool).result(PATIENCE)  # Its idle worker must make room.
        task = pool.fit_task(None, FitCall(None, tmp_path), None)
        return in_thread(lambda: list(pool.perform(task)))

    yield start
    for backend in backends:
        backend.close()


def layer(value):
    network = torch.nn.BatchNorm1d(1)
    network.bias.data.fill_(value)
    network.running_mean.uniform_()  # Without synchronised batch norm, each rank has its own.
    return network


def test_the_result_is_rank_0s_with_the_traces_of_all(fit, cluster, said):
    running = fit()
    first, second = cluster.ranks()
    second.finish(network=layer(1), own=np.zeros(2))
    first.finish(network=layer(1), own=np.ones(2), extra=layer(2))
    *traces, result = running.result(PATIENCE)
    assert result.state == {"rank": 0}
    assert Trace.joined(traces).untraced == {"rank 0", "rank 1"}
    wait_until(lambda: cluster.released == cluster.groups)
    assert all(actor.killed for actor in (first, second, *cluster.actors))
    assert not said


@pytest.mark.parametrize(
    ("exchanged", "make", "name"),
    [(True, layer, "bias"), (False, lambda rank: SimpleNamespace(mean=np.ones(1) * rank), "mean")],
)
def test_ranks_that_trained_different_models_are_refused(fit, cluster, exchanged, make, name):
    running = fit()
    for number, rank in enumerate(cluster.ranks()):
        rank.finish(exchanged=exchanged, part=make(number))
    with pytest.raises(GaitbenchError, match=rf"ranks 0 and 1 .* values of self\.part\.{name},"):
        running.result(PATIENCE)


def test_a_model_that_ignores_its_rank_is_told_so(fit, cluster, said):
    running = fit()
    for rank in cluster.ranks():
        rank.finish(exchanged=False, mean=np.ones(2))
    assert running.result(PATIENCE)
    assert "gains nothing from --fit-workers" in said[0]


def test_an_error_counts_only_if_no_other_rank_has_died(fit, cluster):
    running = fit()
    first, second = cluster.ranks()
    first.result.set_result(ModelError("fit() lost its connection"))
    first.pinged.set_result(None)
    with pytest.raises(TimeoutError):
        running.result(0.3)
    second.kill()
    ranks = cluster.ranks(1)
    assert first.killed
    ranks[1].result.set_result(ModelError("fit() raised KeyError"))
    for rank in ranks:
        rank.pinged.set_result(None)
    with pytest.raises(ModelError, match="KeyError on rank 1"):
        running.result(PATIENCE)
    wait_until(lambda: cluster.released == cluster.groups)


def test_a_fit_that_kills_a_rank_every_time_is_given_up(fit, cluster):
    running = fit()
    for attempt in range(4):
        cluster.ranks(attempt)[attempt % 2].kill()
    with pytest.raises(ModelError, match="process died"):
        running.result(PATIENCE)


def test_a_rank_that_leaves_early_is_stopped_so_that_none_waits_for_it(fit, cluster, monkeypatch):
    monkeypatch.setattr(group_fit, "LINGER_SECONDS", 0)
    running = fit()
    first, second = cluster.ranks()
    second.finish()
    wait_until(lambda: second.killed)
    assert not first.killed
    first.pinged.set_result(None)
    first.result.set_result(ModelError("fit() lost its connection"))
    with pytest.raises(ModelError, match="Another rank had left fit"):
        running.result(PATIENCE)


def test_two_fits_that_need_every_core_take_turns(fit, cluster):
    running = [fit()]
    cluster.ranks()
    running.append(fit())
    for attempt, one in enumerate(running):
        ranks = cluster.ranks(attempt)
        assert len(cluster.groups) == attempt + 1
        for rank in ranks:
            rank.finish()
        assert one.result(PATIENCE)


def test_each_rank_gets_a_whole_gpu(fit, cluster):
    cluster.size = Resources(8, 2)
    with pytest.raises(GaitbenchError, match=r"needs 3 workers, .* room for 2, with 1 core, 1 GPU"):
        fit(3, gpus=0.25)
    fit(2, gpus=0.25)
    cluster.ranks()
    assert cluster.asked == [Resources(1, 1)]


def test_too_few_workers_are_refused_at_once(fit, walkers):
    with pytest.raises(GaitbenchError, match="--workers allows only 1"):
        fit(2, most=1)
    with pytest.raises(GaitbenchError, match="Leave it or --fit-workers out"):
        submit("pca-lda", fit_workers=2)


def test_with_no_fit_the_number_of_workers_makes_no_other_model(walkers):
    assert set(submit("gei", fit_workers=2)["id"]) == set(submit("gei")["id"])


def test_a_fit_does_not_wait_for_ever_for_a_lost_node(fit, cluster, monkeypatch):
    monkeypatch.setattr(ray_pool, "NO_NODE_SECONDS", 0.1)
    running = fit()
    first, _ = cluster.ranks()
    cluster.size = Resources(1)
    first.kill()
    with pytest.raises(GaitbenchError, match="the last of the fit's 2 workers"):
        running.result(PATIENCE)


def test_on_one_machine_the_users_interface_is_not_used(monkeypatch):
    for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME", "RANK", "WORLD_SIZE", "LOCAL_RANK"):
        monkeypatch.setenv(name, "eth9")
    Member(1, 2, Path(), 1).set_variables("127.0.0.1")
    assert os.environ["GLOO_SOCKET_IFNAME"] == os.environ["NCCL_SOCKET_IFNAME"] != "eth9"
