"""Running a job on many items over the cores, in order and in bounded memory."""

import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from multiprocessing import resource_tracker
from typing import Self, TypeVar

import loky  # type: ignore[import-untyped, unused-ignore]

from .child_process import end_with
from .errors import GaitbenchError
from .machine import count_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
_MOST_WORKERS = 32  # Beyond this the one process that writes the store is the limit.


class ProcessPool:
    """Processes that start on first use and end with the `with` block.

    They are loky's, which don't import the caller's script, so it needs no `__main__` guard.
    """

    def __init__(self) -> None:
        self._workers = min(count_cores(), _MOST_WORKERS)
        self._executor: loky.ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)

    def map(
        self, job: Callable[[Item], Result], items: Iterable[Item], *, parallel: bool
    ) -> Iterator[Result]:
        """Yield each item's result. Pass `parallel` where the work repays starting processes."""
        if not parallel or self._workers == 1:
            yield from map(job, items)
            return
        self._executor = self._executor or loky.ProcessPoolExecutor(
            self._workers, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD
        )
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                with _ctrl_c_held():
                    pending.append(self._executor.submit(job, item))
                if len(pending) > 4 * self._workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except BrokenExecutor:
            raise GaitbenchError(
                "A process that was reading the data died, most likely for lack of memory. "
                "Nothing was changed. Free some memory, and try again."
            ) from None


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """Workers started in here inherit the hold, which covers them until `_serve` has run."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # Starting it, as the first worker would, lifts the hold.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(parent: int) -> None:
    # Ctrl-C is the parent's to answer: it ends the workers, and they print nothing.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with(parent)
