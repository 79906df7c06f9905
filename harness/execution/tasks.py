"""What is asked of workers, in calls that any of them can make, and make again.

A task's methods are called by one thread, its pool's. Its owner only reads what it gives.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..identity.trace import Trace
from ..plugin.training import TrainingStep
from .failures import WorkerDiedError
from .messages import ModelInstance

MAX_FAILURES = 4
"""A call that has cost this many workers is the cause. Fewer may be bad luck."""


@dataclass(frozen=True)
class WorkerLoss:
    """Why a worker was lost in the middle of a call."""

    error: WorkerDiedError
    failures: float = 1


@dataclass(eq=False)
class Call:
    """`patience` scales the time limit. Nothing is queued behind a call that is `alone`."""

    method: str
    arguments: tuple[Any, ...]
    patience: float = 1.0
    alone: bool = True
    failures: float = 0


@dataclass(frozen=True)
class WorkerSlot:
    """A worker that could take a call."""

    worker: Hashable
    busy: bool = False
    node: str = ""
    worker_counts: Mapping[str, int] = field(default_factory=lambda: {"": 1})
    """How many workers the submission has on each node. Those that are starting are under ""."""
    cached_on_nodes: Mapping[str, Set[str]] = field(default_factory=dict)
    """The digests of the inputs that each node has kept."""


class Task(ABC):
    def __init__(self, load: ModelInstance | None) -> None:
        self.load = load
        self.driver_thread = threading.get_ident()
        self.give: Callable[[Any], None]
        """Hands something to the task's owner. The pool sets it."""
        self.pending = 0

    @abstractmethod
    def take(self, slot: WorkerSlot) -> Call | None:
        """Return a call for this worker, if there is one."""

    @abstractmethod
    def finish(self, call: Call, result: Any, worker: Hashable) -> None:
        """Hear what a call returned, or the GaitbenchError that it raised."""

    @abstractmethod
    def lose(self, call: Call, loss: WorkerLoss | None) -> None:
        """Hear that a call will never end. With no loss, it had not begun."""

    @abstractmethod
    def demand(self) -> int:
        """Return how many more workers it could use. It has ended at 0, with no call flying."""


class SingleCallTask(Task):
    """One call."""

    def __init__(self, method: str, *arguments: Any, load: ModelInstance | None = None) -> None:
        super().__init__(load)
        self._waiting: Call | None = Call(method, arguments)

    def take(self, slot: WorkerSlot) -> Call | None:
        if slot.busy:
            return None
        call, self._waiting = self._waiting, None
        return call

    def finish(self, call: Call, result: Any, worker: Hashable) -> None:
        self.give(result)

    def lose(self, call: Call, loss: WorkerLoss | None) -> None:
        call.failures += loss.failures if loss else 0
        if loss and call.failures >= MAX_FAILURES:
            self.give(loss.error)
        else:
            self._waiting = call

    def demand(self) -> int:
        return int(self._waiting is not None)


class FitTask(SingleCallTask):
    """A fit. `folder` is on the driver, and holds its checkpoints wherever it runs."""

    def __init__(
        self,
        load: ModelInstance,
        examples: Any,
        folder: Path,
        listen: Callable[[TrainingStep | Trace], None],
    ) -> None:
        super().__init__("fit", examples, load=load)
        self.folder, self.listen = folder, listen
        self._saved = self._last_saved()

    def lose(self, call: Call, loss: WorkerLoss | None) -> None:
        # A fit that has saved since its last loss is getting on, unless it only saves the same.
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
