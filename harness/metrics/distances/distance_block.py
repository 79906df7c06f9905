"""Bounds on the distances from a block of probes to a gallery, narrowed only where needed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...arrays import Bools, Floats, Ints
from .float_products import DistanceEstimates


class TooCoarseError(Exception):
    """The estimates leave so many pairs unordered that a more precise product is faster."""


@dataclass(frozen=True)
class PairDistance:
    """A function that measures listed pairs of rows, to within `absolute + relative * distance`."""

    measure: Callable[[Ints, Ints], Floats]
    relative: float = 0.0
    absolute: float = 0.0


@dataclass(frozen=True)
class BoundedPairs:
    """Pairs of a probe and a gallery walk in one block, with bounds on their distances.

    `measured` counts the refiners that each pair has been through.
    """

    probe: Ints
    walk: Ints
    low: Floats
    high: Floats
    measured: Ints

    def __add__(self, other: "BoundedPairs") -> "BoundedPairs":
        columns = zip(vars(self).values(), vars(other).values(), strict=True)
        return BoundedPairs(*(np.concatenate(both) for both in columns))


class DistanceBlock:
    """The estimated distances from some probes to a gallery.

    True matches are kept as a list, and impostors as a matrix, which stays on `device`. `refiners`
    run from the fastest to the exact one. A block that must refine more than `budget` pairs raises
    `TooCoarseError`. The most precise product has no budget.
    """

    def __init__(
        self,
        estimates: DistanceEstimates,
        rows: tuple[Ints, Ints],
        same_subject: tuple[Ints, Ints, Bools],
        refiners: list[PairDistance],
        budget: float | None = None,
    ) -> None:
        self.estimates, self.refiners, self.budget = estimates, refiners, budget
        self.probe_rows, self.gallery_rows = rows
        self.size = len(self.probe_rows)
        probe, walk, kept = same_subject
        self.device, self.impostors = estimates.device, estimates.values
        self.true = self.pairs(probe[kept], walk[kept])
        true_values = self.device.take(self.impostors, self.true.probe, self.true.walk)
        self._true_values, self.dtype = true_values.astype(np.float64), true_values.dtype
        self.impostors[self.device.send(probe), self.device.send(walk)] = np.inf
        self.coarse = estimates.gallery_slack is not None
        if self.coarse:
            self.tighten(self.true)

    def pairs(self, probe: Ints, walk: Ints) -> BoundedPairs:
        """Return these pairs with the bounds that their estimates give."""
        estimates = self.estimates
        value = self.device.take(estimates.values, probe, walk).astype(np.float64)
        slack = estimates.probe_slack[probe]
        if estimates.gallery_slack is not None:
            slack = slack + estimates.gallery_slack[walk]
        low = (value - slack) * (estimates.unit / (1 + estimates.relative))
        high = (value + slack) * (estimates.unit / (1 - estimates.relative))
        return BoundedPairs(probe, walk, low, high, np.zeros(len(probe), np.int8))

    def true_distances(self) -> Floats:
        """Return the true matches' distances: from the fast refiner, or else as estimated."""
        if len(self.refiners) > 1:
            return self.measure(self.true.probe, self.true.walk)
        return self._true_values * self.estimates.unit

    def window(self, probe: Ints, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Return the least and greatest estimate that a distance from `low` to `high` can have.

        Both leave out the gallery's slack, and are finite, so they never take in a true match.
        """
        estimates, dtype = self.estimates, self.dtype
        slack, largest = estimates.probe_slack[probe], np.finfo(dtype).max
        least = low * ((1 - estimates.relative) / estimates.unit) - slack
        greatest = high * ((1 + estimates.relative) / estimates.unit) + slack
        # Rounding keeps order, so no estimate crosses a limit when that is rounded to its type.
        least, greatest = np.clip([least, greatest], -largest, largest).astype(dtype)
        return least, greatest

    def within(self, reach: Floats) -> BoundedPairs:
        """Return every impostor that may be as near as its probe's `reach`."""
        slack = self.estimates.gallery_slack
        floor = self.impostors if slack is None else self.impostors - self.device.send(slack)
        limit = self.window(np.arange(self.size), reach, reach)[1]
        return self.pairs(*self.device.places(floor <= self.device.send(limit[:, None])))

    def measure(self, probe: Ints, walk: Ints, level: int = 0) -> Floats:
        """Return the distances of these pairs, by default from the fastest refiner."""
        # In gallery order each walk is fetched from memory once, while the probes stay cached.
        order = np.argsort(walk)
        left, right = self.probe_rows[probe[order]], self.gallery_rows[walk[order]]
        distances = np.empty(len(order))
        distances[order] = self.refiners[level].measure(left, right)
        return distances

    def tighten(self, pairs: BoundedPairs) -> None:
        """Narrow all these bounds, if there is a refiner that is faster than the exact one."""
        if len(self.refiners) > 1:
            self._narrow(pairs, np.flatnonzero((pairs.low < np.inf) & (pairs.measured == 0)), 0)

    def refine(self, pairs: BoundedPairs, undecided: Bools, level: int) -> None:
        """Narrow the bounds of the `undecided` pairs with the refiner at `level`."""
        chosen = np.flatnonzero(undecided & (pairs.measured <= level))
        if self.budget is not None and level == 0:
            self.budget -= len(chosen)
            if self.budget < 0:
                raise TooCoarseError
        self._narrow(pairs, chosen, level)

    def _narrow(self, pairs: BoundedPairs, chosen: Ints, level: int) -> None:
        if len(chosen):
            distances = self.measure(pairs.probe[chosen], pairs.walk[chosen], level)
            slack = self.refiners[level].absolute + self.refiners[level].relative * distances
            pairs.low[chosen], pairs.high[chosen] = distances - slack, distances + slack
            pairs.measured[chosen] = level + 1

    def least(self, probe: Ints, values: Floats | Ints) -> Floats:
        """Return each probe's least value, or infinity where it has none."""
        least = np.full(self.size, np.inf)
        np.minimum.at(least, probe, values.astype(np.float64, copy=False))
        return least

    def count(self, probe: Ints) -> Ints:
        """Return how often each probe is listed."""
        return np.bincount(probe, minlength=self.size)
