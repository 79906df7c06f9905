"""The seeded bootstrap, for every metric that is not a mean of trials."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ...arrays import Floats
from ..scale import RATE, Scale
from .intervals import FEWEST_SUBJECTS, Estimate, allow_for_unseen, margin, unseen_share

DRAWS = 1000
STORED_DRAWS = 200
_PICKS_AT_ONCE = 2**16


def draw_counts(units: int, draws: int = DRAWS, seed: int = 0) -> Floats:
    """Return `[units, draws]`: how many times each resampling draws each unit."""
    # Stored draws are paired with later ones. NumPy keeps only the raw bits the same in every
    # version, so they are scaled to a unit's number here.
    bits = np.random.PCG64(seed)
    counts = np.empty((units, draws), np.float32)
    step = max(_PICKS_AT_ONCE // units, 1)
    for start in range(0, draws, step):
        size = min(step, draws - start)
        picks = (bits.random_raw((size, units)) >> 33).view(np.int64) * units >> 31
        picks += units * np.arange(size)[:, None]
        block = np.bincount(picks.ravel(), minlength=picks.size).reshape(size, units)
        counts[:, start : start + size] = block.T
    return counts


@dataclass(frozen=True)
class Bootstrap:
    """A metric's value, and its value in each resampling of `units` subjects, images or clips.

    A draw is NaN where the metric is undefined. `span` is how far the metric would fall from a
    perfect score if every unit failed. `widen` multiplies the spread, for units that are not
    independent. `bias` is how much too high a rate comes out on a sample this small, as a share
    of its distance from 1. `extremes` are the lowest and highest values of any one unit, for a
    mean that is not a fraction.
    """

    value: float
    draws: Floats
    units: int
    span: float = 1.0
    widen: float = 1.0
    bias: float = 0.0
    extremes: tuple[float, float] | None = None

    def estimate(self, scale: Scale = RATE) -> Estimate:
        """Return the value with its 95% interval."""
        draws = self.draws[np.isfinite(self.draws)]
        if self.units < FEWEST_SUBJECTS or not len(draws):
            return Estimate(self.value)
        # Plain percentiles are too narrow for few units. Taking them further out fixes that, and
        # unlike stretching the interval, it keeps the rule that a miss never raises a bound.
        tail = ndtr(-margin(self.units - 1) * self._stretch)
        low, high = np.quantile(draws, [tail, 1 - tail])
        low, high = low - self.bias * (1 - low), high - self.bias * (1 - high)
        unseen = unseen_share(self.units)
        if scale.is_fraction:
            low = 1 - self.span * (1 - allow_for_unseen(1 - (1 - low) / self.span, self.units))
            # Only MOTA can be negative.
            high = 1 - allow_for_unseen(1 - high, self.units) if high >= 0 else high + unseen
            reach = unseen * self.span / self.units  # Equal draws must not give zero width.
        else:
            if self.extremes:  # Units that the sample missed may be as extreme as any that it has.
                least, most = self.extremes
                low, high = low - unseen * (low - least), high + unseen * (most - high)
            reach = unseen * max(self.span, abs(self.value))
        low, high = min(low, self.value - reach), max(high, self.value + reach)
        return Estimate(self.value, scale.clip(low), scale.clip(high))

    def stored(self) -> Floats:
        """Return what a paired test needs: `units`, `span`, and the first draws as residuals.

        The squares of the residuals add up to the metric's variance.
        """
        draws = self.draws[:STORED_DRAWS]
        defined = np.isfinite(draws)
        residuals = np.zeros(len(draws))
        if self.units >= FEWEST_SUBJECTS and defined.sum() > 1:
            residuals[defined] = draws[defined] - draws[defined].mean()
            residuals *= self._stretch / np.sqrt(defined.sum() - 1)
        return np.append([self.units, self.span], residuals).astype(np.float32)

    @property
    def _stretch(self) -> float:
        return self.widen * float(np.sqrt(self.units / (self.units - 1)))
