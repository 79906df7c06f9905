"""Starting a Ray actor. Every worker is started here, when the scheduler asks for one."""

from collections.abc import Collection
from concurrent.futures import Future
from typing import cast

import ray
from ray.actor import ActorClass, ActorHandle, ActorProxy

from ..messages import ModelInstance
from ..tasks import Work
from .events import Event
from .placement import GIGABYTE, Resources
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

    def poll(self) -> Future[list[Event]]:
        return self._handle.poll.remote().future()

    def answer(self, ticket: str, result: object) -> Future[None]:
        return self._handle.answer.remote(ticket, result).future()

    def kill(self) -> None:
        ray.kill(cast(ActorHandle[WorkerActor], self._handle))


class ActorStarter:
    """Starts actors in the Ray instance that is running now."""

    def __init__(self) -> None:
        remote = ray.remote(concurrency_groups=CONCURRENCY_GROUPS)  # type: ignore[call-overload]
        self._class: ActorClass[WorkerActor] = remote(WorkerActor)

    def start(self, config: WorkerConfig, resources: Resources, nodes: Collection[str]) -> Actor:
        """Start an actor on one of `nodes`. Ray delays it until one has the resources free."""
        options = self._class.options(
            num_cpus=resources.cores,
            num_gpus=resources.gpus,
            memory=int(resources.memory * GIGABYTE),
            label_selector={NODE_LABEL: f"in({','.join(nodes)})"},
        )
        return Actor(options.remote(config))


def ran_out_of_memory(error: BaseException) -> bool:
    """Tell whether Ray killed an actor because its node was short of memory."""
    return isinstance(error, ray.exceptions.OutOfMemoryError)
