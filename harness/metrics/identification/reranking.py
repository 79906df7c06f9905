"""k-reciprocal re-ranking: Zhong, Zheng, Cao and Li, CVPR 2017, with their settings."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from ...arrays import Floats, Ints
from ..distances.distance import Distance, spans

NEIGHBOURS, AVERAGED, ORIGINAL_SHARE = 20, 6, 0.3
_BLOCK_PAIRS = 2**22


def k_reciprocal(probes: Floats, gallery: Floats, metric: str = "euclidean") -> Floats:
    """Return `[probes, gallery]` distances from embeddings `[walks, parts, channels]`.

    Each walk is described by the walks that count it among their neighbours as it does them, and
    two walks are near if those sets overlap.
    """
    distance = Distance(np.concatenate([probes, gallery]), metric)
    count, asked = len(distance.embeddings), len(probes)
    nearest = np.empty((count, min(NEIGHBOURS + 1, count)), np.int64)
    farthest, original = np.empty(count), np.empty((asked, len(gallery)), np.float32)
    for span, squares in _squared_distances(distance):
        rows = np.arange(count)[span]
        farthest[span] = np.maximum(squares.max(axis=1), np.finfo(float).tiny)
        original[span] = (squares / farthest[span, None])[rows < asked, asked:]
        squares[np.arange(len(rows)), rows] = -1  # A walk is its own nearest, among copies too.
        some = np.argpartition(squares, nearest.shape[1] - 1, axis=1)[:, : nearest.shape[1]]
        order = np.take_along_axis(squares, some, axis=1).argsort(axis=1, kind="stable")
        nearest[span] = np.take_along_axis(some, order, axis=1)
    walk, other = _expanded(nearest).nonzero()
    weights = np.exp(-(distance.exact(walk, other) ** 2) / farthest[walk])
    weights /= np.bincount(walk, weights)[walk]
    described = sparse.csr_array((weights, (walk, other)), (count, count))
    described = _links(nearest[:, :AVERAGED]) @ described / min(AVERAGED, count)
    shared = _overlaps(described[:asked].tocsc(), described[asked:].tocsc())
    return (1 - ORIGINAL_SHARE) * (1 - shared / (2 - shared)) + ORIGINAL_SHARE * original


def _squared_distances(distance: Distance) -> Iterator[tuple[slice, Floats]]:
    points, extra = distance.points(np.arange(len(distance.embeddings)))
    parts = np.ascontiguousarray((points - points.mean(axis=0)).swapaxes(0, 1), np.float32)
    lengths = np.square(parts).sum(axis=2) + extra
    for span in spans(len(points), max(1, _BLOCK_PAIRS // len(points))):
        total = np.zeros((len(points[span]), len(points)))
        for part, length in zip(parts, lengths, strict=True):
            total += np.sqrt(np.maximum(length[span, None] + length - 2 * part[span] @ part.T, 0))
        yield span, np.square(total / len(parts))


def _links(nearest: Ints) -> sparse.csr_array:
    count, each = nearest.shape
    starts = np.arange(count + 1) * each
    return sparse.csr_array((np.ones(nearest.size), nearest.ravel(), starts), (count, count))


def _expanded(nearest: Ints) -> sparse.csr_array:
    """Return the reciprocal neighbours, with their own closest where two thirds of those agree."""
    wide, narrow = (_links(nearest[:, : k + 1]) for k in (NEIGHBOURS, NEIGHBOURS // 2))
    wide, narrow = wide * wide.T, narrow * narrow.T
    agreeing = ((wide @ narrow.T) * wide).tocoo()
    agreeing.data = 1.0 * (3 * agreeing.data > 2 * narrow.sum(axis=1)[agreeing.col])
    return wide + agreeing.tocsr() @ narrow


def _overlaps(probes: sparse.csc_array, gallery: sparse.csc_array) -> Floats:
    """Return the sum of the smaller of two weights, for every pair of rows."""
    shared = np.zeros((probes.shape[0], gallery.shape[0]), np.float32)
    for column in range(probes.shape[1]):
        left, right = (slice(*side.indptr[column : column + 2]) for side in (probes, gallery))
        smaller = np.minimum(probes.data[left, None], gallery.data[right])
        shared[probes.indices[left, None], gallery.indices[right]] += smaller
    return shared
