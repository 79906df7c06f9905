"""Tasks: units of work that are made of calls, which any worker can run or run again.

Only the pool's thread calls a task's methods. The task's owner only reads what it emits.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..plugin.training import Examples, FrameExamples
from .failures import WorkerDiedError
from .messages import ModelInstance
from .methods import Method
from .worker.process_group import Member
from .worker.worker import FitListener, Worker

MAX_FAILURES = 4
"""A call that has killed this many workers is the cause. Fewer may be bad luck."""


@dataclass(frozen=True)
class WorkerLoss:
    """Why a worker was lost during a call, and how many failures that counts as."""

    error: WorkerDiedError
    failures: float = 1


@dataclass(frozen=True)
class FitCall:
    """A call of `Worker.fit`. `folder` is on the driver, and holds the checkpoints."""

    examples: Examples | FrameExamples
    folder: Path
    member: Member | None = None
    """Its place in a fit on several workers."""


Work = Method[Worker, Any] | FitCall


@dataclass(eq=False)
class Call:
    """Work for one worker, and how to schedule it.

    Attributes:
        time_factor: Multiplies the time limit.
        exclusive: Whether no other call may be queued behind it on the same worker.
        failures: How often it has lost a worker.
    """

    work: Work
    time_factor: float = 1.0
    exclusive: bool = True
    failures: float = 0


@dataclass(frozen=True)
class WorkerSlot:
    """A worker that can accept a call, with what a task needs to choose one for it."""

    worker: Hashable
    busy: bool = False
    node: str = ""
    worker_counts: Mapping[str, int] = field(default_factory=lambda: {"": 1})
    """How many workers the submission has on each node. Those that are starting are under ""."""
    cached_blobs: Mapping[str, Set[str]] = field(default_factory=dict)
    """The hashes of the inputs that each node has cached."""


class Task(ABC):
    """Work for a pool. `load` is the model that its calls need, if any."""

    def __init__(self, load: ModelInstance | None) -> None:
        self.load = load
        self.driver_thread = threading.get_ident()
        self.emit: Callable[[Any], None]
        """Passes a result to the task's owner. The pool sets it."""
        self.pending = 0

    @abstractmethod
    def take(self, slot: WorkerSlot) -> Call | None:
        """Return a call for this worker, if there is one."""

    @abstractmethod
    def finish(self, call: Call, result: Any, worker: Hashable) -> None:
        """Accept what a call returned, or the GaitbenchError that it raised."""

    @abstractmethod
    def lose(self, call: Call, loss: WorkerLoss | None) -> None:
        """Take back a call whose worker is gone. `loss` is None if the call had not begun."""

    @abstractmethod
    def demand(self) -> int:
        """Return how many more workers it could use. At 0, with no call pending, it is done."""


class SingleCallTask(Task):
    """A task of one call, which is tried again if its worker dies."""

    def __init__(self, work: Work, load: ModelInstance | None = None) -> None:
        super().__init__(load)
        self._waiting: Call | None = Call(work)

    def take(self, slot: WorkerSlot) -> Call | None:
        if slot.busy:
            return None
        call, self._waiting = self._waiting, None
        return call

    def finish(self, call: Call, result: Any, worker: Hashable) -> None:
        self.emit(result)

    def lose(self, call: Call, loss: WorkerLoss | None) -> None:
        call.failures += loss.failures if loss else 0
        if loss and call.failures >= MAX_FAILURES:
            self.emit(loss.error)
        else:
            self._waiting = call

    def demand(self) -> int:
        return int(self._waiting is not None)


class FitTask(SingleCallTask):
    """A fit, which continues from its checkpoints if its worker dies."""

    def __init__(self, load: ModelInstance, call: FitCall, listen: FitListener) -> None:
        super().__init__(call, load)
        self.folder, self.listen = call.folder, listen
        self._saved = self._last_saved()

    def lose(self, call: Call, loss: WorkerLoss | None) -> None:
        # A new checkpoint suggests progress, so the loss counts less. It may be the same one again.
        before, self._saved = self._saved, self._last_saved()
        if loss and self._saved > before:
            loss = replace(loss, failures=loss.failures / 5)
        super().lose(call, loss)

    def _last_saved(self) -> int:
        last = 0
        for path in self.folder.rglob("*"):
            with suppress(FileNotFoundError):  # The fit has removed it, or what it links to.
                last = max(last, path.stat().st_mtime_ns)
        return last
