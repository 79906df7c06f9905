"""The CSV that an entrant sends: for each probe and gallery, the nearest walks in order.

Walks that tie share a cell, with spaces between them. `*` means that all the other walks tie.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np

from ...harness.arrays import Ints
from ...harness.metrics.identification.nearest import Nearest
from .key import KnownIds

PROBE, GALLERY, REST = "probe", "gallery", "*"
REST_ROW = -1

_SPARE_BYTES, _BYTES_A_CELL = 16 * 10**6, 50


class RankedLists(NamedTuple):
    """One gallery's ranks, with an entry for each listed walk, sorted by probe and cell."""

    probe: Ints
    cell: Ints
    walk: Ints


@dataclass(frozen=True)
class Predictions:
    """An entrant's ranked lists, by the gallery's id."""

    galleries: dict[str, RankedLists]

    @classmethod
    def all_tied(cls, sides: KnownIds) -> Self:
        """Return the predictions of a model that can't tell any walks apart."""
        probes = np.sort(list(sides.probes.values()))
        tied = RankedLists(probes, np.zeros_like(probes), np.full_like(probes, REST_ROW))
        return cls(dict.fromkeys(sides.galleries, tied))


def rank_columns(depth: int) -> list[str]:
    return [f"rank{rank}" for rank in range(1, depth + 1)]


def most_bytes(probes: int, galleries: int, depth: int) -> int:
    """Return the largest size allowed for a CSV: 16 MB, and four times its size with no ties."""
    return _SPARE_BYTES + _BYTES_A_CELL * probes * galleries * (depth + 2)


def cells(found: Nearest, ids: Sequence[str], depth: int) -> list[str]:
    """Return a row's cells after the first two. `ids` are those of the gallery's walks."""
    pairs = zip(found.ahead, found.walks, strict=True)
    ties = [[ids[walk] for _, walk in tie] for _, tie in groupby(pairs, lambda pair: pair[0])]
    if len(found.walks) == len(ids) and len(ties[-1]) > 1:
        ties[-1] = [REST]
    return [" ".join(tie) for tie in ties] + [""] * (depth - len(ties))
