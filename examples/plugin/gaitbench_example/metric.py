"""A metric. Once the package is installed, every identification result has it.

The same file works with no package: `gaitbench submit gei --extra-metric metric.py`.
"""

from gaitbench.extend import Metric, RankingTrials


class MeanReciprocalRank(Metric):
    """The mean of 1 / rank, where rank is the place of a probe's first true match."""

    name = "mrr"
    title = "Mean reciprocal rank"
    unit = "fraction"
    higher_is_better = True

    def measure(self, trials: RankingTrials):
        return trials.expected(lambda rank: 1 / rank)
