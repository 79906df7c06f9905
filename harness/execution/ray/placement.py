"""Deciding which resources a worker takes, and whether one more worker fits."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass

from ...plugin.needs import Needs

GIGABYTE = 2**30
MAX_CPU_WORKERS = 8
"""On one machine, unless more are asked for."""


@dataclass(frozen=True)
class Resources:
    """Cores, GPUs and gigabytes of memory."""

    cores: float
    gpus: float = 0
    memory: float = 0

    def __sub__(self, other: "Resources") -> "Resources":
        return Resources(
            self.cores - other.cores, self.gpus - other.gpus, self.memory - other.memory
        )

    def holds(self, other: "Resources") -> bool:
        return min(astuple(self - other)) > -1e-6

    def ray_options(self) -> dict[str, float]:
        """Return the options with which a Ray task or actor reserves them."""
        return {
            "num_cpus": self.cores,
            "num_gpus": self.gpus,
            "memory": int(self.memory * GIGABYTE),
        }

    def __str__(self) -> str:
        amounts = {"core": self.cores, "GPU": self.gpus}
        parts = [f"{n:g} {noun}s" if n > 1 else f"{n:g} {noun}" for noun, n in amounts.items() if n]
        if self.memory:
            parts.append(f"{round(self.memory, 1):,g} GB")
        return ", ".join(parts)


def allocate(
    needs: Needs, nodes: Iterable[Resources], workers_per_node: int | None = None
) -> tuple[Resources, int]:
    """Return what Ray reserves for a worker, and its threads. By default it gets an even share.

    Args:
        workers_per_node: A number of workers that must fit on one machine.
    """
    nodes, least = list(nodes), Resources(needs.cores or 1, 0, needs.memory or 0)
    nodes = [node for node in nodes if node.holds(least)] or nodes or [least]
    on_gpus = [node for node in nodes if node.gpus] if needs.gpus != 0 else []
    gpus = needs.gpus or 0
    if on_gpus and needs.gpus is None:
        workers_per_gpu = math.ceil((workers_per_node or 1) / on_gpus[0].gpus)
        gpus = math.floor(1e4 / workers_per_gpu) / 1e4  # Ray counts in ten-thousandths.
    cores_each = min(
        node.cores / (workers_per_node or (node.gpus / gpus if on_gpus else MAX_CPU_WORKERS))
        for node in on_gpus or nodes
    )
    threads = needs.cores or max(1, int(cores_each))
    # A GPU's worker sets only one core aside, which leaves room for models that need no GPU.
    return Resources(needs.cores or (1 if gpus else threads), gpus, needs.memory or 0), threads


def free_resources(
    nodes: Mapping[str, Resources], taken: Iterable[tuple[str, Resources]]
) -> Iterable[Resources]:
    """Return what is free on each node. A worker with no node yet counts on the first it fits."""
    free = dict(nodes)
    for node, resources in sorted(taken, key=lambda one: not one[0]):
        node = node or next((one for one, left in free.items() if left.holds(resources)), "")
        if node in free:
            free[node] -= resources
    return free.values()


def count_fitting(nodes: Iterable[Resources], resources: Resources) -> int:
    """Return how many workers of one size fit."""
    sizes = [zip(astuple(node), astuple(resources), strict=True) for node in nodes]
    return sum(max(int(min(has / one for has, one in size if one) + 1e-6), 0) for size in sizes)
