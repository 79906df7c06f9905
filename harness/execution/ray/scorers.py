"""Scoring on the workers' nodes, for runs in which the driver can't keep up with the models.

A scorer is an actor of its own, which imports no submission, so labels never reach a model's
process. A Ray task would not do, since Ray may give its process to a worker afterwards. A scorer
reserves no cores: it uses those of a worker whose submission waits for its score.
"""

import os
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from importlib import import_module
from typing import Any

import ray
from threadpoolctl import threadpool_limits

from ..driver_lock import waiting
from ..methods import Result
from .cluster import NODE_LABEL, Cluster

START_SECONDS = 1.5
"""What a scorer costs. One more starts each time the driver has held others up for this long."""


class _ScorerActor:
    """Calls scoring functions on the CPU."""

    @ray.method
    def prepare(self) -> None:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        for module in ("pandas", "scipy.special", "gaitbench.harness.metrics.scorecard"):
            import_module(module)

    @ray.method
    def run(self, score: Callable[[], object], threads: int) -> object:
        with threadpool_limits(threads):
            return score()


class Scorer:
    """The driver's reference to a scoring actor on one node."""

    def __init__(self, node: str) -> None:
        options = ray.remote(_ScorerActor).options(num_cpus=0, label_selector={NODE_LABEL: node})
        self.node, self.is_busy, self._actor = node, False, options.remote()
        self.started = self._actor.prepare.remote().future()

    def run(self, score: Callable[[], object], threads: int) -> Future[Any]:
        return self._actor.run.remote(score, threads).future()

    def kill(self) -> None:
        Cluster.kill(self._actor)


class Scorers:
    """Up to one scorer for each worker. A thread never waits for one to start or to be free."""

    def __init__(self) -> None:
        self._scorers: list[Scorer] = []
        self._driver_seconds = 0.0

    def run(self, score: Callable[[], Result], threads: int) -> Result:
        """Call a function on a free scorer, or else here. The caller holds the driver's lock."""
        free = (one for one in self._scorers if one.started.done() and not one.is_busy)
        if scorer := next(free, None):
            scorer.is_busy = True
            # If the scorer dies or the function raises, the driver repeats it and reports that.
            with waiting(), suppress(Exception):
                result: Result = scorer.run(score, threads).result()
                scorer.is_busy = False
                return result
            self._remove(scorer)
        start = time.monotonic()
        try:
            return score()
        finally:
            self._driver_seconds += time.monotonic() - start

    def update(self, workers: Counter[str]) -> None:
        """Start a scorer if it would pay. End the idle ones on nodes that have no `workers`."""
        for scorer in list(self._scorers):
            if not (workers[scorer.node] or scorer.is_busy):
                self._remove(scorer)
        room = workers - Counter(scorer.node for scorer in self._scorers)
        if room and self._driver_seconds > START_SECONDS:
            self._driver_seconds = 0
            ((node, _),) = room.most_common(1)
            self._scorers.append(Scorer(node))

    def close(self) -> None:
        for scorer in list(self._scorers):
            self._remove(scorer)

    def _remove(self, scorer: Scorer) -> None:
        with suppress(ValueError):  # Another thread has removed it.
            self._scorers.remove(scorer)
            scorer.kill()
