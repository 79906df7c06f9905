"""95% intervals, with subjects as the sampling unit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, stdtrit

from ..arrays import Floats, Ints

TAIL = 0.025
FEWEST_SUBJECTS = 5


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval, which is None where the data is too small."""

    value: float
    low: float | None = None
    high: float | None = None


def t_quantile(degrees: float) -> float:
    """Return how many standard errors a 95% interval reaches on each side."""
    return float(stdtrit(degrees, 1 - TAIL))


def rate(sums: Floats, weights: Floats, counts: Ints) -> Estimate:
    """Return a weighted rate with Korn and Graubard's interval.

    Each array has an entry for each subject: the weighted sum of its trials' credit, the sum of
    their weights, and their number.
    """
    present = weights > 0
    sums, weights = sums[present] / weights.sum(), weights[present] / weights.sum()
    value = float(np.clip(sums.sum() / weights.sum(), 0, 1))
    subjects, trials = len(sums), int(counts.sum())
    if subjects < FEWEST_SUBJECTS:
        return Estimate(value)

    variance = subjects / (subjects - 1) * float(np.sum((sums - value * weights) ** 2))
    if variance > 1e-24:
        shrink = (t_quantile(trials - 1) / t_quantile(subjects - 1)) ** 2
        size = min(value * (1 - value) / variance * shrink, trials)
    else:
        # With no spread, nothing shows that a subject's trials are independent, so each subject
        # counts once. Counting trials would call 100% on 50 people good to 0.03 points.
        size = subjects
    hits, misses = size * value, size * (1 - value)
    low = float(betaincinv(hits, misses + 1, TAIL)) if value > 0 else 0.0
    high = float(betaincinv(hits + 1, misses, 1 - TAIL)) if value < 1 else 1.0
    return Estimate(value, low, high)


def over_seeds(estimates: Sequence[Estimate], ceiling: float = 1.0) -> Estimate:
    """Return the mean of a figure over seeds, its interval widened by the spread between them."""
    if len(estimates) == 1:
        return estimates[0]
    values = np.array([estimate.value for estimate in estimates])
    mean = float(values.mean())
    bounds = [(e.low, e.high) for e in estimates if e.low is not None and e.high is not None]
    if len(bounds) < len(estimates):
        return Estimate(mean)
    low, high = np.mean(bounds, axis=0)
    reach = t_quantile(len(values) - 1) * values.std(ddof=1) / np.sqrt(len(values))
    floor = 0.0 if np.min(bounds) >= 0 else -np.inf  # A gap between two rates may be negative.
    return Estimate(
        mean,
        max(floor, mean - float(np.hypot(mean - low, reach))),
        min(ceiling, mean + float(np.hypot(high - mean, reach))),
    )
