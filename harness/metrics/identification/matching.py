"""Exact ranks of probes against a gallery, a block of probes at a time."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...errors import GaitbenchError
from ..distances import backends
from ..distances.backends import DistanceBackend, in_parallel
from ..distances.distance import Distance, spans
from ..distances.distance_block import DistanceBlock, PairDistance
from ..distances.float_products import DistanceEstimates
from ..verification.collectors import BlockScores, MatchCollector
from . import cmc_map, rank_counting
from .labels import Labels

_BLOCK_PROBES = 256
_GPU_BLOCK_PROBES, _GPU_CORES = 1024, 4  # More and smaller blocks only queue for Python's lock.
_BLOCK_VALUES = 2**24
_SMALL_GALLERY, _MOST_JOINED = 400, 3  # Its blocks are joined, or Python's overhead would dominate.
_PILOT_PROBES = 64
_MOST_CROWDED = 0.02  # Measuring this share of the pairs costs about what int8 saves.
_BYTES_A_PAIR = 24  # Its estimate, a sorted or shifted copy, and masks.


@dataclass(frozen=True)
class Matches:
    """Each probe's scores in one gallery. A probe with no true match scores 0."""

    enrolled: Bools  # The gallery holds a true match.
    cmc: Floats  # [probes, max_rank]
    nearest: Ints  # The nearest walk's row: the lowest of a tie, and -1 if there is no walk.
    ap: Floats  # NaN without `retrieval`, as is `inp`.
    inp: Floats
    ties: cmc_map.Ties | None = None  # The places of all true matches, with `retrieval`.


_BlockResult = tuple[Matches, list[BlockScores]]


