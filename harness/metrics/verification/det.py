"""Misses against false accepts as a threshold moves, with intervals over subjects."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from ...arrays import Floats, Ints
from ..statistics.bootstrap import Bootstrap, draw_counts
from ..statistics.intervals import Estimate
from .weighted_distances import WeightedDistances

_FEWEST_ERRORS = 10  # A false accept rate is measurable where it allows this many.
_FEWEST_SUBJECTS = 8  # On each side, for an interval.
_REPLICATES = 400
_THRESHOLDS = 200
_POINTS_A_DECADE = 10

Curve = tuple[Floats, Floats]  # Rising false accept rates, and the miss rates that go with them.


class DetCurve:
    """The miss rate against the false accept rate, for every threshold on distance.

    A threshold accepts the distances up to it. Ties are accepted in random order, so straight lines
    join the curve's points. `left` and `right` of the distances are subjects.
    """

    def __init__(self, genuine: WeightedDistances, impostor: WeightedDistances, seed: int) -> None:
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
        if min(self._subjects) < _FEWEST_SUBJECTS:
            return Estimate(value)
        draws = np.array([read(curve) for curve in self._replicates])
        return Bootstrap(value, draws, self._subjects[0]).estimate()

    @cached_property
    def _subjects(self) -> list[int]:
        return [len(np.unique(side.left)) for side in (self._genuine, self._impostor)]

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
        pairs, pair = np.unique(left * (count + 1) + right, return_inverse=True)
        left, right = np.divmod(pairs, count + 1)
        places = np.searchsorted(thresholds, impostor.distance), pair
        false = csr_array((impostor.weight, places), shape=(bins, len(pairs)))
        counts = draw_counts(count, _REPLICATES, self._seed)
        counts = np.vstack([counts, np.ones_like(counts[:1])])
        curves: list[Curve] = []
        for start in range(0, _REPLICATES, 20):
            draws = np.ascontiguousarray(counts[:, start : start + 20])
            accepted = (false @ (draws[left] * draws[right])).T, (true @ draws[:count]).T
            defined = accepted[0].any(axis=1) & accepted[1].any(axis=1)
            curves += zip(*_rates(*(side[defined] for side in accepted)), strict=True)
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
    """Return curves, from the `[..., thresholds]` weight that each threshold newly accepts."""
    shares = np.zeros((2, *false.shape[:-1], false.shape[-1] + 1))
    for share, weights in zip(shares, (false, true), strict=True):
        np.cumsum(weights, axis=-1, out=share[..., 1:])
    shares /= shares[..., -1:].copy()
    return shares[0], 1 - shares[1]


def _misses_at(rate: float, curve: Curve) -> float:
    false, misses = curve
    # The last threshold that keeps to the rate, even if rounding puts it just over.
    last = int(np.searchsorted(false, rate * (1 + 1e-12), "right")) - 1
    return float(np.interp(rate, false[last : last + 2], misses[last : last + 2]))


def _equal_error(curve: Curve) -> float:
    false, misses = curve
    return float(np.interp(0, false - misses, false))
