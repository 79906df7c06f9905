"""The exact definition of distance. Faster methods only give bounds on it."""

import numpy as np
import xxhash

from ...arrays import Floats, Ints
from ...errors import GaitbenchError

DISTANCES = ("euclidean", "cosine")
OUT_OF_RANGE = (
    "An embedding holds a NaN, an infinity, or values whose squares float64 cannot hold. "
    "Keep the embeddings' sizes between 1e-100 and 1e100."
)
_CACHE_VALUES = 2**16


def spans(count: int, size: int) -> list[slice]:
    """Cut range(count) into slices of `size`."""
    return [slice(start, start + size) for start in range(0, count, size)]


class Distance:
    """Distances between rows of [walks, parts, channels], in float64, from differences.

    Euclidean distance is the mean over parts. Cosine distance c, also a mean over parts, is held
    as the chord sqrt(2 * parts * c). That keeps its order, and is the Euclidean distance between
    the unit parts laid end to end, so both metrics share one fast path.
    """

    def __init__(self, embeddings: Floats, metric: str) -> None:
        if metric not in DISTANCES:
            raise GaitbenchError(f"The metric is {metric!r}. Use 'euclidean' or 'cosine'.")
        if embeddings.ndim != 3 or 0 in embeddings.shape[1:]:
            raise GaitbenchError(
                f"Embeddings must be [walks, parts, channels], but these are {embeddings.shape}."
            )
        native = embeddings.dtype in (np.float32, np.float64)
        self.embeddings: Floats = np.asarray(embeddings, None if native else np.float64)
        self.cosine = metric == "cosine"
        if self.embeddings.dtype == np.float64:
            _refuse_tiny(self.embeddings, (2,) if self.cosine else (1, 2))
        _, parts, channels = embeddings.shape
        self.size: int = parts * channels
        self.parts: int = 1 if self.cosine else parts
        self.channels: int = self.size // self.parts
        self.batch = max(1, _CACHE_VALUES // self.size)

    def points(self, rows: Ints) -> tuple[Floats, Floats]:
        """Return [rows, self.parts, self.channels], and what each row adds to a squared distance.

        A part that is zero has no direction. It adds 1, as a unit vector at right angles to every
        other would.
        """
        if not self.cosine:
            return self.embeddings[rows], np.zeros(len(rows))
        units, zeros = _unit_parts(self.embeddings[rows])
        return units.reshape(len(rows), 1, self.size), zeros

    def exact(self, left: Ints, right: Ints) -> Floats:
        """Return the distance from each row in `left` to its partner in `right`."""
        if len(left) > 8 * (_count_distinct(left) + _count_distinct(right)):
            # A collapsed model ties every pair, but has few different pairs to measure.
            count = len(self.embeddings)
            keys = self._first_copies(left) * count + self._first_copies(right)
            distinct, copies = np.unique(keys, return_inverse=True)
            return self._measure(distinct // count, distinct % count)[copies]
        return self._measure(left, right)

    def _measure(self, left: Ints, right: Ints) -> Floats:
        measure = self._chord if self.cosine else self._euclidean
        distances = np.empty(len(left))
        for span in spans(len(left), self.batch):
            distances[span] = measure(left[span], right[span])
        return distances

    def _euclidean(self, left: Ints, right: Ints) -> Floats:
        # It works in place. With more arrays at once, malloc gives memory back after each batch,
        # and the page faults then take four times as long as the arithmetic.
        differences = self.embeddings[left].astype(np.float64, order="C", copy=False)
        differences -= self.embeddings[right]
        squares = np.square(differences, out=differences).sum(axis=-1)
        return np.asarray(np.sqrt(squares).sum(axis=-1) / self.parts)

    def _chord(self, left: Ints, right: Ints) -> Floats:
        first, second = (_unit_parts(self.embeddings[rows])[0] for rows in (left, right))
        # Zero vectors and right angles are exactly 1 apart, however the unit vectors were rounded.
        right_angle = (first * second).sum(axis=-1) == 0
        first -= second
        squares = np.where(right_angle, 2.0, _squared_lengths(first))
        return np.asarray(np.sqrt(squares.sum(axis=-1)))

    def _first_copies(self, rows: Ints) -> Ints:
        distinct, places = np.unique(rows, return_inverse=True)
        seen: dict[bytes, int] = {}
        digests = (xxhash.xxh3_128_digest(self.embeddings[row].tobytes()) for row in distinct)
        firsts = [seen.setdefault(key, row) for key, row in zip(digests, distinct, strict=True)]
        return np.array(firsts, np.int64)[places]


def _count_distinct(rows: Ints) -> int:
    """Return `len(np.unique(rows))`, in a tenth of its time."""
    ordered = np.sort(rows)
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _refuse_tiny(embeddings: Floats, axes: tuple[int, ...]) -> None:
    """Refuse vectors whose squares would round to zero, since they would all tie."""
    largest = np.maximum(embeddings.max(axis=axes), -embeddings.min(axis=axes))
    if ((largest > 0) & (largest < 1e-150)).any():
        raise GaitbenchError(OUT_OF_RANGE)


def _squared_lengths(vectors: Floats) -> Floats:
    # Unlike BLAS, a plain sum adds in the same order in any batch, so equal pairs tie.
    lengths: Floats = np.square(vectors).sum(axis=-1)
    return lengths


def _unit_parts(embeddings: Floats) -> tuple[Floats, Floats]:
    units = embeddings.astype(np.float64, order="C")
    lengths = np.sqrt(_squared_lengths(units))
    zero = lengths == 0
    lengths[zero] = 1
    if not ((lengths > 1e-140) & (lengths < 1e140)).all():
        raise GaitbenchError(OUT_OF_RANGE)
    units /= lengths[..., None]
    return units, zero.sum(axis=-1, dtype=np.float64)
