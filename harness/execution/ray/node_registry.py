"""The nodes that may be given work: those that are alive and have the same gaitbench code."""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait

from ...errors import GaitbenchError
from ...observer import Observer
from .cluster import Cluster
from .placement import Resources

REFRESH_SECONDS = 1.0
FIRST_ANSWER_SECONDS = 60


def _node_inspector() -> Callable[[bool], tuple[str, set[str]]]:
    """Return a function that reports a node's gaitbench and its cached blobs."""

    # An inner function is pickled by value, so it runs on a node with any gaitbench, or none.
    def inspect_node(list_blobs: bool) -> tuple[str, set[str]]:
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
        build = f"gaitbench {version('gaitbench')} ({digest.hexdigest()[:8]})"
        try:
            from gaitbench.harness.execution.ray.transfer import cached_digests
            from gaitbench.harness.home import home
        except ImportError:
            return build, set()
        return build, set(cached_digests(home())) if list_blobs else set()

    return inspect_node


class NodeRegistry:
    """Keeps the list of usable nodes up to date.

    Attributes:
        nodes: The size of each usable node, by its id.
        seen: The same with the nodes that are gone, since one like them may return.
        cached_blobs: The hashes of the inputs that each node of a cluster is believed to have.
        refused: The reason why each other node gets no work.
    """

    def __init__(self, cluster: Cluster, observer: Observer) -> None:
        self._cluster, self._observer = cluster, observer
        self._build = "" if cluster.local else _node_inspector()(False)[0]
        self._asked: dict[str, Future[tuple[str, set[str]]]] = {}
        self.refused: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._next_refresh = 0.0
        self.nodes: dict[str, Resources] = {}
        self.seen: dict[str, Resources] = {}
        self.cached_blobs: dict[str, set[str]] = {}
        self._refresh()
        wait(self._asked.values(), FIRST_ANSWER_SECONDS)
        self._refresh()
        if self.refused:
            raise GaitbenchError("\n".join(self.refused.values()))
        if not (self.nodes or cluster.autoscales):
            raise GaitbenchError(
                "No node of the cluster has a core for work, or none answers. "
                "Add one with: ray start --address HOST:PORT"
            )

    def update(self) -> None:
        if self._cluster.local or time.monotonic() < self._next_refresh:
            return
        before, refused = set(self.nodes), set(self.refused)
        self._refresh()
        for node in self.nodes.keys() - before:
            self._observer.say(f"The node {self._names[node]} has joined.")
        for node in before - self.nodes.keys():
            self._observer.say(f"The node {self._names[node]} is gone. Its work is done elsewhere.")
        for node in self.refused.keys() - refused:
            self._observer.say(f"{self.refused[node]} Until then it gets no work.")

    def _refresh(self) -> None:
        self._next_refresh, alive = time.monotonic() + REFRESH_SECONDS, self._cluster.nodes()
        self._names |= {node: name for node, (name, _) in alive.items()}
        if not self._cluster.local:
            self.cached_blobs = {
                node: blobs for node, blobs in self.cached_blobs.items() if node in alive
            }
            for node in alive.keys() - self.cached_blobs.keys() - self.refused.keys():
                self._inspect(node)
        usable = alive if self._cluster.local else self.cached_blobs
        self.nodes = {node: alive[node][1] for node in usable}
        self.seen = self.seen | self.nodes  # A new dict, since other threads read it.

    def _inspect(self, node: str) -> None:
        if node not in self._asked:
            self._asked[node] = self._cluster.on_node(node, _node_inspector(), True)
        if not self._asked[node].done() or (answer := self._asked.pop(node)).exception():
            return
        build, blobs = answer.result()
        if build == self._build:
            self.cached_blobs[node] = blobs
        else:
            self.refused[node] = (
                f"The node {self._names[node]} has {build}, and this machine has "
                f"{self._build}. Install the same one there, and restart its Ray."
            )
