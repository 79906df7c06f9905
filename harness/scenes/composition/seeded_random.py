"""Random numbers that are the same on every machine and in every version of Python."""

import random
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from ...hashing import fingerprint

Item = TypeVar("Item")


class SeededRandom:
    """A random generator that is seeded by names, such as a scene and a purpose.

    All come from `random.random`, the one sequence that Python promises to keep. NumPy's
    generators, and Python's own `shuffle`, may change.
    """

    def __init__(self, *names: Any) -> None:
        self._random = random.Random(int(fingerprint(*names), 16)).random

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self._random()

    def happens(self, probability: float) -> bool:
        return self._random() < probability

    def pick(self, items: Sequence[Item]) -> Item:
        return items[int(self._random() * len(items))]

    def shuffled(self, items: Iterable[Item]) -> list[Item]:
        return sorted(items, key=lambda _: self._random())
