"""Misses against false accepts as a threshold moves, with intervals over subjects."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from ..arrays import Floats, Ints
from . import intervals
from .intervals import Estimate
from .scores import Scores

_FEWEST_ERRORS = 10  # A false accept rate is measurable where it allows this many.
_FEWEST_SUBJECTS = 8  # On each side, for an interval.
_REPLICATES = 400
_THRESHOLDS = 200
_POINTS_A_DECADE = 10

Curve = tuple[Floats, Floats]  # Rising false accept rates, and the miss rates that go with them.


class Tradeoff:
    """A threshold accepts the distances up to it. Ties are accepted in random order, so straight
    lines join the curve's points. The sides of the scores are subjects."""

    def __init__(self, genuine: Scores, impostor: Scores, seed: int) -> None:
        self._genuine = genuine[np.argsort(genuine.distance)]
        self._impostor = impostor[np.argsort(impostor.distance)]
        self._seed = seed
        self._impostors = round(float(impostor.weight.sum())) if len(genuine) else 0

    def equal_error(self) -> Estimate | None:
        """Return the rate at which misses and false accepts are as common as each other."""
        return self._estimate(_equal_error) if self._impostors >= _FEWEST_ERRORS else None

    def misses_at(self, rate: float) -> Estimate | None:
        """Return the miss rate at a false accept rate."""
        if rate * self._impostors < _FEWEST_ERRORS:
            return None
        return self._estimate(partial(_misses_at, rate))

    def points(self) -> Floats:
        """Return [points, 2] of the curve, evenly spaced in the measurable log false accepts."""
        steps = int(_POINTS_A_DECADE * np.log10(max(self._impostors, 1) / _FEWEST_ERRORS))
        steps = min(steps, _POINTS_A_DECADE * 6)
        rates = 10 ** (np.arange(-steps, 0) / _POINTS_A_DECADE)
        return np.column_stack([rates, [_misses_at(rate, self._curve) for rate in rates]])

    def _estimate(self, read: Callable[[Curve], float]) -> Estimate:
        value = read(self._curve)
        sides = (self._genuine.left, self._impostor.left)
        if min(len(np.unique(side)) for side in sides) < _FEWEST_SUBJECTS:
            return Estimate(value, None, None)
        low, high = np.quantile([read(curve) for curve in self._replicates], [0.025, 0.975])
        floor = self._fixed_threshold(value, widen=read is not _equal_error)
        return Estimate(value, float(min(low, *floor)), float(max(high, *floor)))

    def _fixed_threshold(self, misses: float, widen: bool) -> list[float]:
        """Return rates that the interval must span, since a bootstrap of few errors is too narrow.

        They are Korn and Graubard's interval, as if the threshold had been known. That would
        double the width of an equal error rate, so there it serves only when errors are few.
        """
        genuine = self._genuine
        above = np.cumsum(genuine.weight[::-1])[::-1] - genuine.weight
        missed = np.clip(misses * genuine.weight.sum() - above, 0, genuine.weight)
        subject = np.unique(genuine.left, return_inverse=True)[1]
        sums, weights = (np.bincount(subject, w).astype(float) for w in (missed, genuine.weight))
        if not widen and np.count_nonzero(sums > 1e-9) >= _FEWEST_SUBJECTS:
            return [misses]
        known = intervals.rate(
            np.minimum(sums, weights), weights, np.rint(weights).astype(np.int64)
        )
        return [end for end in (misses, known.low, known.high) if end is not None]

    @cached_property
    def _curve(self) -> Curve:
        thresholds = np.union1d(self._genuine.distance, self._impostor.distance)
        false, true = (
            np.bincount(np.searchsorted(thresholds, side.distance), side.weight, len(thresholds))
            for side in (self._impostor, self._genuine)
        )
        return _rates(false.astype(float), true.astype(float))

    @cached_property
    def _replicates(self) -> list[Curve]:
        """Draw subjects with replacement, so that the threshold moves as well as the misses."""
        from scipy.sparse import csr_array

        genuine, impostor, thresholds = self._genuine, self._impostor, self._coarse_thresholds()
        subjects = np.unique(np.concatenate([genuine.left, impostor.left, impostor.right]))
        count, bins = len(subjects), len(thresholds)
        places = np.searchsorted(thresholds, genuine.distance), subjects.searchsorted(genuine.left)
        true = csr_array((genuine.weight, places), shape=(bins, count))
        # An impostor pair is drawn as often as both its subjects are; a search has only one.
        left, right = subjects.searchsorted(impostor.left), subjects.searchsorted(impostor.right)
        right[left == right] = count
        places = np.searchsorted(thresholds, impostor.distance), np.arange(len(impostor))
        false = csr_array((impostor.weight, places), shape=(bins, len(impostor)))
        rng, curves = np.random.default_rng(self._seed), []
        for _ in range(_REPLICATES // 20):
            draws = np.ones((count + 1, 20), np.float32)
            draws[:count] = rng.multinomial(count, np.full(count, 1 / count), 20).T
            both = (false @ (draws[left] * draws[right])).T, (true @ draws[:count]).T
            curves += [_rates(f, t) for f, t in zip(*both, strict=True) if f.any() and t.any()]
        return curves

    def _coarse_thresholds(self) -> Floats:
        """Return thresholds that follow both sides closely, most of all in their facing tails."""
        marks = []
        for side in (self._impostor, self._genuine[np.arange(len(self._genuine))[::-1]]):
            passed = np.cumsum(side.weight)
            spaced = [
                space(passed[0], passed[-1], _THRESHOLDS) for space in (np.geomspace, np.linspace)
            ]
            index: Ints = np.searchsorted(passed, np.concatenate(spaced)).clip(max=len(side) - 1)
            marks += [side.distance[index], side.distance[[0, -1]]]
        # A step just before each keeps a tie apart from the distances below it.
        thresholds = np.concatenate(marks)
        return np.union1d(thresholds, np.nextafter(thresholds, -np.inf))


def _rates(false: Floats, true: Floats) -> Curve:
    """Return the curve, from the weight that each threshold in turn newly accepts."""
    false, true = np.append(0, np.cumsum(false)), np.append(0, np.cumsum(true))
    return false / false[-1], 1 - true / true[-1]


def _misses_at(rate: float, curve: Curve) -> float:
    false, misses = curve
    # The last threshold that keeps to the rate, even if rounding puts it just over.
    last = int(np.searchsorted(false, rate * (1 + 1e-12), "right")) - 1
    return float(np.interp(rate, false[last : last + 2], misses[last : last + 2]))


def _equal_error(curve: Curve) -> float:
    false, misses = curve
    return float(np.interp(0, false - misses, false))
