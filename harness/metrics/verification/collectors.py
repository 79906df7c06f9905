"""Collecting distances for verification and open-set scores, over any number of galleries."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Bools, Floats, Ints
from ..distances.backends import in_parallel
from ..distances.distance_block import DistanceBlock, TooCoarseError
from ..identification import rank_counting
from ..scale import ERROR_RATE, RATE
from ..scorecard import Scorecard, metric_name
from ..statistics.intervals import Estimate
from . import impostors
from .det import DetCurve
from .weighted_distances import WeightedDistances

FALSE_ACCEPT_RATES = (1e-2, 1e-3, 1e-4)
FALSE_ALARM_RATES = (1e-2, 1e-1)
METRIC_TITLES = {
    "eer": "EER",
    **{f"tar-far-{rate:g}": f"TAR at {100 * rate:g}% FAR" for rate in FALSE_ACCEPT_RATES},
    **{f"fnir-fpir-{rate:g}": f"FNIR at {100 * rate:g}% FPIR" for rate in FALSE_ALARM_RATES},
}
_CHANCE = {"eer": 0.5, **{f"tar-far-{rate:g}": rate for rate in FALSE_ACCEPT_RATES}}
_RESOLUTION = 4000
_WAITING_SCORES = 500_000


@dataclass(frozen=True)
class Verification:
    """One probe set's verification scores. A score is None if there are too few pairs for it."""

    eer: Estimate | None
    true_accepts: dict[float, Estimate | None]  # By false accept rate.
    det: Floats  # [points, 2]: rising false accept rates, and their false reject rates.


@dataclass(frozen=True)
class BlockScores:
    """The distances that one block adds to one probe set. `left` and `right` are subjects."""

    name: str
    genuine: WeightedDistances
    impostor: WeightedDistances
    mated: WeightedDistances  # An open-set search that names the wrong subject is at infinity.
    unmated: WeightedDistances


class ScoreCollector:
    """The distances of named probe sets. Pass `collector.of(...)` to each `EmbeddingSpace.match`.

    For the open-set scores, a seeded `absent_share` of `gallery_subjects` counts as left out of
    every gallery. That changes nothing else that a match returns.
    """

    def __init__(self, gallery_subjects: Ints, *, absent_share: float = 0.2, seed: int = 0) -> None:
        subjects = np.random.default_rng(seed).permutation(np.unique(gallery_subjects))
        self.absent: Ints = np.sort(subjects[: round(absent_share * len(subjects))])
        self._seed = seed
        self._entries: dict[str, list[BlockScores]] = defaultdict(list)
        self._waiting: dict[str, int] = defaultdict(int)

    def of(self, probe_sets: Mapping[str, Bools]) -> "MatchCollector":
        """Say which of one match's probes count in which sets: in one, in several or in none."""
        return MatchCollector(self, probe_sets)

    def add(self, entry: BlockScores) -> None:
        """Take in a block's scores, thinning the impostors when many have gathered."""
        self._entries[entry.name].append(entry)
        self._waiting[entry.name] += len(entry.impostor)
        if self._waiting[entry.name] > _WAITING_SCORES:
            self._entries[entry.name], self._waiting[entry.name] = [self._merged(entry.name)], 0

    def verification(self, name: str) -> Verification:
        """Return a probe set's scores, over all its pairs of a probe and a gallery walk."""
        entry = self._merged(name)
        curve = DetCurve(entry.genuine, entry.impostor, self._seed)
        true_accepts = {rate: _complement(curve.misses_at(rate)) for rate in FALSE_ACCEPT_RATES}
        return Verification(curve.equal_error(), true_accepts, curve.points())

    def open_set(self, name: str) -> dict[float, Estimate | None]:
        """Return a probe set's missed identifications by false alarm rate; None if too few."""
        mated = WeightedDistances.join(entry.mated for entry in self._entries[name])
        unmated = WeightedDistances.join(entry.unmated for entry in self._entries[name])
        curve = DetCurve(mated, unmated, self._seed)
        return {rate: curve.misses_at(rate) for rate in FALSE_ALARM_RATES}

    def add_metrics(self, card: Scorecard, names: Sequence[str]) -> list[Floats]:
        """Add those of `METRIC_TITLES` that each probe set can measure. Return their DET curves."""
        curves = []
        measured = in_parallel(
            lambda name: (self.verification(name), self.open_set(name)), names, 0
        )
        for name, (verification, open_set) in zip(names, measured, strict=True):
            estimates = [
                (verification.eer, ERROR_RATE),
                *((estimate, RATE) for estimate in verification.true_accepts.values()),
                *((estimate, ERROR_RATE) for estimate in open_set.values()),
            ]
            for metric, (estimate, scale) in zip(METRIC_TITLES, estimates, strict=True):
                if estimate:
                    card.add(metric_name(metric, name), estimate, scale)
                    if metric in _CHANCE:
                        card.chance[metric_name(metric, name)] = _CHANCE[metric]
            curves.append(verification.det)
        return curves

    def _merged(self, name: str) -> BlockScores:
        entries = self._entries[name]
        return BlockScores(
            name,
            WeightedDistances.join(entry.genuine for entry in entries),
            WeightedDistances.join(entry.impostor for entry in entries).thinned(_RESOLUTION),
            WeightedDistances.join(entry.mated for entry in entries),
            WeightedDistances.join(entry.unmated for entry in entries),
        )


