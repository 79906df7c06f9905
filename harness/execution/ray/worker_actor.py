"""The Ray actor that holds a `Worker`. Ray runs its calls one at a time, in the order sent."""

import os
import shutil
import socket
import threading
import time
import traceback
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import psutil
import ray
from ray.actor import ActorProxy

from ...errors import GaitbenchError
from ...files import scratch
from ...home import home
from ...plugin.source import Source
from ..messages import FitResult, ModelInstance
from ..tasks import FitCall, Work
from ..worker.process_group import LOOPBACK, RankResult, Server, Store
from ..worker.worker import Worker, WorkerEnv
from .checkpoints import Checkpoints
from .events import Event, EventQueue, IdleFit
from .placement import Resources
from .remote_files import FileListing, RemoteFiles
from .transfer import NodeCache, PackedWork

KEEP_LOG_SECONDS = 600
"""A dead worker's folder is left this long for its driver to read."""
CONCURRENCY_GROUPS = {"poll": 1, "ping": 1}
"""These methods have threads of their own, so that they work during a call."""


@dataclass(frozen=True)
class WorkerConfig:
    """What an actor starts with. On a cluster it has a `listing`, and no `home`."""

    source: Source
    resources: Resources
    requirements: tuple[str, ...]
    time_limit: float
    home: Path | None
    listing: FileListing | None


class WorkerActor:
    """Runs a `Worker`'s calls, and passes its events to the driver meanwhile."""

    def __init__(self, config: WorkerConfig) -> None:
        self._config, self._home = config, config.home or home()
        # It is never closed: the folder outlasts this process, so the driver can read its log.
        self._scratch = scratch.temporary(self._home / "workers", spare_seconds=KEEP_LOG_SECONDS)
        self._folder = self._scratch.__enter__()
        self._events = EventQueue(self._folder)
        self._node_cache = NodeCache(self._home, self._events.ask)
        # torch's threads spin while they wait, which makes a fit very slow on a busy machine.
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
        if not config.resources.gpus:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""  # With num_gpus=0, Ray hides no GPU.

    @ray.method
    def location(self) -> tuple[str, str]:
        """Return the id of its node, and the folder of its log."""
        return ray.get_runtime_context().get_node_id(), str(self._folder)

    @ray.method
    def run(self, work: Work | PackedWork, load: ModelInstance | None) -> object:
        """Change to the model `load`, if there is one. Return the work's result, or its error."""
        try:
            if load:
                self._worker.load(load)
            work = self._node_cache.unpack(work) if isinstance(work, PackedWork) else work
            result = self._fit(work) if isinstance(work, FitCall) else work(self._worker)
        except GaitbenchError as error:
            result = error
        except BaseException as error:
            traceback.print_exc()
            result = GaitbenchError(f"A worker could not go on: {error!r}.")
        self._events.flush(str(result) if isinstance(result, GaitbenchError) else "")
        return result

    @ray.method
    def open_store(self) -> Store:
        """Return where the other workers of a fit can find this one, which is their rank 0."""
        if self._host == LOOPBACK:
            return self._folder / "store"
        family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
        server = socket.create_server((self._host, 0), family=family)
        return Server(self._host, server.getsockname()[1], server.detach())

    @ray.method(concurrency_group="ping")
    def ping(self) -> None:
        pass

    @ray.method(concurrency_group="poll")
    def poll(self, answers: list[object]) -> list[Event]:
        return self._events.poll(answers)

    @property
    def _host(self) -> str:
        return ray.util.get_node_ip_address() if self._config.listing else LOOPBACK  # type: ignore[no-untyped-call]

    @cached_property
    def _worker(self) -> Worker:
        config, mirror = self._config, None
        source = config.source
        (state := self._folder / "own").mkdir(exist_ok=True)
        if config.listing:
            files = RemoteFiles(
                config.listing, self._folder / "files", self._node_cache, self._events.ask
            )
            source, mirror = files.source(source), files.root
        device = "cuda" if config.resources.gpus else "cpu"
        return Worker(source, WorkerEnv(device, self._home, state, config.requirements, mirror))

    def _fit(self, call: FitCall) -> FitResult | RankResult:
        folder, member, checkpoints = call.folder, call.member, None
        is_first = not (member and member.rank)
        if self._config.listing or not is_first:
            folder = self._folder / "own" / uuid.uuid4().hex
            checkpoints = Checkpoints(folder, self._events.ask)
        # Other ranks start from a copy of the checkpoints, and what they write is not kept.
        with self._monitoring_fit(checkpoints if is_first else None):
            if member:
                member.set_variables(self._host)
                return self._worker.fit_in_group(member, call.examples, folder, self._events.put)
            return self._worker.fit(call.examples, folder, self._events.put)

    @contextmanager
    def _monitoring_fit(self, checkpoints: Checkpoints | None) -> Iterator[None]:
        """Send a running fit's checkpoints to the driver, and report it if it stays idle."""
        finished, limit = threading.Event(), self._config.time_limit

        def watch() -> None:
            worked, since = _cpu_seconds(), time.monotonic()
            while not finished.wait(min(1.0, limit / 4)):
                if checkpoints:
                    with suppress(OSError):  # The last try, below, reports a full disk.
                        checkpoints.send(skip_open=True)
                if time.monotonic() - since > limit:
                    # Ray's own threads take a few hundredths of a core.
                    if abs(_cpu_seconds() - worked) < 0.05 * limit:
                        self._events.put(IdleFit())
                    worked, since = _cpu_seconds(), time.monotonic()

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            finished.set()
            watcher.join()
            if checkpoints:
                checkpoints.send(skip_open=False)
                shutil.rmtree(checkpoints.folder, ignore_errors=True)


Actor = ActorProxy[WorkerActor]


def _cpu_seconds() -> float:
    own, seconds = psutil.Process(), 0.0
    for process in (own, *own.children(recursive=True)):
        with suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:4])
    return seconds
