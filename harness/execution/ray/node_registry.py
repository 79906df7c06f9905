"""The nodes that may be given work: those that are alive and run this very gaitbench."""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING, Any

from ...errors import GaitbenchError
from ...observer import Observer
from .placement import Resources

if TYPE_CHECKING:
    from .cluster import Cluster

LOOK_SECONDS = 1.0
FIRST_ANSWER_SECONDS = 60


def _examiner() -> Callable[[bool], tuple[str, set[str]]]:
    # An inner function travels whole, so it runs on a node with any gaitbench, or none.
    def examine(with_holdings: bool) -> tuple[str, set[str]]:
        import hashlib
        import os
        from importlib.metadata import version
        from importlib.util import find_spec
        from pathlib import Path

        if not ((spec := find_spec("gaitbench")) and spec.origin):
            return "no gaitbench", set()
        top, digest = Path(spec.origin).parent, hashlib.sha256()
        paths = [
            Path(at, name) for at, _, names in os.walk(top, followlinks=True) for name in names
        ]
        for path in sorted(path for path in paths if path.suffix == ".py"):
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
        edition = f"gaitbench {version('gaitbench')} ({digest.hexdigest()[:8]})"
        try:
            from gaitbench.harness.execution.ray.transfer import cached_digests
            from gaitbench.harness.home import home
        except ImportError:
            return edition, set()
        return edition, set(cached_digests(home())) if with_holdings else set()

    return examine


class NodeRegistry:
    """`holdings` are the digests of the inputs that each node is believed to have."""

    def __init__(self, cluster: "Cluster", observer: Observer) -> None:
        self._cluster, self._observer = cluster, observer
        self._edition = "" if cluster.local else _examiner()(False)[0]
        self._asked: dict[str, Future[Any]] = {}
        self._refused: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._due = 0.0
        self.nodes: dict[str, Resources] = {}
        self.cached_on_nodes: dict[str, set[str]] = {}
        self._look()
        wait(self._asked.values(), FIRST_ANSWER_SECONDS)
        self._look()
        if self._refused:
            raise GaitbenchError("\n".join(self._refused.values()))
        if not self.nodes:
            raise GaitbenchError(
                "No node of the cluster has a core for work, or none answers. "
                "Add one with: ray start --address HOST:PORT"
            )

    def update(self) -> None:
        if self._cluster.local or time.monotonic() < self._due:
            return
        before, refused = set(self.nodes), set(self._refused)
        self._look()
        for node in self.nodes.keys() - before:
            self._observer.say(f"The node {self._names[node]} has joined.")
        for node in before - self.nodes.keys():
            self._observer.say(f"The node {self._names[node]} is gone. Its work is done elsewhere.")
        for node in self._refused.keys() - refused:
            self._observer.say(f"{self._refused[node]} Until then it gets no work.")

    def _look(self) -> None:
        self._due, alive = time.monotonic() + LOOK_SECONDS, self._cluster.nodes()
        self._names |= {node: name for node, (name, _) in alive.items()}
        if not self._cluster.local:
            self.cached_on_nodes = {
                node: held for node, held in self.cached_on_nodes.items() if node in alive
            }
            for node in alive.keys() - self.cached_on_nodes.keys() - self._refused.keys():
                self._examine(node)
        usable = alive if self._cluster.local else self.cached_on_nodes
        self.nodes = {node: alive[node][1] for node in usable}

    def _examine(self, node: str) -> None:
        if node not in self._asked:
            self._asked[node] = self._cluster.on_node(node, _examiner(), True)
        if not self._asked[node].done() or (answer := self._asked.pop(node)).exception():
            return
        edition, held = answer.result()
        if edition == self._edition:
            self.cached_on_nodes[node] = held
        else:
            self._refused[node] = (
                f"The node {self._names[node]} has {edition}, and this machine has "
                f"{self._edition}. Install the same one there, and restart its Ray."
            )
