"""95% intervals, with subjects as the sampling unit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, stdtrit

from ...arrays import Floats, Ints
from ..scale import RATE, Scale

TAIL = 0.025
FEWEST_SUBJECTS = 5
_MARGIN_TAIL = 0.021


@dataclass(frozen=True)
class Estimate:
    """A score and its 95% interval.

    Args:
        value: The score.
        low: The lower end of the interval, or None if the data is too small for one.
        high: The upper end of the interval, or None.

    Example:
        >>> Estimate(0.9, low=0.85, high=0.93).value
        0.9
    """

    value: float
    low: float | None = None
    high: float | None = None


def t_quantile(degrees: float) -> float:
    """Return how many standard errors a 95% interval reaches on each side."""
    return float(stdtrit(degrees, 1 - TAIL))


def margin(degrees: float) -> float:
    """Return a little more than `t_quantile`. Scores are seldom normal, which costs coverage."""
    return float(stdtrit(degrees, 1 - _MARGIN_TAIL))


def unseen_share(subjects: float) -> float:
    """Return the largest share of people that a sample of this size can miss altogether."""
    return float(1 - TAIL ** (1 / subjects))


def nearness_to_one(rates: Floats) -> Floats:
    """Return 0 for a rate of 50% or less, rising to 1 at 100%. The simulation chose the curve."""
    return np.clip(2 * rates - 1, 0, 1) ** 2


def allow_for_unseen(low: Floats, subjects: float) -> Floats:
    """Lower the lower bounds of rates, to allow for hard subjects that the sample missed.

    Near 100%, most errors come from a few people. A sample with none of them has both a high score
    and a small spread, so its spread alone gives too narrow an interval. The order of the bounds
    is kept.
    """
    unseen = unseen_share(subjects)
    return np.minimum(low - unseen * nearness_to_one(low), 1 - unseen)


def rate(sums: Floats, weights: Floats, counts: Ints) -> Estimate:
    """Return a weighted rate with its interval.

    Each array has an entry for each subject: the weighted sum of its trials' credit, the sum of
    their weights, and their number.
    """
    present = weights > 0
    sums, weights = sums[present] / weights.sum(), weights[present] / weights.sum()
    value = float(np.clip(sums.sum() / weights.sum(), 0, 1))
    if len(sums) < FEWEST_SUBJECTS:
        return Estimate(value)
    low, high = rate_bounds(sums / weights, weights, int(counts.sum()))
    return Estimate(value, float(low), float(high))


def rate_bounds(rates: Floats, weights: Floats, trials: int) -> tuple[Floats, Floats]:
    """Return the interval's ends, from `[..., subjects]` rates and weights that add up to 1.

    The upper end comes from the lower bound of the error rate. Every step rises with each
    subject's rate, so one more miss never raises either end.
    """
    rates = np.stack([rates, 1 - rates]).clip(0, 1)
    subjects = 1 / float(weights @ weights)  # Uneven weights count as fewer subjects.
    mean, share_with_hits = rates @ weights, (rates > 1e-9) @ weights
    low = allow_for_unseen(_lowest_mean(rates, weights), subjects)
    # No bound is lower than with one trial for each subject. None is higher than with independent
    # trials, or than with full credit for each subject that has any.
    low = np.maximum(low, _clopper_pearson(mean, subjects))
    low = np.minimum(low, _clopper_pearson(mean, trials))
    low = np.minimum(low, _clopper_pearson(share_with_hits, subjects))
    return low[0], 1 - low[1]


def _clopper_pearson(rates: Floats, trials: float) -> Floats:
    """Return the exact lower bound of rates that were measured on independent trials."""
    hits = trials * rates.clip(0, 1)
    return np.where(hits > 0, betaincinv(hits, trials - hits + 1, TAIL), 0.0)


def _lowest_mean(rates: Floats, weights: Floats) -> Floats:
    """Return Student's lower bound of a weighted mean, in a form that no miss can raise.

    Student's bound is the lowest mean that can be reached by changing the subjects' weights within
    a fixed distance. It can give a subject a negative weight, and then a miss by that subject
    raises it. Here no weight goes below zero. Dinkelbach's method finds the lowest mean.
    """
    count = len(weights)
    t_squared = margin(count - 1) ** 2
    budget = t_squared * count / (count - 1 + t_squared)
    low: Floats = rates @ weights
    for _ in range(50):
        residuals = weights * (rates - low[..., None])
        changed = weights * (1 - _weight_cuts(residuals, budget))
        previous, low = low, np.minimum(low, (changed * rates).sum(-1) / changed.sum(-1))
        if (previous - low).max() < 1e-9:
            break
    return low


def _weight_cuts(residuals: Floats, budget: float) -> Floats:
    """Return cuts in proportion to the residuals, but at most 1, whose squares sum to `budget`."""
    squares, cuts = residuals**2, np.zeros_like(residuals)
    while True:
        full = cuts >= 1
        rest = np.where(full, 0, squares).sum(-1, keepdims=True)
        step = np.sqrt((budget - full.sum(-1, keepdims=True)).clip(0) / np.maximum(rest, 1e-30))
        cuts = np.where(full, 1, step * residuals)
        if cuts.max() <= 1:
            return cuts


def over_seeds(estimates: Sequence[Estimate], scale: Scale = RATE) -> Estimate:
    """Return a score's mean over seeds, with an interval that includes the spread between them."""
    if len(estimates) == 1:
        return estimates[0]
    values = np.array([estimate.value for estimate in estimates])
    mean = float(values.mean())
    bounds = [(e.low, e.high) for e in estimates if e.low is not None and e.high is not None]
    if len(bounds) < len(estimates):
        return Estimate(mean)
    low, high = np.mean(bounds, axis=0)
    reach = t_quantile(len(values) - 1) * values.std(ddof=1) / np.sqrt(len(values))
    below, above = np.hypot([mean - low, high - mean], reach)
    return Estimate(mean, scale.clip(mean - below), scale.clip(mean + above))
