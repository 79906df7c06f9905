"""Whether one model is better than another on the same subjects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtr

from ...arrays import Bools, Floats
from ..scale import RATE, Scale
from .intervals import (
    FEWEST_SUBJECTS,
    TAIL,
    Estimate,
    margin,
    nearness_to_one,
    t_quantile,
    unseen_share,
)

_LEAST_ERROR = 1e-9  # It keeps rounding from telling equal models apart.


@dataclass(frozen=True)
class Paired:
    """One model's side of a paired test on one metric.

    `values` has the metric for each seed. `residuals` has an entry for each subject, or for each
    bootstrap draw. The squares of two models' differences in them add up to the variance of the
    difference between the models.
    """

    values: Floats
    residuals: Floats
    units: int
    degrees: float
    span: float = 1.0
    subject_rates: Floats | None = None

    @classmethod
    def from_sums(cls, seeds: Floats) -> Self:
        """Read the `[seeds, 2, subjects]` sums of a mean of trials, as a `Scorecard` has them."""
        sums, weights = seeds.mean(axis=0)
        present = weights > 0
        units = int(present.sum())
        residuals = (sums - sums.sum() * weights) * np.sqrt(units / max(units - 1, 1))
        rates = np.divide(sums, weights, out=np.full_like(sums, np.nan), where=present)
        return cls(seeds[:, 0].sum(axis=1), residuals, units, units - 1, subject_rates=rates)

    @classmethod
    def from_draws(cls, values: Floats, seeds: Floats) -> Self:
        """Read each seed's value of a resampled metric, and each seed's `Bootstrap.stored`."""
        stored = seeds.astype(float).mean(axis=0)
        units, span, residuals = int(stored[0]), float(stored[1]), stored[2:]
        # The variance is uncertain both from the few units and from the few draws.
        degrees = 1 / (1 / max(units - 1, 1) + 1 / (len(residuals) - 1))
        return cls(values, residuals, units, degrees, span)

    def fits(self, other: "Paired | None") -> bool:
        """Tell whether another side was taken over as many subjects, or draws, as this one."""
        return other is not None and self.residuals.shape == other.residuals.shape


@dataclass(frozen=True)
class Difference:
    """The first model's score minus the second's.

    Args:
        estimate: The difference, with its 95% interval.
        p: The p-value of the paired test, or None if the data is too small for one.

    Example:
        >>> Difference(Estimate(0.04, 0.01, 0.07), p=0.01).significant
        True
    """

    estimate: Estimate
    p: float | None

    @property
    def significant(self) -> bool:
        """Whether `p` is under 0.05."""
        return self.p is not None and self.p < 2 * TAIL


def difference(first: Paired, second: Paired, scale: Scale = RATE) -> Difference:
    """Compare two models on the same subjects. The interval excludes zero if `p` is under 0.05."""
    gaps, errors, degrees = _contrasts(first, [second])
    gap = float(gaps[0])
    if np.isnan(errors[0]):
        return Difference(Estimate(gap), None)
    reach, wider = (find(degrees[0]) * errors[0] for find in (t_quantile, margin))
    p = float(_p_values(gaps, errors, degrees)[0])
    # People that the sample missed may make a difference larger. That is no evidence about its
    # sign, so the end that decides a verdict stays where the test puts it.
    below, above = np.hypot(wider, _unseen_differences(first, second, scale))
    if p < 2 * TAIL:
        below, above = (reach, above) if gap > 0 else (below, reach)
    most = np.inf
    if scale.minimum is not None and scale.maximum is not None:
        most = scale.maximum - scale.minimum
    low, high = np.clip([gap - below, gap + above], -most, most).tolist()
    return Difference(Estimate(gap, low, high), p)


def _unseen_differences(first: Paired, second: Paired, scale: Scale) -> Floats:
    """Return how far people that the sample missed may move the difference down, and up.

    The spread misleads where few subjects differ at all, or where a rate is near 0 or 100%.
    """
    if first.subject_rates is None or second.subject_rates is None:
        alike = float(np.allclose(first.residuals, second.residuals, rtol=0, atol=1e-7))
    else:
        gaps = first.subject_rates - second.subject_rates
        gaps = gaps[~np.isnan(gaps)]
        alike = float(np.mean(np.abs(gaps - np.quantile(gaps, 0.5, method="lower")) < 1e-9))
    doubt = np.full(2, alike**2)
    if scale.is_fraction:
        rates = np.array([first.values.mean(), second.values.mean()])
        doubt = np.max([doubt, nearness_to_one(rates), nearness_to_one(1 - rates[::-1])], axis=0)
    return doubt * first.span * unseen_share(first.units)


def behind(leader: Paired, others: Sequence[Paired], scale: Scale = RATE) -> Bools:
    """Tell which models are significantly worse than the leader, corrected by Holm's method."""
    gaps, errors, degrees = _contrasts(leader, others)
    p = _p_values(gaps, errors, degrees)
    order = np.argsort(p)
    passed = p[order] * np.arange(len(p), 0, -1) < 2 * TAIL
    significant = np.empty(len(p), bool)
    significant[order] = np.logical_and.accumulate(passed)
    return significant & (gaps > 0 if scale.higher_is_better else gaps < 0)


def _contrasts(first: Paired, others: Sequence[Paired]) -> tuple[Floats, Floats, Floats]:
    """Return the first model minus each other one, with standard errors and degrees of freedom."""
    models = [first, *others]
    values = np.array([model.values.mean() for model in models])
    gaps = values[0] - values[1:]
    widest = max(models, key=lambda model: model.units)
    if widest.units < FEWEST_SUBJECTS:
        return gaps, np.full_like(gaps, np.nan), np.full_like(gaps, np.nan)

    residuals = np.stack([model.residuals for model in others]) - first.residuals
    # Subjects that all gain the same are no proof: the next one may gain nothing.
    paired = np.maximum((residuals**2).sum(axis=1), (gaps / widest.units) ** 2)

    # With several seeds, the mean over them is uncertain too.
    seeds = np.array([len(model.values) for model in models])
    spread = np.array([m.values.var(ddof=len(m.values) > 1) for m in models]) / seeds
    variance = paired + spread[0] + spread[1:]
    uncertainty = spread**2 / np.maximum(seeds - 1, 1)
    uncertainty = paired**2 / widest.degrees + uncertainty[0] + uncertainty[1:]
    degrees = np.full_like(gaps, widest.degrees)
    np.divide(variance**2, uncertainty, out=degrees, where=uncertainty > 0)  # Satterthwaite's
    return gaps, np.sqrt(variance), degrees


def _p_values(gaps: Floats, errors: Floats, degrees: Floats) -> Floats:
    p: Floats = 2 * stdtr(degrees, -np.abs(gaps) / np.maximum(errors, _LEAST_ERROR))
    return p
