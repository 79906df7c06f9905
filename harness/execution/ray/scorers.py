"""Scoring on the workers' nodes, for runs in which the driver can't keep up with the models.

A scorer is an actor of its own, which imports no submission, so labels never reach a model's
process. It reserves no cores: it uses those of a worker whose submission waits for its score.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..driver_lock import waiting
from ..methods import Result
from .start_actor import Scorer

START_SECONDS = 1.5
"""What a scorer costs. One more starts each time the driver has held others up for this long."""


@dataclass(eq=False)
class _Slot:
    scorer: Scorer
    node: str
    is_busy: bool = False


class Scorers:
    """Up to one scorer for each worker. A thread never waits for one to start or to be free."""

    def __init__(self, start: Callable[[str], Scorer]) -> None:
        self._start, self._lock = start, threading.Lock()
        self._slots: list[_Slot] = []
        self._driver_seconds = 0.0

    def run(self, score: Callable[[], Result], threads: int) -> Result:
        """Call a function on a free scorer, or else in this thread."""
        with self._lock:
            slot = next((one for one in self._slots if not one.is_busy and one.scorer.ready), None)
            if slot:
                slot.is_busy = True
        if slot:
            # If the scorer dies or the function raises, the driver repeats it and reports that.
            with waiting(), suppress(Exception):
                result: Any = slot.scorer.run(score, threads).result()
                slot.is_busy = False
                return result
            self._remove(slot)
        start = time.monotonic()
        try:
            return score()
        finally:
            self._driver_seconds += time.monotonic() - start

    def update(self, workers: Counter[str]) -> None:
        """Start a scorer if it would pay. End the idle ones on nodes that have no `workers`."""
        for slot in list(self._slots):
            if not (workers[slot.node] or slot.is_busy):
                self._remove(slot)
        room = workers - Counter(slot.node for slot in self._slots)
        if room and self._driver_seconds > START_SECONDS:
            self._driver_seconds = 0
            ((node, _),) = room.most_common(1)
            self._slots.append(_Slot(self._start(node), node))

    def close(self) -> None:
        for slot in list(self._slots):
            self._remove(slot)

    def _remove(self, slot: _Slot) -> None:
        with self._lock, suppress(ValueError):
            self._slots.remove(slot)
            slot.scorer.kill()
