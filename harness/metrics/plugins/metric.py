"""The class that a metric subclasses."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Floats
from ...registry import Registry
from ..scale import FRACTION, Scale
from .trials import RankingTrials, Trials


class Metric(ABC):
    """A score that is computed from a protocol's trials.

    Set `unit` and `higher_is_better`, and write `measure`. gaitbench takes the mean over the
    trials, and adds a 95% interval over subjects and a paired test between models. The first
    line of your class's docstring explains the metric on the leaderboard.

    Attributes:
        unit: "fraction" for a rate from 0 to 1, which is shown as a percentage. Any other unit,
            such as "ranks", is shown as it is.
        higher_is_better: The direction in which models are ranked.
        minimum: The lowest possible score, or None for no limit. A fraction's is 0 by default.
        maximum: The highest possible score, or None for no limit. A fraction's is always 1.
        reads: The class of trials that `measure` takes. Protocols with other trials skip the
            metric.
        name: The name of a metric in a local file. By default, `MeanRank` is named `mean-rank`.
            A metric in a package has the name of its entry point.
        title: The heading of its table. By default it is the name.

    Example:
        >>> class MeanReciprocalRank(Metric):
        ...     unit = "fraction"
        ...     higher_is_better = True
        ...
        ...     def measure(self, trials):
        ...         return trials.expected(lambda rank: 1 / rank)
    """

    unit: str
    higher_is_better: bool
    minimum: float | None = None
    maximum: float | None = None
    reads: type[Trials] = RankingTrials
    name: str = ""
    title: str = ""

    def select(self, trials: Any) -> Trials:
        """Return the trials that count, such as `trials[trials.enrolled]`. By default, all do.

        Args:
            trials: All the trials of one probe set, of the class `reads`.
        """
        return trials

    @abstractmethod
    def measure(self, trials: Any) -> ArrayLike:
        """Return a finite number for each trial. With your own `combine`, it may be a row of them.

        Args:
            trials: The trials that `select` returned.
        """

    def combine(self, values: Floats, weights: Floats) -> float:
        """Return the score. Write this only for a score that is not a mean, such as a median.

        It is called again with other weights for each resampling of the subjects.

        Args:
            values: What `measure` returned.
            weights: A weight for each trial. They add up to 1, and some may be 0.
        """
        return float(np.average(values, weights=weights))

    @property
    def scale(self) -> Scale:
        """The unit, direction and range, as they are stored with a result."""
        if self.unit == FRACTION:
            return Scale(FRACTION, self.higher_is_better, self.minimum or 0.0)
        return Scale(self.unit, self.higher_is_better, self.minimum, self.maximum)


METRICS: Registry[Metric | type[Metric]] = Registry("gaitbench.metrics", Metric)
"""The installed metrics, both built-in ones and plug-ins."""


def installed_metric(name: str) -> Metric:
    """Return the metric of an entry point, which may name an object or a class."""
    found = METRICS[name]
    return found if isinstance(found, Metric) else found()
