"""Starting a Ray actor. Every worker is started here, when the scheduler asks for one."""

from collections.abc import Collection
from concurrent.futures import Future
from typing import Any

import ray

from .placement import GIGABYTE, Resources
from .worker_actor import Event, WorkerActor, WorkerConfig

NODE_LABEL = "ray.io/node-id"


class _RayWorkerActor(WorkerActor):
    """A `WorkerActor` that asks Ray which node it is on."""

    def __init__(self, config: WorkerConfig) -> None:
        super().__init__(config, ray.get_runtime_context().get_node_id())


class Actor:
    """The driver's reference to a `WorkerActor`, whose methods return futures."""

    def __init__(self, handle: Any) -> None:
        self._handle = handle

    def post(self, address: Any, message: Any) -> "Future[None]":
        return self._handle.post.remote(address, message).future()

    def events(self) -> "Future[list[Event]]":
        return self._handle.events.remote().future()

    def kill(self) -> None:
        ray.kill(self._handle)


class ActorStarter:
    """Starts actors in the Ray instance that is running now."""

    def __init__(self) -> None:
        self._class: Any = ray.remote(_RayWorkerActor)

    def start(self, config: WorkerConfig, resources: Resources, nodes: Collection[str]) -> Actor:
        """Start an actor on one of `nodes`. Ray delays it until one has the resources free."""
        options = self._class.options(
            num_cpus=resources.cores,
            num_gpus=resources.gpus,
            memory=int(resources.memory * GIGABYTE),
            max_concurrency=5,  # `events`, two calls, and an answer that each call may wait for.
            label_selector={NODE_LABEL: f"in({','.join(nodes)})"},
        )
        return Actor(options.remote(config))


def ran_out_of_memory(error: BaseException) -> bool:
    """Tell whether Ray killed an actor because its node was short of memory."""
    return isinstance(error, ray.exceptions.OutOfMemoryError)
