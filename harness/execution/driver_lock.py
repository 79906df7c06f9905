"""A lock that lets only one driver thread read data or compute scores at a time.

Only one protocol's embeddings are then in memory, and that code need not be thread-safe. A thread
releases the lock while it waits for workers or for a scorer.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

_LOCK = threading.Lock()
_THREAD = threading.local()


@contextmanager
def driver_lock() -> Iterator[None]:
    """Hold the lock in this block."""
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
    """Release the lock in this block, if this thread holds it."""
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
    """Run each call in its own daemon thread, and wait for all of them."""
    threads = [threading.Thread(target=call, daemon=True) for call in calls]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
