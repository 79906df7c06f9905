"""Starting Ray actors. Every worker and scorer is started here, when the scheduler asks."""

import os
from collections.abc import Callable, Collection
from concurrent.futures import Future
from functools import partial
from importlib import import_module
from typing import cast

import ray
from ray.actor import ActorClass, ActorHandle, ActorProxy
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy
from threadpoolctl import threadpool_limits

from ..messages import ModelInstance
from ..tasks import Work
from ..worker.process_group import Store
from .events import Event
from .placement import Resources
from .transfer import PackedWork
from .worker_actor import CONCURRENCY_GROUPS, WorkerActor, WorkerConfig

NODE_LABEL = "ray.io/node-id"


class Actor:
    """The driver's reference to a `WorkerActor`, whose methods return futures."""

    def __init__(self, handle: ActorProxy[WorkerActor]) -> None:
        self._handle = handle

    def location(self) -> Future[tuple[str, str]]:
        return self._handle.location.remote().future()

    def run(self, work: Work | PackedWork, load: ModelInstance | None) -> Future[object]:
        return self._handle.run.remote(work, load).future()

    def open_store(self) -> Future[Store]:
        return self._handle.open_store.remote().future()

    def ping(self) -> Future[None]:
        return self._handle.ping.remote().future()

    def poll(self) -> Future[list[Event]]:
        return self._handle.poll.remote().future()

    def answer(self, ticket: str, result: object) -> Future[None]:
        return self._handle.answer.remote(ticket, result).future()

    def kill(self) -> None:
        ray.kill(cast(ActorHandle[WorkerActor], self._handle))


class _ScorerActor:
    """Calls scoring functions on the CPU."""

    def __init__(self) -> None:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""

    @ray.method
    def run(self, score: Callable[[], object], threads: int) -> object:
        with threadpool_limits(threads):
            return score()


def _import_scoring() -> None:
    for module in ("pandas", "scipy.special", "gaitbench.harness.metrics.scorecard"):
        import_module(module)


class Scorer:
    """The driver's reference to a scoring actor."""

    def __init__(self, node: str) -> None:
        options = ray.remote(_ScorerActor).options(num_cpus=0, label_selector={NODE_LABEL: node})
        self._handle = options.remote()
        self._started = self.run(_import_scoring, 1)

    @property
    def ready(self) -> bool:
        return self._started.done()

    def run(self, score: Callable[[], object], threads: int) -> Future[object]:
        return self._handle.run.remote(score, threads).future()

    def kill(self) -> None:
        ray.kill(cast(ActorHandle[_ScorerActor], self._handle))


class ActorStarter:
    """Starts actors in the Ray instance that is running now."""

    def __init__(self) -> None:
        remote = ray.remote(concurrency_groups=CONCURRENCY_GROUPS)  # type: ignore[call-overload]
        self._class: ActorClass[WorkerActor] = remote(WorkerActor)

    def start(self, config: WorkerConfig, resources: Resources, nodes: Collection[str]) -> Actor:
        """Start an actor on one of `nodes`. Ray delays it until one has the resources free."""
        options = self._class.options(
            **resources.ray_options(), label_selector={NODE_LABEL: f"in({','.join(nodes)})"}
        )
        return Actor(options.remote(config))

    def start_group(
        self, config: WorkerConfig, resources: Resources, size: int, avoided: Collection[str]
    ) -> tuple[list[Actor], Callable[[], None]]:
        """Start actors on few nodes, all or none. Also return a function that frees their places.

        So two commands never each hold a part of what they both wait for.
        """
        options = resources.ray_options()
        bundle = dict(zip(("CPU", "GPU", "memory"), options.values(), strict=True))
        selector = {NODE_LABEL: f"!in({','.join(avoided)})"} if avoided else {}
        group = ray.util.placement_group(
            [bundle] * size, "PACK", bundle_label_selector=[selector] * size
        )
        places = [PlacementGroupSchedulingStrategy(group, index) for index in range(size)]
        classes = [self._class.options(**options, scheduling_strategy=one) for one in places]
        actors = [Actor(one.remote(config)) for one in classes]
        return actors, partial(ray.util.remove_placement_group, group)


def ran_out_of_memory(error: BaseException) -> bool:
    """Tell whether Ray killed an actor because its node was short of memory."""
    return isinstance(error, ray.exceptions.OutOfMemoryError)
