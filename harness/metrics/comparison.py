"""Whether one model is better than another on the same subjects."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from ..arrays import Floats, Ints
from .intervals import FEWEST_SUBJECTS, TAIL, Estimate, t_quantile

_LEAST_ERROR = 1e-9  # It keeps rounding from telling equal models apart.


@dataclass(frozen=True)
class Difference:
    """The first model's rate less the second's. `p` is None where the data is too small."""

    estimate: Estimate
    p: float | None

    @property
    def significant(self) -> bool:
        return self.p is not None and self.p < 2 * TAIL


def difference(first: Floats, second: Floats) -> Difference:
    """Compare two models' `[seeds, 2, subjects]` sums, as a `Scorecard` has them, pair by pair."""
    gaps, errors, degrees = _contrasts([first, second])
    gap = float(gaps[0, 1])
    if np.isnan(errors[0, 1]):
        return Difference(Estimate(gap), None)
    reach = t_quantile(degrees[0, 1]) * float(errors[0, 1])
    p = float(_p_values(gaps, errors, degrees)[0, 1])
    return Difference(Estimate(gap, max(gap - reach, -1.0), min(gap + reach, 1.0)), p)


def ranks(models: list[Floats]) -> Ints:
    """Return one plus the number of models that are significantly better than each.

    Each model's tests against all the others are corrected by Holm's method.
    """
    gaps, errors, degrees = _contrasts(models)
    p = _deciding_p_values(gaps, errors, degrees)
    order = np.argsort(p, axis=1)[:, :-1]  # Its test against itself has p = 1.
    tests = order.shape[1]
    passed = np.take_along_axis(p, order, 1) * (tests - np.arange(tests)) < 2 * TAIL
    worse = np.take_along_axis(gaps, order, 1) < 0
    counts: Ints = (np.logical_and.accumulate(passed, axis=1) & worse).sum(axis=1)
    return 1 + counts


def _deciding_p_values(gaps: Floats, errors: Floats, degrees: Floats) -> Floats:
    """Return p-values, but 1 or 0 where a test fails or passes at every step of Holm's method.

    That spares the t distribution, which is most of the time for a thousand models.
    """
    t = np.abs(gaps) / np.maximum(errors, _LEAST_ERROR)
    # Few seeds give few degrees of freedom, so each pair is held to the bar of its whole degrees.
    whole = np.nan_to_num(degrees, nan=1).clip(1, 1000).astype(int)
    passes = t > -stdtrit(np.arange(1, 1001), TAIL / len(gaps))[whole - 1]
    unsure = np.triu((t > -ndtri(TAIL)) & ~passes)
    p = np.where(passes, 0.0, 1.0)
    p[unsure] = p.T[unsure] = _p_values(gaps[unsure], errors[unsure], degrees[unsure])
    return p


def _contrasts(models: list[Floats]) -> tuple[Floats, Floats, Floats]:
    """Return `[models, models]` differences, their standard errors and degrees of freedom."""
    sums, weights = np.stack([model.mean(axis=0) for model in models], axis=1)
    values = sums.sum(axis=1)
    gaps = values[:, None] - values
    subjects = int((weights > 0).any(axis=0).sum())
    if subjects < FEWEST_SUBJECTS:
        return gaps, np.full_like(gaps, np.nan), np.full_like(gaps, np.nan)

    residuals = sums - values[:, None] * weights
    gram = residuals @ residuals.T
    own = np.diag(gram)
    paired = np.maximum(own[:, None] + own - 2 * gram, 0) * subjects / (subjects - 1)

    # With several seeds, the mean over them is uncertain too.
    seeds = np.array([len(model) for model in models])
    spread = np.array([m[:, 0].sum(axis=1).var(ddof=len(m) > 1) for m in models]) / seeds
    variance = paired + spread[:, None] + spread
    looseness = spread**2 / np.maximum(seeds - 1, 1)
    looseness = paired**2 / (subjects - 1) + looseness[:, None] + looseness
    degrees = np.full_like(gaps, subjects - 1)
    np.divide(variance**2, looseness, out=degrees, where=looseness > 0)  # Satterthwaite's
    return gaps, np.sqrt(variance), degrees


def _p_values(gaps: Floats, errors: Floats, degrees: Floats) -> Floats:
    p: Floats = 2 * stdtr(degrees, -np.abs(gaps) / np.maximum(errors, _LEAST_ERROR))
    return p
