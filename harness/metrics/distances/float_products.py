"""Estimates of many distances at once, with the bounds that docs/evaluation/scoring.md proves."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from ...arrays import Floats, Ints
from .device import CPU, Array, Device
from .distance import Distance, spans

Form = TypeVar("Form")
Result = TypeVar("Result")

TILE_WALKS = 512  # With a few hundred probes, a tile stays in a core's own cache.
_HELD_BYTES = 600 * 2**20
_SAMPLE_WALKS = 33
_WORTH_WARMING = 2**25  # Multiplications in a tile.
_thread = threading.local()


@dataclass(frozen=True)
class DistanceEstimates:
    """Distances from some probes to a whole gallery, each within a proven bound.

    With d the true distance divided by `unit`,
    |values[i, j] - d| <= probe_slack[i] + gallery_slack[j] + relative * d.
    Only `values` is on the device.
    """

    values: Array
    probe_slack: Floats
    gallery_slack: Floats | None = None
    relative: float = 0.0
    unit: float = 1.0
    device: Device = CPU


class Product(ABC, Generic[Form]):
    """One gallery, prepared for matrix products at one precision."""

    def __init__(self, distance: Distance, gallery: Ints, dtype: type[np.floating[Any]]) -> None:
        self.distance, self.gallery, self.dtype = distance, gallery, dtype
        self.roundoff = float(np.finfo(dtype).eps) / 2
        # Rounding errors grow with the vectors' lengths, so the gallery moves to the origin.
        # Medians ignore outliers, and a power of two scales without rounding.
        sample = distance.points(gallery[:: -(-len(gallery) // _SAMPLE_WALKS)])[0]
        sample = sample.astype(np.promote_types(sample.dtype, dtype))
        self._centre = np.sort(sample, axis=0)[len(sample) // 2]
        exponent = np.frexp(np.median(np.abs(sample - self._centre).max(axis=(1, 2))))[1]
        limit = 100 if sample.dtype == np.float32 else 400
        self._scale = 2.0 ** -int(np.clip(exponent, -limit, limit))
        self.unit = 1 / (self._scale * distance.parts)
        # What underflow can lose in a part: in the definition, in centring and in the product.
        lost = 1e-153 + float(np.finfo(sample.dtype).tiny)
        lost = lost * self._scale + 1e6 * float(np.finfo(dtype).tiny) ** 0.5
        self.underflow = lost * distance.channels**0.5
        self._spans = spans(len(gallery), self.tile_walks)
        self._locks = [threading.Lock() for _ in self._spans]
        self._held: dict[int, Form] = {}

    @property
    def tile_walks(self) -> int:
        return TILE_WALKS

    @abstractmethod
    def estimate(self, probes: Ints) -> DistanceEstimates | None:
        """Estimate the distances from these rows, or return None if the precision overflows."""

    def apply(self, work: Callable[[DistanceEstimates], Result], probes: Ints) -> Result | None:
        """Return what `work` makes of these rows' estimates, or None if the precision overflows."""
        estimates = self.estimate(probes)
        return None if estimates is None else work(estimates)

    @abstractmethod
    def prepare_gallery(self, rows: Ints) -> Form:
        """Return these gallery rows as the product reads them."""

    def centred(self, rows: Ints) -> Iterator[tuple[slice, Any, Any]]:
        """Yield `Distance.points`, centred and scaled, in batches that stay in the cache."""
        for span in spans(len(rows), self.distance.batch):
            points, extra = self.distance.points(rows[span])
            points = points.astype(self._centre.dtype, order="C", copy=False)
            points -= self._centre
            points *= self._scale
            yield span, points.astype(self.dtype, copy=False), extra * self._scale**2

    def tiles(self, value_bytes: int) -> Iterator[tuple[slice, Form]]:
        """Yield the prepared gallery in pieces. Those that memory can't hold are made again."""
        held = _HELD_BYTES // (self.tile_walks * self.distance.size * value_bytes)
        # Threads start at different pieces, so that they share the preparation.
        first = len(self._held) + sum(lock.locked() for lock in self._locks)
        for index in np.roll(np.arange(len(self._spans)), -first).tolist():
            span = self._spans[index]
            if index >= held:
                yield span, self.prepare_gallery(self.gallery[span])
                continue
            with self._locks[index]:
                if index not in self._held:
                    self._held[index] = self.prepare_gallery(self.gallery[span])
            yield span, self._held[index]

    def overflows(self, squared_lengths: Floats) -> bool:
        """Say whether products of vectors this long might not be finite."""
        return not squared_lengths.max() < np.finfo(self.dtype).max / 16


