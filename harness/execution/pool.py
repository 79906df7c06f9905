"""The interface of a pool of workers, and the pools that have one worker here."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, TextIO

from ..errors import GaitbenchError
from ..files import scratch
from ..home import home
from ..machine import count_cores, count_gpus, count_visible_cores
from ..observer import Observer
from ..plugin.needs import Needs
from ..plugin.source import Source
from .failures import CancelledError
from .messages import ModelInstance
from .methods import Method, Result
from .tasks import FitCall, FitTask, SingleCallTask, Task, Work, WorkerSlot
from .worker.worker import FitListener, Worker, WorkerEnv


class WorkerPool(ABC):
    """One submission's workers."""

    summary: str
    threads: int | None = None
    """A worker's share of the cores, or None to leave the process's settings alone."""
    driver_threads = 1
    """How many of the driver's threads give it tasks."""
    fit_workers = 1
    """How many workers run each fit together."""
    cache: Path | None = None
    """A cache of its own, if what its workers return must not enter the home's."""

    @abstractmethod
    def perform(self, task: Task) -> Iterator[Any]:
        """Run a task and yield its results. Raise any that is an error."""

    def call(self, method: Method[Worker, Result], load: ModelInstance | None = None) -> Result:
        """Call a method of `Worker` on any worker, and return its result."""
        (result,) = self.perform(SingleCallTask(method, load))
        return result

    def warm_up(self, method: Method[Worker, object], load: ModelInstance) -> None:  # noqa: B027
        """Start a call on each worker that has done nothing yet. Its result is dropped."""

    def score(self, score: Callable[[], Result]) -> Result:
        """Call a function that may hold labels, here or in a process that runs no submission."""
        return score()

    @abstractmethod
    def require(self, needs: Needs) -> None:
        """Use workers that meet these needs from now on, or raise if there can be none."""

    def fit_task(self, load: ModelInstance, call: FitCall, listen: FitListener) -> FitTask:
        """Return the task that runs a fit on `fit_workers` workers, or raise if there can't be."""
        if self.fit_workers > 1:
            raise GaitbenchError(
                "--workers 0 runs the model in one process. Leave it or --fit-workers out."
            )
        return FitTask(load, call, listen)

    def fit_threads(self) -> int | None:
        """Return how many threads a fit that starts now may use."""
        return self.threads

    @abstractmethod
    def check(self) -> None:
        """Raise if the work has been cancelled."""

    @abstractmethod
    def cancel(self) -> None:
        """Cancel the work. Any thread may call it."""

    @abstractmethod
    def close(self) -> None:
        """Stop the workers."""


class Backend(ABC):
    """A place where submissions run. It gives each of them a pool."""

    parallel = True
    """Whether several threads may use it at once."""

    @abstractmethod
    def pool(self, source: Source, needs: Needs, observer: Observer) -> WorkerPool: ...


class SerialPool(WorkerPool):
    """A pool of one worker on this machine, which the calling thread gives one call at a time."""

    def __init__(self) -> None:
        if (cores := count_cores()) < count_visible_cores():
            self.threads = cores
        self._cancelled = False
        self._load: ModelInstance | None = None

    def perform(self, task: Task) -> Iterator[Any]:
        results: list[Any] = []
        task.emit = results.append
        while call := task.take(WorkerSlot(self)):
            self.check()
            try:
                result = self._answer(task, call.work)
            except GaitbenchError as error:
                self.check()
                result = error
            task.finish(call, result, self)
            while results:
                if isinstance(item := results.pop(0), BaseException):
                    raise item
                yield item

    def check(self) -> None:
        if self._cancelled:
            raise CancelledError

    def cancel(self) -> None:
        self._cancelled = True

    @abstractmethod
    def _answer(self, task: Task, work: Work) -> object:
        """Run one of a task's calls, and return its result."""

    def _change_to(self, load: ModelInstance | None) -> ModelInstance | None:
        """Return the model to send with a call, or None if the worker holds it."""
        if load is None or load is self._load:
            return None
        self._load = load
        return load


class InlinePool(SerialPool):
    """One worker in the calling process, where a debugger works. It has no time limit."""

    def __init__(
        self,
        source: Source,
        needs: Needs,
        observer: Observer,
        build: Callable[[Source, WorkerEnv], Worker] = Worker,
    ) -> None:
        super().__init__()
        device = "cuda" if needs.gpus != 0 and count_gpus() else "cpu"
        self.summary = f"this process, on the {'GPU' if device == 'cuda' else 'CPU'}"
        self._observer, self._scratch = observer, ExitStack()
        folder = self._scratch.enter_context(scratch.temporary())
        self._worker = build(source, WorkerEnv(device, home(), folder, needs.requirements))

    def require(self, needs: Needs) -> None:
        pass

    def close(self) -> None:
        with self._scratch:
            self._worker.close()

    def _answer(self, task: Task, work: Work) -> object:
        if load := self._change_to(task.load):
            self._worker.load(load)
        out: Any = _Tee(sys.stdout, self._observer)
        err: Any = _Tee(sys.stderr, self._observer)
        with redirect_stdout(out), redirect_stderr(err):
            if not isinstance(work, FitCall):
                return work(self._worker)
            assert isinstance(task, FitTask)
            return self._worker.fit(work.examples, work.folder, task.listen)


class _Tee:
    """A stream that also passes what is written to an observer."""

    def __init__(self, stream: TextIO, observer: Observer) -> None:
        self._stream, self._observer = stream, observer

    def write(self, text: str) -> int:
        self._observer.overheard(text)
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class InlineBackend(Backend):
    """Runs submissions in the calling process, one after another."""

    parallel = False

    def pool(self, source: Source, needs: Needs, observer: Observer) -> WorkerPool:
        return InlinePool(source, needs, observer)
