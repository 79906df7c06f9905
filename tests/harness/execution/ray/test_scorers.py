"""Scoring beside the workers."""

import pickle
import subprocess
import sys
from collections import Counter
from concurrent.futures import Future

import pytest

from gaitbench.harness.execution.pool import InlinePool
from gaitbench.harness.execution.ray import scorers
from gaitbench.runner.results.stored import stored_entries
from tests.driving import MEAN, submit


class Scorer:
    is_busy, killed, error = False, False, None

    def __init__(self, node):
        self.node, self.started = node, Future()
        self.started.set_result(None)

    def run(self, score, threads):
        future = Future()
        future.set_exception(self.error) if self.error else future.set_result("scorer")
        return future

    def kill(self):
        self.killed = True


def test_the_driver_scores_unless_a_scorer_is_ready_and_alive(monkeypatch):
    started = []
    monkeypatch.setattr(scorers, "Scorer", lambda node: started.append(Scorer(node)) or started[-1])
    pool = scorers.Scorers()

    def where(workers):
        pool.update(Counter(workers))
        return pool.run(lambda: "driver", 1)

    assert [where("a"), where("a")] == ["driver", "driver"]
    monkeypatch.setattr(scorers, "START_SECONDS", -1)
    assert [where("a"), where("a")] == ["scorer", "scorer"]
    started[0].started = Future()
    assert where("a") == "driver"
    started[0].started.set_result(None)
    started[0].error = RuntimeError("It died.")
    assert [where("a"), where("a"), where("")] == ["driver", "scorer", "driver"]
    assert [one.killed for one in started] == [True, True]


@pytest.mark.parametrize("protocol", ["per-view", "known-covariates"])
def test_a_scorecard_from_another_process_is_the_same_result(walkers, model, monkeypatch, protocol):
    file, sent = model(MEAN), []
    here = submit(file, f"walkers/{protocol}")

    def elsewhere(self, score):
        sent.append(score)
        return pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(score))()))

    monkeypatch.setattr(InlinePool, "score", elsewhere)
    assert submit(file, f"walkers/{protocol}")["value"].equals(here["value"])
    (entry,) = stored_entries()
    assert len(sent) == len(entry.details) == 1


WITH_A_REAL_SCORER = """
import sys, time
import gaitbench
from gaitbench.harness.execution.ray import ray_pool, scorers

def run(self, score, threads):
    with scorers.waiting():
        while not any(scorer.started.done() for scorer in self._scorers):
            time.sleep(0.05)
        return self._scorers[0].run(score, threads).result()

scorers.START_SECONDS, scorers.Scorers.run = -1, run
ray_pool.Capacity.driver_threads = 2
gaitbench.submit(sys.argv[1], "walkers/per-view", workers=1, fresh=True)
"""


def test_a_real_scorer_gives_the_driver_s_result(walkers, model):
    submit(file := model(MEAN))
    subprocess.run([sys.executable, "-c", WITH_A_REAL_SCORER, file], check=True, timeout=300)
    (entry,) = stored_entries()
    assert len(entry.details) == 1
