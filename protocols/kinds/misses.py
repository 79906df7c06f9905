"""Choosing the wrong answers that a result keeps, and the walks to show beside each."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from ...harness.arrays import Floats, Ints
from ...harness.data.walk_names import walk_names
from ...harness.metrics.distances.distance import Distance
from ...harness.results.misses import Panel

MOST_MISSES = 300
"""The most wrong walks that one result keeps, over all its probe sets. Only names are kept."""

PROBE, TRUE_MATCH, IMPOSTOR = "Probe", "True match", "Impostor"


def worst_probes(credit: Floats, most: int) -> list[int]:
    """Return the positions with the least credit. Ties are shuffled, to show many subjects."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(credit < 1 - 1e-9))
    return order[np.argsort(credit[order], kind="stable")][:most].tolist()


class WalkPanels:
    """Makes the `Panel` that shows a walk, from its position in a table."""

    def __init__(self, walks: pd.DataFrame) -> None:
        self._walks = walks
        self.names = walk_names(walks)

    @cached_property
    def _digests(self) -> list[str]:
        # Outputs that were made elsewhere come with no frames.
        return self._walks["digest"].tolist() if "digest" in self._walks else [""] * len(self.names)

    def panel(self, role: str, row: int) -> Panel:
        return Panel(role, self.names[row], self._digests[row])


def nearest_of(distance: Distance, probe: int, rows: Ints) -> int | None:
    """Return the row that is nearest to a probe, or None if there are no rows."""
    if not len(rows):
        return None
    return int(rows[distance.exact(np.full(len(rows), probe), rows).argmin()])


def match_panels(
    true: int | None, impostor: int | None, panel: Callable[[str, int], Panel]
) -> tuple[list[Panel], str]:
    """Return the panels of a probe's true match and impostor, and a note if one is absent."""
    sides = {TRUE_MATCH: true, IMPOSTOR: impostor}
    panels = [panel(role, row) for role, row in sides.items() if row is not None]
    if true is None:
        return panels, "Its subject is not enrolled."
    return panels, "The true match is tied with impostors." if impostor is None else ""
