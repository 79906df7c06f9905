"""The code that runs inside a Ray actor: a `Worker`, and its messages to and from the driver.

The driver posts numbered calls and keeps asking for events. Results are events too, so everything
that a worker sends arrives in order.
"""

import codecs
import faulthandler
import itertools
import os
import queue
import shutil
import sys
import threading
import time
import traceback
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from ...errors import GaitbenchError
from ...files import scratch
from ...home import home
from ...plugin.source import Source
from ...redaction import known_secrets
from ..messages import ModelInstance
from ..worker.worker import Worker, WorkerEnv
from .checkpoints import Checkpoints
from .remote_files import FileListing, RemoteFiles
from .transfer import NodeCache, PackedArguments

Event = tuple[Any, ...]
"""A name, then arguments. The driver passes them to `WorkerHandle._on_NAME`."""

MAX_LOG_BYTES = 2**20
POLL_SECONDS = 0.25
LOG = "output"
KEEP_LOG_SECONDS = 600
"""A dead worker's folder is left this long for its driver to read."""


@dataclass(frozen=True)
class WorkerConfig:
    """What an actor starts with. On a cluster it has a `listing`, and no `home`."""

    source: Source
    device: str
    requirements: tuple[str, ...]
    time_limit: float
    home: Path | None
    listing: FileListing | None


class ActorCall(NamedTuple):
    """A call of a `Worker`'s method. `load` is a new model for it, and `folder` is a fit's."""

    method: str
    arguments: Any
    load: ModelInstance | None
    folder: Path | None


class WorkerActor:
    """Runs a `Worker` in one thread, while Ray's threads call `post` and `events`."""

    def __init__(self, config: WorkerConfig, node: str) -> None:
        self._config, self._home = config, config.home or home()
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._mailboxes: dict[Any, queue.SimpleQueue[Any]] = defaultdict(queue.SimpleQueue)
        self._mailbox_lock, self._node_cache = (
            threading.Lock(),
            NodeCache(self._home, self._ask_driver),
        )
        # It is never closed: the folder outlasts this process, so the driver can read its log.
        self._scratch = scratch.temporary(self._home / "workers", spare_seconds=KEEP_LOG_SECONDS)
        self._folder = self._scratch.__enter__()
        self._log = _redirect_output(self._folder / LOG)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._emit("ready", node, str(self._folder))
        # torch's threads spin while they wait, which makes a fit very slow on a busy machine.
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
        if config.device == "cpu":
            os.environ["CUDA_VISIBLE_DEVICES"] = ""  # With num_gpus=0, Ray hides no GPU.
        threading.Thread(target=self._work, daemon=True).start()

    def post(self, address: Any, message: Any) -> None:
        """Accept a call, by its number, or the answer to a question, by its ticket."""
        if isinstance(message, ActorCall) and isinstance(message.arguments, PackedArguments):
            # Here, so that the disk is read and written while the model works on the last call.
            try:
                message = message._replace(arguments=self._node_cache.unwrap(message.arguments))
            except OSError as error:
                message = message._replace(arguments=error)
        with self._mailbox_lock:
            self._mailboxes[address].put(message)

    def events(self) -> list[Event]:
        """Wait for events, and return all that there are."""
        items: list[Event] = []
        while True:
            with suppress(queue.Empty):
                items.append(self._events.get(timeout=POLL_SECONDS))
                while True:
                    items.append(self._events.get_nowait())
            if printed := self._log.read(MAX_LOG_BYTES):
                items.insert(0, ("printed", self._decoder.decode(printed), self._log.tell()))
            if items:
                return _secrets_in(items) + items

    def _emit(self, *item: Any) -> None:
        self._events.put(item)

    def _wait_for(self, address: Any) -> Any:
        with self._mailbox_lock:
            box = self._mailboxes[address]
        message = box.get()
        with self._mailbox_lock:
            del self._mailboxes[address]
        return message

    def _ask_driver(self, *question: Any) -> Any:
        ticket = uuid.uuid4().hex
        self._emit("question", ticket, *question)
        answer = self._wait_for(ticket)
        if isinstance(answer, OSError):
            raise answer
        return answer

    def _work(self) -> None:
        worker = None
        for number in itertools.count():
            method, arguments, load, folder = self._wait_for(number)
            try:
                worker = worker or self._worker()
                if load:
                    worker.load(load)
                if isinstance(arguments, OSError):
                    raise arguments
                result = self._perform(worker, method, arguments, folder)
            except GaitbenchError as error:
                result = error
            except BaseException as error:
                traceback.print_exc()
                result = GaitbenchError(f"A worker could not go on: {error!r}.")
            self._emit("finished", result)
            del arguments, result

    def _worker(self) -> Worker:
        source, config = self._config.source, self._config
        (state := self._folder / "own").mkdir(exist_ok=True)
        fixed = (config.device, self._home, state)
        if config.listing is None:
            return Worker(source, WorkerEnv(*fixed, config.requirements))
        remote_files = RemoteFiles(
            config.listing, self._folder / "files", self._node_cache, self._ask_driver
        )
        return Worker(
            remote_files.source(source), WorkerEnv(*fixed, config.requirements, remote_files.root)
        )

    def _perform(self, worker: Worker, method: str, arguments: Any, folder: Path) -> Any:
        if method != "fit":
            return getattr(worker, method)(*arguments)
        checkpoints = None
        if self._config.listing:
            folder = self._folder / "own" / uuid.uuid4().hex
            checkpoints = Checkpoints(folder, self._ask_driver)
        with self._monitoring_fit(checkpoints):
            return worker.fit(arguments[0], folder, lambda step: self._emit("step", step))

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
                        self._emit("idle", limit)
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


def _secrets_in(events: list[Event]) -> list[Event]:
    """Return an event that lists the secrets in what the model printed or raised.

    The driver hides them. It can't know the secrets that only this process has, such as those from
    a `.env` file.
    """
    said = [str(item[1]) for item in events if isinstance(item[1], str | GaitbenchError)]
    found = [one for one in known_secrets() if any(one in text for text in said)] if said else []
    return [("secrets", found)] if found else []


def read_log_tail(folder: str, start: int) -> str:
    """Return the part of a dead worker's log that was not sent, and delete its folder."""
    said = b""
    with suppress(OSError), Path(folder, LOG).open("rb") as file:
        file.seek(max(start, file.seek(0, os.SEEK_END) - MAX_LOG_BYTES))
        said = file.read()
    scratch.remove(Path(folder))
    return said.decode(errors="replace")


def _redirect_output(path: Path) -> Any:
    """Send the output of this process and its children to a file, which survives a crash."""
    with path.open("ab") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    sys.stdout = sys.stderr = open(2, "w", 1, "utf-8", "replace", closefd=False)  # noqa: SIM115
    faulthandler.enable(all_threads=False)
    return path.open("rb", buffering=0)


def _cpu_seconds() -> float:
    own, seconds = psutil.Process(), 0.0
    for process in (own, *own.children(recursive=True)):
        with suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:4])
    return seconds
