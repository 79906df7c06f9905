"""Showing Ray's autoscaler the workers that the scheduler wants and has no room for."""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future

from .placement import Resources

PATIENCE_SECONDS = 5.0
"""A shortage must last this long, since a node takes minutes to start and costs money."""
LEAST_GROWTH = 4
"""A cluster is asked to at most double its workers in one step, or to add this many."""


class Demand:
    """Keeps one empty Ray task waiting for each missing worker.

    The autoscaler adds nodes for waiting tasks. These end as soon as there is room, which the
    scheduler then fills in its own order. Unlike `request_resources`, they end with the driver, and
    leave other programs' requests alone.

    Args:
        request: Starts such a task. Cancelling its future withdraws it.
    """

    def __init__(self, request: Callable[[Resources], Future[None]]) -> None:
        self._request = request
        self._waiting: dict[Resources, list[Future[None]]] = {}
        self._satisfied_at = time.monotonic()

    def update(self, missing: Counter[Resources], running: int) -> None:
        """Ask for the `missing` workers of each size, beside those that are `running`."""
        if not missing:
            self._satisfied_at = time.monotonic()
        is_due = not running or time.monotonic() - self._satisfied_at > PATIENCE_SECONDS
        for size in missing.keys() | self._waiting.keys():
            count = min(missing[size], max(running, LEAST_GROWTH)) if is_due else 0
            waiting = [one for one in self._waiting.get(size, ()) if not one.done()]
            for extra in waiting[count:]:
                extra.cancel()
            waiting += [self._request(size) for _ in range(count - len(waiting))]
            self._waiting[size] = waiting[:count]
