"""Ray: a private, local instance or a cluster, and its actors. No other module imports Ray."""

import logging
import os
import secrets
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import psutil
import ray
from ray._private import ray_constants, services
from ray._private.node import Node
from ray._raylet import AuthenticationTokenLoader, Config, GcsClient  # type: ignore[attr-defined]

from ...errors import GaitbenchError
from ...redaction import redacted
from .placement import GIGABYTE, Resources
from .worker_actor import WorkerActor, WorkerConfig

_NODE = "ray.io/node-id"
_TUNING = ("RAY_memory_", "RAY_OBJECT_STORE_", "RAY_BACKEND_LOG_", "RAY_raylet_start_wait_")
"""The only settings of Ray's that a private instance inherits. Others are meant for a cluster, and
may turn the token off, name an outside server, or upload the working folder."""


@contextmanager
def private_ray(cores: int, gpus: int) -> Iterator[None]:
    """Run a Ray instance that listens on loopback, asks for a token and contacts nobody."""
    _refuse_a_second()
    settings = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On Linux too, this is what selects loopback.
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_enable_metrics_collection": "false",
    }
    # A socket's path holds about 100 characters, of which Ray takes 70.
    short = None if len(tempfile.gettempdir()) < 20 or os.name != "posix" else "/tmp"
    with ExitStack() as stack:
        folder = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="gb", dir=short, ignore_cleanup_errors=True)
        )
        stack.callback(_read_settings_again)
        stack.enter_context(patch.dict(os.environ))
        for name in list(os.environ):
            if name.startswith("RAY_") and not name.startswith(_TUNING):
                del os.environ[name]
        os.environ.update(settings)
        _read_settings_again()
        # `patch` fails if one of these private names moves, so Ray never starts unguarded.
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        # The API server asks cloud metadata addresses who it is, even with the dashboard off.
        stack.enter_context(patch.object(Node, "start_api_server"))
        stack.enter_context(patch.object(Node, "start_monitor"))  # One machine never scales.
        stack.enter_context(patch.object(services, "get_node", _promptly(services.get_node)))
        stack.callback(_stop, folder)
        _init(
            address="local",
            num_cpus=cores,
            num_gpus=gpus,
            resources={"TPU": 0},  # Detecting a TPU asks a metadata address, too.
            include_dashboard=False,
            object_store_memory=2**30,
            _temp_dir=folder,
        )
        yield


def _read_settings_again() -> None:
    """Ray's compiled part keeps the settings and the token that it found first."""
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


def _promptly(get_node: Callable[..., Any]) -> Callable[..., Any]:
    """Wait for the node to register first, since Ray sleeps a whole second if it hasn't."""

    def waited(address: str, *arguments: Any, **options: Any) -> Any:
        client, deadline = GcsClient(address=address), time.monotonic() + 1
        while not client.get_all_node_info() and time.monotonic() < deadline:
            time.sleep(0.02)
        return get_node(address, *arguments, **options)

    return waited


def _stop(folder: str) -> None:
    """Shut Ray down, then end whatever it or the submission started that is still there."""
    started = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(folder in argument for argument in child.cmdline()):
                started += [child, *child.children(recursive=True)]
    try:
        ray.shutdown()
    finally:
        for process in started:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(started, timeout=0.2)


@contextmanager
def joined_ray(address: str) -> Iterator[None]:
    """Join a cluster that this machine is a node of. `auto` finds the one that was started here."""
    _refuse_a_second()
    advice = (
        "Run gaitbench on a machine of the cluster, with the cluster's token. To join it without "
        "taking work: ray start --address HOST:PORT --num-cpus 0"
    )
    try:
        if address != "auto":
            parts = urlsplit(f"//{address}")
            if not (parts.hostname and parts.port and parts.netloc == address) or "@" in address:
                raise ValueError("an address is HOST:PORT, or auto")
            socket.create_connection((parts.hostname, parts.port), 10).close()  # Ray takes minutes.
        _init(address=address)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        ray.shutdown()
        cause = str(error).strip().splitlines()[0].rstrip(".")
        raise GaitbenchError(redacted(f"Can't join Ray at {address}: {cause}. {advice}")) from None
    try:
        yield
    finally:
        ray.shutdown()


def _refuse_a_second() -> None:
    if ray.is_initialized():
        raise GaitbenchError(
            "Ray is already running in this process. Call ray.shutdown() first, or pass workers=0."
        )


def _init(**options: Any) -> None:
    handler = signal.getsignal(signal.SIGTERM)
    with (
        # Under `uv run`, Ray would upload the working folder.
        patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
        # It would print a paragraph for each lost worker or node, which we tell of ourselves.
        patch("ray._private.worker.listen_error_messages", create=True),
    ):
        ray.init(logging_level=logging.ERROR, log_to_driver=False, **options)
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)


class _RayHost(WorkerActor):
    def __init__(self, config: WorkerConfig) -> None:
        super().__init__(config, ray.get_runtime_context().get_node_id())


class Actor:
    """A `WorkerActor` on one of some nodes. Ray holds it back until one has room."""

    def __init__(
        self, cls: Any, config: WorkerConfig, resources: Resources, nodes: Collection[str]
    ) -> None:
        self._handle = cls.options(
            num_cpus=resources.cores,
            num_gpus=resources.gpus,
            memory=int(resources.memory * GIGABYTE),
            max_concurrency=5,  # The news, two calls, and an answer that each may wait for.
            label_selector={_NODE: f"in({','.join(nodes)})"},
        ).remote(config)

    def post(self, address: Any, message: Any) -> "Future[None]":
        return self._handle.post.remote(address, message).future()

    def news(self) -> "Future[Any]":
        return self._handle.news.remote().future()

    def kill(self) -> None:
        ray.kill(self._handle)


class Cluster:
    """The instance that this process has started or joined."""

    def __init__(self, *, local: bool) -> None:
        self.local = local
        self._class = ray.remote(_RayHost)

    def nodes(self) -> dict[str, tuple[str, Resources]]:
        """Return the name and size of each living node that can take work, by its id."""
        sizes = {
            node["NodeID"]: (node["NodeManagerAddress"], node["Resources"])
            for node in ray.nodes()  # type: ignore[no-untyped-call]
            if node["Alive"] and node["Resources"].get("CPU")
        }
        return {
            key: (name, Resources(has["CPU"], has.get("GPU", 0), has.get("memory", 0) / GIGABYTE))
            for key, (name, has) in sizes.items()
        }

    def start(self, config: WorkerConfig, resources: Resources, nodes: Collection[str]) -> Actor:
        return Actor(self._class, config, resources, nodes)

    def on_node(self, node: str, function: Callable[..., Any], *arguments: Any) -> "Future[Any]":
        task: Any = ray.remote(num_cpus=0, max_retries=1, label_selector={_NODE: node})(function)
        return task.remote(*arguments).future()


def ran_out_of_memory(error: BaseException) -> bool:
    """Tell whether Ray ended a worker because its node was short of memory."""
    return isinstance(error, ray.exceptions.OutOfMemoryError)
