"""A classifier's predictions, without the whole `[samples, classes]` matrix of its scores."""

from collections.abc import Callable, Sequence

import numpy as np

from ...arrays import Floats, Ints
from ..distances.distance import spans
from ..plugins.trials import ClassificationTrials
from .precision_recall import votes

ScoresOf = Callable[[slice], Floats]
"""Returns the `[samples, classes]` scores of some of the samples."""

_SCORES_AT_ONCE = 2**21


class Predictions(ClassificationTrials):
    """Classification trials whose scores are read a block at a time, and then dropped.

    Where the classes are people, the whole matrix would grow with the square of the data. It is
    made only for a plug-in metric that reads `scores`. The attributes below cover all the samples.

    Attributes:
        votes: Sparse `[samples, classes]`, as from `precision_recall.votes`.
        predicted: Each sample's first class with the highest score.
        rivals: Each sample's wrong class with the highest score.
        untrained: The number of samples whose true class scores minus infinity.
        at_random: Each sample's mean credit for a random guess among the trained classes.
        kept_scores: For each class in `kept`, every sample's score.
    """

    def __init__(
        self, scores_of: ScoresOf, truth: Ints, classes: Sequence[str], subjects: Ints, kept: Ints
    ) -> None:
        from scipy import sparse

        super().__init__(np.empty((0, len(classes))), truth, classes, subjects)
        self._scores_of, self._correct, self.untrained = scores_of, np.empty(len(truth)), 0
        self.predicted, self.rivals = np.empty((2, len(truth)), np.int64)
        self.at_random = np.empty(len(truth))
        columns, blocks = np.empty((len(kept), len(truth))), []
        for span in spans(len(truth), max(1, _SCORES_AT_ONCE // len(classes))):
            scores = scores_of(span)
            own, shares = (np.arange(len(scores)), truth[span]), votes(scores)
            blocks.append(sparse.csr_array(shares))
            self._correct[span], self.predicted[span] = shares[own], scores.argmax(axis=1)
            self.untrained += int(np.isinf(scores[own]).sum())
            trained = ~np.isneginf(scores)
            self.at_random[span] = trained[own] / trained.sum(axis=1).clip(1)
            columns[:, span] = scores[:, kept].T
            is_true = np.arange(len(classes)) == truth[span, None]
            self.rivals[span] = np.where(is_true, -np.inf, scores).argmax(axis=1)
        self.votes = sparse.vstack(blocks, format="csr")
        self.kept_scores: dict[int, Floats] = dict(zip(kept.tolist(), columns, strict=True))

    @property
    def scores(self) -> Floats:
        return self.take(self._scores_of(slice(None)))

    @property
    def correct(self) -> Floats:
        return self.take(self._correct)
