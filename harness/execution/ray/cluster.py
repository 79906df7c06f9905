"""Starting a private Ray instance or joining a cluster, and starting workers there."""

import logging
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import psutil
import ray
from ray._private import ray_constants, services, utils
from ray._private import worker as ray_worker
from ray._private.node import Node
from ray._raylet import (  # type: ignore[attr-defined]
    DASHBOARD_AGENT_LISTEN_PORT_NAME,
    METRICS_AGENT_PORT_NAME,
    METRICS_EXPORT_PORT_NAME,
    RUNTIME_ENV_AGENT_PORT_NAME,
    AuthenticationTokenLoader,
    Config,
    GcsClient,
    persist_port,
)
from ray.actor import ActorClass
from ray.exceptions import OutOfMemoryError as OutOfMemoryError
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from ...errors import GaitbenchError
from ...garbage_collection import paused_collection
from ...redaction import redacted
from .placement import GIGABYTE, Resources
from .worker_actor import CONCURRENCY_GROUPS, Actor, WorkerActor, WorkerConfig

NODE_LABEL = "ray.io/node-id"
_TUNING = ("RAY_memory_", "RAY_OBJECT_STORE_", "RAY_BACKEND_LOG_", "RAY_raylet_start_wait_")
"""The only settings of Ray's that a private instance inherits. Others are meant for a cluster, and
may turn the token off, name an outside server, or upload the working folder."""
_AGENT_PORTS = (
    DASHBOARD_AGENT_LISTEN_PORT_NAME,
    METRICS_AGENT_PORT_NAME,
    METRICS_EXPORT_PORT_NAME,
    RUNTIME_ENV_AGENT_PORT_NAME,
)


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
        "RAY_worker_niceness": "0",  # At Ray's 15, any other busy program starves the workers.
    }
    # A socket's path holds about 100 characters, of which Ray takes 70.
    short = None if len(tempfile.gettempdir()) < 20 or os.name != "posix" else "/tmp"
    with ExitStack() as stack:
        folder = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="gb", dir=short, ignore_cleanup_errors=True)
        )
        stack.callback(_read_settings_again)
        stack.callback(_restore_environment, dict(os.environ))
        for name in list(os.environ):
            if name.startswith("RAY_") and not name.startswith(_TUNING):
                del os.environ[name]
        os.environ.update(settings)
        _read_settings_again()
        # `_replaced` fails if one of these private names moves, so Ray never starts unguarded.
        stack.enter_context(_replaced(ray_constants, "ENABLE_RAY_CLUSTER", False))
        # The API server asks cloud metadata addresses who it is, even with the dashboard off.
        stack.enter_context(_replaced(Node, "start_api_server", _do_nothing))
        stack.enter_context(_replaced(Node, "start_monitor", _do_nothing))  # The autoscaler.
        stack.enter_context(_replaced(Node, "start_log_monitor", _do_nothing))
        # It imports a web server, only to choose a flag for one of the agents.
        stack.enter_context(_replaced(utils, "get_dashboard_dependency_error", _do_nothing))
        start = _without_agents(services.start_ray_process)
        stack.enter_context(_replaced(services, "start_ray_process", start))
        stack.enter_context(_replaced(services, "get_node", _without_sleep(services.get_node)))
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


@contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    """Replace an attribute in this block. Raise AttributeError if it does not exist."""
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def _do_nothing(*arguments: object, **options: object) -> None:
    pass


def _restore_environment(saved: dict[str, str]) -> None:
    for name in os.environ.keys() - saved.keys():
        del os.environ[name]
    os.environ.update(saved)


def _read_settings_again() -> None:
    """Reload the settings and the token, which Ray's compiled part reads only once."""
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


