"""Hosts for workers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from ..errors import GaitbenchError
from ..home import home
from ..machine import count_gpus
from ..plugin.source import Source
from ..plugin.training import TrainingStep
from .failures import ModelError
from .recipes import State
from .worker import Worker

Tag = TypeVar("Tag")


class WorkerDiedError(ModelError):
    """A worker's process ended in the middle of a call."""


class Pool(ABC):
    """Calls the methods of some workers, by name."""

    size: int
    summary: str
    threads: int | None = None
    """A worker's share of the cores, or None to leave the process's settings alone."""
    cores: int | None = None

    @abstractmethod
    def each(self, method: str, *arguments: Any) -> list[Any]:
        """Call every worker."""

    @abstractmethod
    def first(self, method: str, *arguments: Any) -> Any:
        """Call the first worker."""

    @abstractmethod
    def fit(self, *arguments: Any, listen: Callable[[TrainingStep], None]) -> tuple[State, float]:
        """Fit on the first worker, passing on its reports as they come."""

    @abstractmethod
    def spread(
        self, method: str, calls: Iterable[tuple[Tag, tuple[Any, ...]]]
    ) -> Iterator[tuple[Tag, Any]]:
        """Share out calls, and yield each one's tag and result, or ModelError, as it ends."""

    @abstractmethod
    def close(self) -> None:
        """End the workers, and every process started for them."""


class InlinePool(Pool):
    """One worker in the calling process, where a debugger works."""

    def __init__(self, source: Source) -> None:
        device = "cuda" if count_gpus() else "cpu"
        self.size = 1
        self.summary = f"this process, on the {'GPU' if device == 'cuda' else 'CPU'}"
        self._worker = Worker(source, device, home())

    def each(self, method: str, *arguments: Any) -> list[Any]:
        return [self.first(method, *arguments)]

    def first(self, method: str, *arguments: Any) -> Any:
        return getattr(self._worker, method)(*arguments)

    def fit(self, *arguments: Any, listen: Callable[[TrainingStep], None]) -> tuple[State, float]:
        fitted: tuple[State, float] = self.first("fit", *arguments, listen)
        return fitted

    def spread(
        self, method: str, calls: Iterable[tuple[Tag, tuple[Any, ...]]]
    ) -> Iterator[tuple[Tag, Any]]:
        for tag, arguments in calls:
            try:
                result = self.first(method, *arguments)
            except ModelError as error:
                result = error
            yield tag, result

    def close(self) -> None:
        self._worker.close()


def start_pool(source: Source, workers: int | None) -> Pool:
    """Start `workers` Ray actors; None fits them to the machine, and 0 uses this process."""
    if workers == 0:
        return InlinePool(source)
    if workers is not None and workers < 0:
        raise GaitbenchError(f"Can't start {workers} workers. Ask for 0 or more.")
    try:
        from .ray_pool import RayPool
    except ModuleNotFoundError as error:
        raise GaitbenchError(
            f"Can't start Ray: {error}. Install it with `pip install ray`, or use --workers 0."
        ) from None
    return RayPool(source, workers)
