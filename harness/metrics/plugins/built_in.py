"""The built-in metrics that are means of trials. pyproject.toml lists them as entry points."""

from ...arrays import Floats
from ..scale import FRACTION
from .metric import Metric
from .trials import ClassificationTrials, RankingTrials


class BuiltInRate(Metric):
    """A built-in metric. The kinds of protocol add these by name, in their own tables."""

    unit = FRACTION
    higher_is_better = True


class RankK(BuiltInRate):
    """The share of probes with a true match among their `k` nearest gallery walks."""

    def __init__(self, k: int) -> None:
        self.k = k

    def measure(self, trials: RankingTrials) -> Floats:
        return trials.found_by(self.k)


class EnrolledRate(BuiltInRate):
    """A metric over only the probes that have a true match in the gallery."""

    def select(self, trials: RankingTrials) -> RankingTrials:
        return trials[trials.enrolled]


class EnrolledRank1(EnrolledRate):
    """Rank-1 over the enrolled probes."""

    def measure(self, trials: RankingTrials) -> Floats:
        return trials.found_by(1)


class MeanAveragePrecision(EnrolledRate):
    """mAP: the mean over probes of the mean precision at their true matches."""

    def measure(self, trials: RankingTrials) -> Floats:
        return trials.average_precision


class MeanInverseNegativePenalty(EnrolledRate):
    """mINP: the mean over probes of the precision at their last true match."""

    def measure(self, trials: RankingTrials) -> Floats:
        return trials.inverse_negative_penalty


class Accuracy(BuiltInRate):
    """The share of test samples whose true class has the highest score."""

    reads = ClassificationTrials

    def measure(self, trials: ClassificationTrials) -> Floats:
        return trials.correct


RANK1, RANK5, RANK10, RANK20 = RankK(1), RankK(5), RankK(10), RankK(20)
