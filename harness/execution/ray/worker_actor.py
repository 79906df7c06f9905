"""A worker in a process of its own, and its line to the driver.

The driver sends numbered calls and keeps asking for news. Results come back as news too, so all
that a worker says arrives in order.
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

Event = list[tuple[Any, ...]]
"""Each item is the name of a method of `Seat`, then its arguments."""

MOST_PRINTED = 2**20
LOOK_SECONDS = 0.25
LOG = "output"
LAST_WORDS_SECONDS = 600
"""A dead worker's folder is left this long for its driver to read."""


@dataclass(frozen=True)
class WorkerConfig:
    """With a `listing`, the worker shares no disk with the driver, and `home` is the node's own."""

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
    """Its methods are called from several threads. The model runs in one other."""

    def __init__(self, config: WorkerConfig, node: str) -> None:
        self._config, self._home = config, config.home or home()
        self._news: queue.SimpleQueue[tuple[Any, ...]] = queue.SimpleQueue()
        self._mailboxes: dict[Any, queue.SimpleQueue[Any]] = defaultdict(queue.SimpleQueue)
        self._sorting, self._node_cache = threading.Lock(), NodeCache(self._home, self._ask)
        # Never left: the folder outlasts this process, so that the driver can read its log.
        self._scratch = scratch.temporary(self._home / "workers", spare_seconds=LAST_WORDS_SECONDS)
        self._folder = self._scratch.__enter__()
        self._log = _capture(self._folder / LOG)
        self._text = codecs.getincrementaldecoder("utf-8")("replace")
        self._tell("ready", node, str(self._folder))
        # torch's threads spin while they wait. Unchecked, that makes a fit crawl on a busy machine.
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
        if config.device == "cpu":
            os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Ray hides no GPU from one that asks for none.
        threading.Thread(target=self._work, daemon=True).start()

    def post(self, address: Any, message: Any) -> None:
        """Take a call, by its number, or the answer to a question, by its ticket."""
        if isinstance(message, ActorCall) and isinstance(message.arguments, PackedArguments):
            # Here, so that the disk is read and written while the model works on the last call.
            try:
                message = message._replace(arguments=self._node_cache.unwrap(message.arguments))
            except OSError as error:
                message = message._replace(arguments=error)
        with self._sorting:
            self._mailboxes[address].put(message)

    def news(self) -> Event:
        items: Event = []
        while True:
            with suppress(queue.Empty):
                items.append(self._news.get(timeout=LOOK_SECONDS))
                while True:
                    items.append(self._news.get_nowait())
            if printed := self._log.read(MOST_PRINTED):
                items.insert(0, ("printed", self._text.decode(printed), self._log.tell()))
            if items:
                return _secrets_in(items) + items

    def _tell(self, *item: Any) -> None:
        self._news.put(item)

    def _collect(self, address: Any) -> Any:
        with self._sorting:
            box = self._mailboxes[address]
        message = box.get()
        with self._sorting:
            del self._mailboxes[address]
        return message

    def _ask(self, *question: Any) -> Any:
        ticket = uuid.uuid4().hex
        self._tell("asked", ticket, *question)
        answer = self._collect(ticket)
        if isinstance(answer, OSError):
            raise answer
        return answer

    def _work(self) -> None:
        worker = None
        for number in itertools.count():
            method, arguments, load, folder = self._collect(number)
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
            self._tell("finished", result)
            del arguments, result

    def _worker(self) -> Worker:
        source, config = self._config.source, self._config
        (state := self._folder / "own").mkdir(exist_ok=True)
        fixed = (config.device, self._home, state)
        if config.listing is None:
            return Worker(source, WorkerEnv(*fixed, config.requirements))
        remote_files = RemoteFiles(
            config.listing, self._folder / "files", self._node_cache, self._ask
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
            checkpoints = Checkpoints(folder, self._ask)
        with self._watching(checkpoints):
            return worker.fit(arguments[0], folder, lambda step: self._tell("stepped", step))

    @contextmanager
    def _watching(self, checkpoints: Checkpoints | None) -> Iterator[None]:
        """While a fit runs, send its checkpoints home, and say so if it stands idle too long."""
        over, limit = threading.Event(), self._config.time_limit

        def watch() -> None:
            worked, since = _cpu_seconds(), time.monotonic()
            while not over.wait(min(1.0, limit / 4)):
                if checkpoints:
                    with suppress(OSError):  # The last try, below, tells of a full disk.
                        checkpoints.send(settled=True)
                if time.monotonic() - since > limit:
                    # Ray's own threads take a few hundredths of a core.
                    if abs(_cpu_seconds() - worked) < 0.05 * limit:
                        self._tell("idled", limit)
                    worked, since = _cpu_seconds(), time.monotonic()

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            over.set()
            watcher.join()
            if checkpoints:
                checkpoints.send(settled=False)
                shutil.rmtree(checkpoints.folder, ignore_errors=True)


def _secrets_in(news: Event) -> Event:
    """Return an item that points out the secrets in what the model printed or raised.

    The driver can't know those that only this process has, such as from a `.env` file.
    """
    said = [str(item[1]) for item in news if isinstance(item[1], str | GaitbenchError)]
    found = [one for one in known_secrets() if any(one in text for text in said)] if said else []
    return [("revealed", found)] if found else []


def read_log_tail(folder: str, start: int) -> str:
    """Return what a dead worker printed after its last news, and delete its folder."""
    said = b""
    with suppress(OSError), Path(folder, LOG).open("rb") as file:
        file.seek(max(start, file.seek(0, os.SEEK_END) - MOST_PRINTED))
        said = file.read()
    scratch.remove(Path(folder))
    return said.decode(errors="replace")


def _capture(path: Path) -> Any:
    """Send all that this process and its children print to a file, which outlasts a crash."""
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