class EmbeddingSpace:
    """Embeddings, [walks, parts, channels], under "euclidean" or "cosine" distance.

    They are read in place and never copied whole, so a memory map serves. `device` is "cpu" or a
    CUDA device; by default a large match takes the GPU if there is one.
    """

    def __init__(self, embeddings: Floats, metric: str, *, device: str | None = None) -> None:
        self._distance = Distance(embeddings, metric)
        self._device = device

    def match(
        self,
        probe_rows: Ints,
        gallery_rows: Ints,
        subjects: Ints,
        *,
        max_rank: int = 20,
        cameras: Ints | None = None,
        retrieval: bool = False,
        collector: MatchCollector | None = None,
    ) -> Matches:
        """Rank the gallery for each probe. `subjects` and `cameras` are codes for every row.

        With `cameras`, walks that share the probe's subject and camera are dropped. `retrieval`
        ranks all true matches, which AP and INP need. `collector`, from `ScoreCollector.of`,
        collects the distances for verification and open-set scores.
        """
        probes, gallery = np.asarray(probe_rows, np.int64), np.asarray(gallery_rows, np.int64)
        if collector is not None:
            collector.check(len(probes))
        if not len(probes) or not len(gallery):
            return _unmatched(len(probes), max_rank, retrieval)
        labels = Labels(gallery, subjects, cameras)
        backend = self._backend(probes, gallery, labels, retrieval)

        widest = max(len(gallery), self._distance.size)
        most, cores = (_GPU_BLOCK_PROBES, _GPU_CORES) if backend.on_gpu else (_BLOCK_PROBES, None)
        size = sampled = int(np.clip(_BLOCK_VALUES // widest, 1, most))
        if len(gallery) <= _SMALL_GALLERY and not backend.on_gpu:
            size *= int(np.clip(_BLOCK_VALUES // (size * widest), 1, _MOST_JOINED))
        scorer = _BlockScorer(subjects, max_rank, retrieval, collector, sampled)

        def score(span: slice) -> _BlockResult:
            work = partial(scorer.score, span)
            return backend.apply(work, probes[span], labels.same_subject(probes[span]))

        blocks = in_parallel(score, spans(len(probes), size), size * widest * _BYTES_A_PAIR, cores)
        return _join(blocks, collector)

    def _backend(
        self, probes: Ints, gallery: Ints, labels: Labels, retrieval: bool
    ) -> DistanceBackend:
        """Choose the backend. For retrieval, int8 is fast only if most true matches rank early.

        A few probes test that, if the match is long enough to be worth importing torch.
        """
        job = self._distance, gallery, len(probes), self._device
        long = len(probes) * len(gallery) * self._distance.size >= 10 * backends.LARGE
        backend = DistanceBackend(*job, retrieval and not long)
        if retrieval and backend.coarse:
            few = probes[:: -(-len(probes) // _PILOT_PROBES)]
            if backend.apply(rank_counting.crowding, few, labels.same_subject(few)) > _MOST_CROWDED:
                return DistanceBackend(*job, fine=True)
        return backend


def match_distances(
    distances: Floats,
    probe_subjects: Ints,
    gallery_subjects: Ints,
    *,
    max_rank: int = 20,
    cameras: tuple[Ints, Ints] | None = None,
    collector: MatchCollector | None = None,
) -> Matches:
    """Score a given `[probes, gallery]` matrix as `EmbeddingSpace.match` does with retrieval.

    `cameras` holds the probes' and the gallery's. `nearest` gives columns.
    """
    count, walks = distances.shape
    if not count or not walks:
        return _unmatched(count, max_rank, retrieval=True)
    probes, gallery = np.arange(walks, walks + count), np.arange(walks)
    subjects = np.concatenate([gallery_subjects, probe_subjects])
    labels = Labels(gallery, subjects, None if cameras is None else np.concatenate(cameras[::-1]))
    refiners = [PairDistance(lambda probe, walk: distances[probe - walks, walk])]
    size = max(1, 2**21 // walks)
    scorer = _BlockScorer(subjects, max_rank, True, collector, size)

    def score(span: slice) -> _BlockResult:
        values = distances[span].astype(np.promote_types(distances.dtype, np.float32), order="C")
        if not np.isfinite(values).all():
            raise GaitbenchError("A distance is a NaN or an infinity. Give finite distances.")
        estimates, rows = DistanceEstimates(values, np.zeros(len(values))), (probes[span], gallery)
        block = DistanceBlock(estimates, rows, labels.same_subject(probes[span]), refiners)
        return scorer.score(span, block)

    return _join(in_parallel(score, spans(count, size), size * walks * _BYTES_A_PAIR), collector)


@dataclass(frozen=True)
class _BlockScorer:
    """What one match wants from each of its blocks."""

    subjects: Ints
    max_rank: int
    retrieval: bool
    collector: MatchCollector | None
    sampled: int  # The probes whose impostors are summarised together.

    def score(self, span: slice, block: DistanceBlock) -> _BlockResult:
        """Rank a block, which holds a `span` of the match's probes, and collect its distances."""
        collector, subjects, retrieval = self.collector, self.subjects, self.retrieval
        present = collector.present(subjects[block.gallery_rows]) if collector else None
        listed = rank_counting.shortlist(block, 0 if retrieval else self.max_rank, present)
        if retrieval:
            ties = rank_counting.all_matches(block)
            ap = cmc_map.average_precision(ties, block.size)
            inp = cmc_map.inverse_negative_penalty(ties, block.size)
        else:
            ties = rank_counting.first_matches(block, listed)
            ap = inp = np.full(block.size, np.nan)
        leading, pairs = rank_counting.nearest(block, listed), listed.pairs
        rows = block.least(pairs.probe[leading], block.gallery_rows[pairs.walk[leading]])
        nearest = np.where(np.isfinite(rows), rows, -1).astype(np.int64)
        cmc = cmc_map.cmc(ties, block.size, self.max_rank)
        enrolled = block.count(block.true.probe) > 0
        matches = Matches(enrolled, cmc, nearest, ap, inp, ties if retrieval else None)
        scores = collector.collect(block, listed, span, subjects, self.sampled) if collector else []
        return matches, scores


def _join(blocks: Iterable[_BlockResult], collector: MatchCollector | None) -> Matches:
    fields, ties = [], []
    for matches, entries in blocks:
        fields.append((matches.enrolled, matches.cmc, matches.nearest, matches.ap, matches.inp))
        if matches.ties:
            ties.append(matches.ties)
        if collector is not None:
            collector.add(entries)
    enrolled, cmc, nearest, ap, inp = map(np.concatenate, zip(*fields, strict=True))
    joined = cmc_map.Ties.join(ties, [len(block[0]) for block in fields]) if ties else None
    return Matches(enrolled, cmc, nearest, ap, inp, joined)


def _unmatched(probes: int, max_rank: int, retrieval: bool) -> Matches:
    ap, inp = np.full((2, probes), 0.0 if retrieval else np.nan)
    ties = cmc_map.Ties(*np.zeros((4, 0), np.int64)) if retrieval else None
    return Matches(
        np.zeros(probes, bool), np.zeros((probes, max_rank)), np.full(probes, -1), ap, inp, ties
    )