def _warm_blas(dtype: type[np.floating[Any]]) -> None:
    """Make OpenBLAS write to more of this thread's buffer than a narrow product does.

    Until some product has had many columns, those with a few hundred can run at a third of the
    speed. The likely cause is that its kernel prefetches pages which are not yet mapped.
    """
    np.matmul(np.ones((48, 256), dtype), np.ones((256, 1024), dtype))


class FloatProduct(Product[tuple[Any, Floats]]):
    """Products in float32 or float64, by NumPy."""

    device, tile_probes = CPU, 256

    def __init__(self, distance: Distance, gallery: Ints, dtype: type[np.floating[Any]]) -> None:
        super().__init__(distance, gallery, dtype)
        # A squared distance errs by at most this share of (|x| + |y|)^2.
        steps = (distance.channels + 4) * self.roundoff
        self._error = 2 * steps / (1 - 2 * steps)

    def prepare_gallery(self, rows: Ints) -> tuple[Any, Floats]:
        """Return [-2y, 1, |y|^2], whose product with [x, |x|^2, 1] is |x - y|^2.

        With it comes each part's largest |y|^2.
        """
        form, squares = self._extended(rows)
        form[..., :-2] *= -2
        form[..., -1] = form[..., -2]
        form[..., -2] = 1
        return form, squares.max(axis=1, keepdims=True)

    def estimate(self, probes: Ints) -> DistanceEstimates | None:
        form, squares = self._extended(probes)
        if self.overflows(squares):
            return None
        values = self._empty(len(probes), len(self.gallery))
        least = np.full(squares.shape, np.inf)
        longest = np.zeros((len(squares), 1))
        for span, (walks, tile_longest) in self.tiles(values.itemsize):
            if self.overflows(tile_longest):
                return None
            longest = np.maximum(longest, tile_longest)
            for rows in spans(len(probes), self.tile_probes):
                values[rows, span], tile_least = self._tile(form[:, rows], walks)
                least[:, rows] = np.minimum(least[:, rows], tile_least)
        slack = self._slack(squares.astype(np.float64), longest, least)
        relative = 2 * self._error + 2 * (self.distance.parts + 8) * self.roundoff
        return DistanceEstimates(values, slack, None, relative, self.unit, self.device)

    def _empty(self, *shape: int) -> Any:
        return np.empty(shape, self.dtype)

    def _extended(self, rows: Ints) -> tuple[Any, Floats]:
        """Return [x, |x|^2, 1] as [parts, rows, channels + 2], and |x|^2 as [parts, rows]."""
        form = self._empty(self.distance.parts, len(rows), self.distance.channels + 2)
        for span, points, extra in self.centred(rows):
            form[:, span, :-2] = points.swapaxes(0, 1)
            form[:, span, -2] = self._squared_lengths(points).T + extra
        form[..., -1] = 1
        return form, self.device.fetch(form[..., -2]).copy()

    def _squared_lengths(self, points: Any) -> Any:
        return np.vecdot(points, points)

    def _tile(self, probes: Any, walks: Any) -> tuple[Any, Floats]:
        """Return distances summed over parts, and [parts, probes] least squared distances."""
        total, squares, least = None, None, []
        if probes.size * walks.shape[1] > _WORTH_WARMING and not hasattr(_thread, "warm"):
            _warm_blas(self.dtype)
            _thread.warm = True
        for probe_part, walk_part in zip(probes, walks, strict=True):
            squares = np.matmul(probe_part, walk_part.T, out=squares)
            # A square that rounded below zero is no further from the truth for changing sign.
            np.abs(squares, out=squares)
            least.append(squares.min(axis=1))
            if total is None:
                total = np.sqrt(squares)
            else:
                total += np.sqrt(squares, out=squares)
        return total, np.stack(least)

    def _slack(self, squares: Floats, longest: Floats, least: Floats) -> Floats:
        """Bound each probe's error, from [parts, probes] squared lengths and least squares."""
        error, length = self._error, np.sqrt(squares)
        # The root of a square that errs by e errs by e / (estimate + truth), and by sqrt(e).
        wrong = error * (length + np.sqrt(longest)) ** 2
        both = np.sqrt(least) + np.sqrt(np.maximum(least - wrong, 0))
        by_longest = wrong / (np.maximum(both, np.sqrt(wrong)) + self.underflow)
        # One long gallery walk spoils that, but not this, from |y| <= |x| + distance.
        wrong = 4 * error * squares
        by_probe = wrong / (np.sqrt(np.maximum(least, wrong)) + self.underflow) + 4 * error * length
        slack = np.minimum(by_longest, by_probe) + 4 * self.roundoff * length + 2 * self.underflow
        # The lengths and the sum over parts were rounded too.
        return np.asarray(slack.sum(axis=0) * (1.01 + error))
