"""Threads of the driver take turns at its own work: reading data, and scoring.

So only one protocol's embeddings are in memory at a time, and none of that code need be safe
across threads. A thread lets go while it waits for workers.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

_LOCK = threading.Lock()
_THREAD = threading.local()


@contextmanager
def driver_lock() -> Iterator[None]:
    if getattr(_THREAD, "holds", False):  # A model in this process may call gaitbench itself.
        yield
        return
    with _LOCK:
        _THREAD.holds = True
        try:
            yield
        finally:
            _THREAD.holds = False


@contextmanager
def waiting() -> Iterator[None]:
    """Let other threads have their turns meanwhile."""
    if not getattr(_THREAD, "holds", False):
        yield
        return
    _THREAD.holds = False
    _LOCK.release()
    try:
        yield
    finally:
        _LOCK.acquire()
        _THREAD.holds = True


def run_in_threads(calls: Iterable[Callable[[], object]]) -> None:
    """Make each call in a thread of its own, which holds up no exit, and wait for all."""
    threads = [threading.Thread(target=call, daemon=True) for call in calls]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
