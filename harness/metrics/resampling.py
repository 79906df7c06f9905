"""A seeded bootstrap, for figures that are no mean of trials."""

import numpy as np

from ..arrays import Floats
from .intervals import FEWEST_SUBJECTS, TAIL, Estimate, rate, t_quantile

DRAWS = 1000
RATE = (0.0, 1.0)
COUNT = (0.0, np.inf)


def draw_counts(units: int) -> Floats:
    """Return `[units, DRAWS]`: how many times each resampling draws each unit."""
    random = np.random.default_rng(0)
    counts = np.empty((units, DRAWS), np.float32)
    for draw in range(DRAWS):
        counts[:, draw] = np.bincount(random.integers(units, size=units), minlength=units)
    return counts


def estimate(
    value: float, draws: Floats, units: int, bounds: tuple[float, float] = RATE, widen: float = 1
) -> Estimate:
    """Give a figure the 95% interval of its draws, less those in which it is undefined."""
    draws = draws[np.isfinite(draws)]
    if units < FEWEST_SUBJECTS or not len(draws):
        return Estimate(value)
    low, middle, high = np.quantile(draws, [TAIL, 0.5, 1 - TAIL])
    if high - low < 1e-9:
        # No spread is no certainty. A rate gets the interval of one trial a unit.
        ones = np.ones(units, np.int64)
        flat = rate(value * ones, 1.0 * ones, ones) if bounds == RATE else Estimate(value)
        return Estimate(value, flat.low, flat.high)
    # About the median, since repeats bias AP upwards; and a bootstrap of few units is too narrow.
    widen *= t_quantile(units - 1) / t_quantile(np.inf) * np.sqrt(units / (units - 1))
    ends = np.clip(value + widen * (np.array([low, high]) - middle), *bounds)
    return Estimate(value, float(ends[0]), float(ends[1]))
