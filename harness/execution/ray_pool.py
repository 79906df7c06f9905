"""Workers as actors on a private, local Ray instance. No other module imports Ray."""

import logging
import math
import os
import queue
import secrets
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from unittest.mock import patch

import psutil
import ray
from ray._private import ray_constants
from ray._private.node import Node
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]
from ray.exceptions import RayError, RayTaskError

from ..errors import GaitbenchError
from ..home import home
from ..machine import count_cores, count_gpus
from ..plugin.source import Source
from ..plugin.training import TrainingStep
from .failures import ModelError
from .pool import Pool, Tag, WorkerDiedError
from .recipes import State
from .worker import Worker

MOST_CPU_WORKERS = 8
CALLS_IN_FLIGHT = 2  # For each worker, so that the next batch is there when one ends.


@contextmanager
def private_ray(cores: int, gpus: int) -> Iterator[None]:
    """Run a Ray instance that listens on loopback, asks for a token and contacts nobody."""
    if ray.is_initialized():
        raise GaitbenchError(
            "Ray is already running in this process. Call ray.shutdown() first, or pass workers=0."
        )
    settings = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On Linux too, this is what selects loopback.
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_enable_metrics_collection": "false",
    }
    # A socket's path holds about 100 characters, of which Ray takes 70.
    short = None if len(tempfile.gettempdir()) < 20 or os.name != "posix" else "/tmp"
    with ExitStack() as stack:
        folder = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="gb", dir=short, ignore_cleanup_errors=True)
        )
        stack.callback(AuthenticationTokenLoader.instance().reset_cache)
        stack.enter_context(patch.dict(os.environ, settings))
        AuthenticationTokenLoader.instance().reset_cache()
        # `patch` fails if one of these private names moves, so Ray never starts unguarded.
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        stack.enter_context(patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        # The API server asks cloud metadata addresses who it is, even with the dashboard off.
        stack.enter_context(patch.object(Node, "start_api_server"))
        stack.enter_context(patch.object(Node, "start_monitor"))  # One machine never scales.
        stack.callback(_stop, folder)
        handler = signal.getsignal(signal.SIGTERM)
        ray.init(
            address="local",
            num_cpus=cores,
            num_gpus=gpus,
            resources={"TPU": 0},  # Detecting a TPU asks a metadata address, too.
            include_dashboard=False,
            object_store_memory=2**30,
            logging_level=logging.ERROR,
            _temp_dir=folder,
        )
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
        yield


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


class _Actor(Worker):
    def fit_reporting(self, *arguments: Any) -> Iterator[Any]:
        """Yield `fit`'s reports, then its result. It runs in a thread, since it can't yield."""
        events: queue.SimpleQueue[Any] = queue.SimpleQueue()

        def work() -> None:
            try:
                events.put(self.fit(*arguments, listen=events.put))  # type: ignore[misc]
            except BaseException as error:
                events.put(error)

        threading.Thread(target=work, daemon=True).start()
        while isinstance(event := events.get(), TrainingStep):
            yield event
        if isinstance(event, BaseException):
            raise event
        yield event


class RayPool(Pool):
    """One actor for each GPU, or for each share of the cores."""

    def __init__(self, source: Source, workers: int | None) -> None:
        self.cores, gpus = count_cores(), count_gpus()
        self.size = workers or gpus or min(self.cores, MOST_CPU_WORKERS)
        self.threads = max(1, self.cores // self.size)
        self.summary = f"{self.size} Ray worker{'s' * (self.size > 1)}, on " + (
            f"{gpus} GPU{'s' * (gpus > 1)}" if gpus else "the CPU"
        )
        # Ray counts shares in ten-thousandths, so round down for them to fit.
        share = math.floor(1e4 / math.ceil(self.size / gpus)) / 1e4 if gpus else 0
        self._arguments = (source, "cuda" if gpus else "cpu", home())
        self._file = source.path.name
        self._open = ExitStack()
        self._open.enter_context(private_ray(self.size, gpus))
        try:
            self._class: Any = ray.remote(num_cpus=1, num_gpus=share)(_Actor)
            self._actors = [self._class.remote(*self._arguments) for _ in range(self.size)]
        except BaseException:
            self._open.close()
            raise

    def each(self, method: str, *arguments: Any) -> list[Any]:
        shared = [ray.put(argument) for argument in arguments]
        calls = [getattr(actor, method).remote(*shared) for actor in self._actors]
        results = [
            self._result(call, actor) for call, actor in zip(calls, self._actors, strict=True)
        ]
        return [_raised(result) for result in results]

    def first(self, method: str, *arguments: Any) -> Any:
        actor = self._actors[0]
        return _raised(self._result(getattr(actor, method).remote(*arguments), actor))

    def fit(self, *arguments: Any, listen: Callable[[TrainingStep], None]) -> tuple[State, float]:
        actor = self._actors[0]
        for call in actor.fit_reporting.remote(*arguments):
            event = _raised(self._result(call, actor))
            if isinstance(event, TrainingStep):
                listen(event)
        fitted: tuple[State, float] = event
        return fitted

    def spread(
        self, method: str, calls: Iterable[tuple[Tag, tuple[Any, ...]]]
    ) -> Iterator[tuple[Tag, Any]]:
        waiting = iter(calls)
        flying: dict[Any, tuple[Tag, Any]] = {}

        def send(actor: Any) -> None:
            if actor in self._actors and (call := next(waiting, None)):
                flying[getattr(actor, method).remote(*call[1])] = (call[0], actor)

        for actor in self._actors * CALLS_IN_FLIGHT:
            send(actor)
        while flying:
            (done,), _ = ray.wait(list(flying))
            # An actor works in order, so when it dies, its oldest call is the one to blame.
            actor = flying[done][1]
            done = next(call for call, (_, owner) in flying.items() if owner is actor)
            tag, _ = flying.pop(done)
            result = self._result(done, actor)
            if not isinstance(result, ModelError):
                send(actor)
            yield tag, result

    def close(self) -> None:
        with self._open, suppress(RayError):
            ray.wait(
                [actor.close.remote() for actor in self._actors], num_returns=self.size, timeout=0.5
            )

    def _result(self, call: Any, actor: Any) -> Any:
        """Return a call's result, or the submission's error. A dead actor is replaced."""
        try:
            return ray.get(call)
        except RayTaskError as error:
            if not isinstance(error.cause, GaitbenchError):
                raise
            time.sleep(0.3)  # For what the submission printed last to reach the terminal.
            return error.cause
        except RayError as error:
            if actor in self._actors:
                ray.kill(actor)
                self._actors[self._actors.index(actor)] = self._class.remote(*self._arguments)
            memory = isinstance(error, ray.exceptions.OutOfMemoryError)
            return WorkerDiedError(
                f"{self._file}: the worker's process {'ran out of memory' if memory else 'died'}",
                "Use fewer --workers, or a smaller batch_size."
                if memory
                else "The usual causes are a crash in compiled code, a call to os._exit, or the "
                "system ending it for want of memory.",
            )


def _raised(result: Any) -> Any:
    if isinstance(result, GaitbenchError):
        raise result
    return result