def _without_agents(start: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `start_ray_process`, so that a node has no dashboard or runtime environment agent.

    We use neither, and they take longer to start than the workers do. A node insists on both
    processes and on their ports. So it gets two that only wait for its end, and -1 for no port.
    """
    idle = subprocess.list2cmdline([sys.executable, "-ISc", "import sys; sys.stdin.read()"])

    def started(command: list[str], process_type: str, **options: Any) -> Any:
        if process_type == ray_constants.PROCESS_TYPE_RAYLET:
            flags = dict(word.partition("=")[::2] for word in command)
            for port in _AGENT_PORTS:
                persist_port(flags["--session_dir"], flags["--node_id"], port, -1)
            # Of two values for a flag, the last counts.
            agents = [f"--{name}_agent_command={idle}" for name in ("dashboard", "runtime_env")]
            command = [*command, *agents]
        return start(command, process_type, **options)

    return started


def _without_sleep(get_node: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `get_node` to wait for the node, since Ray sleeps a second if it is not there yet."""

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
        _shut_down()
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
        _shut_down()


def _shut_down() -> None:
    """Leave Ray. It ends the process if another thread frees one of its references meanwhile."""
    with paused_collection():
        ray.shutdown()


def _refuse_a_second() -> None:
    if ray.is_initialized():
        raise GaitbenchError(
            "Ray is already running in this process. Call ray.shutdown() first, or pass workers=0."
        )


def _init(**options: Any) -> None:
    handler = signal.getsignal(signal.SIGTERM)
    with ExitStack() as stack:
        # Under `uv run`, Ray would upload the working folder.
        stack.enter_context(_replaced(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        # Ray would print a paragraph for each lost worker or node. This guards nothing, so it
        # may be missing.
        with suppress(AttributeError):
            stack.enter_context(_replaced(ray_worker, "listen_error_messages", _do_nothing))
        ray.init(logging_level=logging.ERROR, log_to_driver=False, **options)
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)


class Cluster:
    """The Ray instance that this process has started or joined.

    Attributes:
        autoscales: Whether an autoscaler manages its nodes, and so may add more.
    """

    def __init__(self, *, local: bool) -> None:
        self.local = local
        remote = ray.remote(concurrency_groups=CONCURRENCY_GROUPS)  # type: ignore[call-overload]
        self._worker_class: ActorClass[WorkerActor] = remote(WorkerActor)
        known = GcsClient(address=ray.get_runtime_context().gcs_address).get_all_node_info()
        self.autoscales = any(node.instance_id for node in known.values())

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

    def start(self, config: WorkerConfig, avoided: Collection[str]) -> Actor:
        """Start a worker. Ray delays it until a node that is not `avoided` has room for it."""
        options = config.resources.ray_options()
        return self._worker_class.options(**options, label_selector=_not_on(avoided)).remote(config)

    def start_group(
        self, config: WorkerConfig, size: int, avoided: Collection[str]
    ) -> tuple[list[Actor], Callable[[], None]]:
        """Start workers on few nodes, all or none. Also return a function that frees their places.

        So two commands never each hold a part of what they both wait for.
        """
        options = config.resources.ray_options()
        bundle = dict(zip(("CPU", "GPU", "memory"), options.values(), strict=True))
        group = ray.util.placement_group(
            [bundle] * size, "PACK", bundle_label_selector=[_not_on(avoided)] * size
        )
        places = [PlacementGroupSchedulingStrategy(group, index) for index in range(size)]
        classes = [self._worker_class.options(**options, scheduling_strategy=one) for one in places]
        actors = [one.remote(config) for one in classes]
        return actors, partial(ray.util.remove_placement_group, group)

    @staticmethod
    def kill(actor: Any) -> None:
        ray.kill(actor)

    def on_node(self, node: str, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Call a function on one node."""
        remote = ray.remote(num_cpus=0, max_retries=1, label_selector={NODE_LABEL: node})
        return remote(function).remote(*arguments).future()


def _not_on(nodes: Collection[str]) -> dict[str, str]:
    return {NODE_LABEL: f"!in({','.join(nodes)})"} if nodes else {}