def _complement(rate: Estimate | None) -> Estimate | None:
    if rate is None:
        return None
    if rate.low is None or rate.high is None:
        return Estimate(1 - rate.value, None, None)
    return Estimate(1 - rate.value, 1 - rate.high, 1 - rate.low)


class MatchCollector:
    """A `ScoreCollector`'s view of one match: which of its probes are in which probe set."""

    def __init__(self, collector: ScoreCollector, probe_sets: Mapping[str, Bools]) -> None:
        self._collector = collector
        self._sets = {name: np.asarray(mask) for name, mask in probe_sets.items()}
        self._sizes = {name: int(np.count_nonzero(mask)) for name, mask in self._sets.items()}

    def check(self, probes: int) -> None:
        """Refuse masks that aren't over this match's probes."""
        for name, mask in self._sets.items():
            if mask.shape != (probes,) or mask.dtype != bool:
                raise ValueError(f"The probe set {name!r} must be a mask of {probes} probes.")

    def present(self, subjects: Ints) -> Bools:
        """Mark the subjects that stay in the open-set gallery."""
        return ~np.isin(subjects, self._collector.absent)

    def collect(
        self,
        block: DistanceBlock,
        listed: rank_counting.Shortlist,
        span: slice,
        subjects: Ints,
        sampled: int,
    ) -> list[BlockScores]:
        """Return the scores of a block, which holds a `span` of the probes, `sampled` at a time.

        This changes nothing, so threads may call it and start over.
        """
        piece = np.arange(block.size) // sampled
        members = [
            (name, member)
            for number in range(piece[-1] + 1)
            for name, mask in self._sets.items()
            if (member := mask[span] & (piece == number)).any()
        ]
        if not members:
            return []
        probe_subjects, walk_subjects = subjects[block.probe_rows], subjects[block.gallery_rows]
        counted = np.logical_or.reduce([member for _, member in members])
        searches = _searches(block, listed, self.present(walk_subjects), counted)
        entries = []
        for name, member in members:
            pairs = _comparisons(block, member, self._sizes[name] * len(walk_subjects))
            own = [
                replace(s, left=probe_subjects[s.left], right=walk_subjects[s.right]) for s in pairs
            ]
            for scores in searches:
                scores = scores[member[scores.left]]
                # A search is one trial of its probe's subject, whoever it names.
                subject = probe_subjects[scores.left]
                own.append(replace(scores, left=subject, right=subject))
            entries.append(BlockScores(name, *own))
        return entries

    def add(self, entries: list[BlockScores]) -> None:
        """Pass a finished block's distances to the `ScoreCollector`."""
        for entry in entries:
            self._collector.add(entry)


def _comparisons(
    block: DistanceBlock, member: Bools, pairs_in_match: int
) -> tuple[WeightedDistances, WeightedDistances]:
    """Return the genuine and impostor distances of some probes, by position in the block."""
    true, chosen = block.true, member[block.true.probe]
    genuine = WeightedDistances(
        block.true_distances(), np.ones(len(chosen)), true.probe, true.walk
    )[chosen]
    impostor = impostors.sample(block, np.flatnonzero(member), pairs_in_match)
    if impostors.trustworthy(block, impostor, pairs_in_match):
        return genuine, impostor
    if block.budget is not None:
        raise TooCoarseError
    return _measured(block, genuine), _measured(block, impostor)


def _measured(block: DistanceBlock, scores: WeightedDistances) -> WeightedDistances:
    return replace(scores, distance=block.measure(scores.left, scores.right))


def _searches(
    block: DistanceBlock, listed: rank_counting.Shortlist, present: Bools, counted: Bools
) -> tuple[WeightedDistances, WeightedDistances]:
    """Return the searches of the `present` gallery by enrolled probes, and by the others."""
    pairs = listed.pairs
    leading = rank_counting.nearest(block, listed, present) & counted[pairs.probe]
    probe, first, ties = np.unique(pairs.probe[leading], return_index=True, return_counts=True)
    right = block.count(pairs.probe[leading & listed.true])[probe] / ties
    mated = block.count(block.true.probe[present[block.true.walk]])[probe] > 0
    searches = WeightedDistances(
        np.full(len(probe), np.inf), np.ones(len(probe)), probe, pairs.walk[leading][first]
    )
    hits = _measured(block, replace(searches, weight=right)[right > 0])
    misses = replace(searches, weight=1 - right)[mated & (right < 1)]
    return WeightedDistances.join([hits, misses]), _measured(block, searches[~mated])
