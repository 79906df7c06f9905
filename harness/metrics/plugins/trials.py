"""What a protocol measured, in the form that a `Metric` reads."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...arrays import Bools, Floats, Ints
from ..classification.precision_recall import votes
from ..identification import cmc_map

if TYPE_CHECKING:
    import pandas as pd

    from ..identification.matching import Matches


class Trials:
    """The attempts that a score is a mean of, such as the probes of one probe set.

    Every array has one entry for each trial. `trials[mask]` gives some of the trials.

    Args:
        subjects: Each trial's subject, as its index in `Scorecard.subjects`.
        cells: Each trial's cell, such as a pair of views, as a number from 0. Every cell counts
            the same in a mean. By default all trials are in one cell.

    Example:
        >>> Trials([0, 1, 1], cells=[0, 0, 1]).weights.tolist()
        [0.5, 0.5, 1.0]
    """

    def __init__(self, subjects: ArrayLike, cells: ArrayLike | None = None) -> None:
        self._subjects = np.asarray(subjects)
        self._cells = np.zeros(len(self._subjects), int) if cells is None else np.asarray(cells)
        self._chosen: Ints = np.arange(len(self._subjects))

    def __len__(self) -> int:
        return len(self._chosen)

    def __getitem__(self, mask: Bools | Ints) -> Self:
        some = copy.copy(self)
        some._chosen = self._chosen[mask]
        return some

    def take(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return a copy of these trials' entries. A subclass reads its own arrays through this.

        Args:
            values: An array with an entry for each trial that the constructor was given.
        """
        return values[self._chosen]

    @property
    def subjects(self) -> Ints:
        """Each trial's subject, as a number. Intervals treat the subjects as the sample."""
        return self.take(self._subjects)

    @property
    def weights(self) -> Floats:
        """Each trial's weight in a mean. The weights in each cell add up to 1."""
        cells = self.take(self._cells)
        return 1 / np.bincount(cells)[cells]


@dataclass(frozen=True, eq=False)
class GallerySearch:
    """Some probes, and what they found in one gallery. Both are rows of one table of walks."""

    probes: Ints
    gallery: Ints
    matches: "Matches"


class RankingTrials(Trials):
    """The trials of identification. One trial is one probe, searched for in one gallery.

    A cross-view protocol has a gallery for each view, so each probe makes several trials. Trials
    that the protocol does not count, such as those within one view, are left out already.

    Walks at the same distance from a probe are tied. Every value here is the mean over all the
    orders of tied walks, so a model gains nothing from ties.

    Args:
        searches: What the probes found in each gallery. Their probes, in order, are the trials.
        subjects: The subject of every row of `walks`, as its index in `Scorecard.subjects`.
        cells: Each trial's cell. See `Trials`.
        walks: The labels of the probes and the galleries.
        embeddings: The model's `[walks, parts, channels]` output for each row of `walks`.
        rank_all: Ranks a whole gallery for some probes. It is called only if a metric needs ranks
            that `searches` lacks.

    Example:
        ```python
        trials.found_by(5)                           # rank-5
        trials.expected(lambda rank: 1 / rank)       # reciprocal rank
        trials.walks["view"].iloc[trials.probes]     # each trial's probe view
        ```
    """

    def __init__(
        self,
        searches: Sequence[GallerySearch],
        subjects: Ints,
        cells: Ints | None = None,
        walks: "pd.DataFrame | None" = None,
        embeddings: Floats | None = None,
        rank_all: Callable[[Ints, Ints], "Matches"] | None = None,
    ) -> None:
        self._searches, self._walks, self._embeddings = searches, walks, embeddings
        self._rank_all = rank_all
        self._ranked: dict[GallerySearch, Matches] = {}
        super().__init__(subjects[np.concatenate([s.probes for s in searches])], cells)

    def _each(self, read: Callable[[GallerySearch], NDArray[Any]]) -> NDArray[Any]:
        return self.take(np.concatenate([read(search) for search in self._searches]))

    def _whole(self, search: GallerySearch) -> "Matches":
        """Return a search's matches with every true match ranked."""
        if search.matches.ties:
            return search.matches
        if self._rank_all is None:
            raise ValueError("This protocol does not rank the whole gallery.")
        if search not in self._ranked:
            self._ranked[search] = self._rank_all(search.probes, search.gallery)
        return self._ranked[search]

    def _ties(self, search: GallerySearch) -> cmc_map.Ties:
        ties = self._whole(search).ties
        assert ties
        return ties

    @property
    def walks(self) -> "pd.DataFrame":
        """The table of walks, with columns such as `subject`, `view` and `condition`."""
        if self._walks is None:
            raise ValueError("This protocol has no table of walks.")
        return self._walks.copy(deep=False)

    @property
    def embeddings(self) -> Floats:
        """The read-only `[walks, parts, channels]` embeddings, a row for each row of `walks`."""
        if self._embeddings is None:
            raise ValueError("This protocol has no embeddings.")
        view = self._embeddings.view()
        view.flags.writeable = False
        return view

    @property
    def probes(self) -> Ints:
        """Each trial's probe, as a row of `walks`."""
        return self._each(lambda search: search.probes)

    @property
    def galleries(self) -> list[Ints]:
        """Each trial's gallery, as rows of `walks`, before any filter by camera."""
        galleries = [search.gallery.copy() for search in self._searches]
        sizes = [len(search.probes) for search in self._searches]
        return [galleries[index] for index in self.take(np.repeat(range(len(sizes)), sizes))]

    @property
    def nearest(self) -> Ints:
        """Each trial's nearest gallery walk, as a row of `walks`. A tie gives its first row."""
        return self._each(lambda search: search.matches.nearest)

    @property
    def enrolled(self) -> Bools:
        """Whether each trial's gallery has a true match: a walk of the probe's subject."""
        return self._each(lambda search: search.matches.enrolled)

    @property
    def average_precision(self) -> Floats:
        """Each trial's mean of the precision at its true matches, or 0 if it has none."""
        return self._each(lambda search: self._whole(search).ap)

    @property
    def inverse_negative_penalty(self) -> Floats:
        """Each trial's number of true matches over the rank of the last, or 0 if it has none."""
        return self._each(lambda search: self._whole(search).inp)

    @property
    def match_ranks(self) -> list[Floats]:
        """The rising ranks of all true matches of each trial. The nearest walk has rank 1."""
        ranks = [
            own
            for search in self._searches
            for own in cmc_map.match_ranks(self._ties(search), len(search.probes))
        ]
        return [ranks[index] for index in self._chosen]

    def found_by(self, rank: int) -> Floats:
        """Return 1 for each trial with a true match among its nearest walks, and 0 for the rest.

        Args:
            rank: How many of the nearest walks count.
        """
        if rank < 1:
            raise ValueError(f"Ranks start at 1, but this one is {rank}.")
        if all(rank <= search.matches.cmc.shape[1] for search in self._searches):
            return self._each(lambda search: search.matches.cmc[:, rank - 1])
        return self.expected(lambda ranks: ranks <= rank)

    def expected(self, function: Callable[[Floats], ArrayLike]) -> Floats:
        """Return a function of the rank of each trial's first true match.

        Args:
            function: Takes an array of ranks, and returns a value for each. A trial with no true
                match has an infinite rank.
        """
        return self._each(
            lambda search: cmc_map.expected_at_first_match(
                self._ties(search), len(search.probes), function
            )
        )


class ClassificationTrials(Trials):
    """The trials of classification. One trial is one test walk, or one test frame.

    Args:
        scores: The `[trials, classes]` scores. The highest in a row is the prediction.
        truth: Each trial's true class, as an index in `classes`.
        classes: The names of the classes.
        subjects: Each trial's subject, as its index in `Scorecard.subjects`.
        cells: Each trial's cell. See `Trials`.

    Example:
        >>> scores = np.array([[0.9, 0.1], [0.5, 0.5]])
        >>> ClassificationTrials(scores, np.array([0, 1]), ["a", "b"], [0, 1]).correct.tolist()
        [1.0, 0.5]
    """

    def __init__(
        self,
        scores: Floats,
        truth: Ints,
        classes: Sequence[str],
        subjects: ArrayLike,
        cells: ArrayLike | None = None,
    ) -> None:
        super().__init__(subjects, cells)
        self._scores, self._truth = scores, truth
        self.classes = tuple(classes)

    @property
    def scores(self) -> Floats:
        """The `[trials, classes]` scores. A class with no training walk scores minus infinity.

        A recognizer's score is minus the distance to the class's nearest training walk.
        """
        return self.take(self._scores)

    @property
    def truth(self) -> Ints:
        """Each trial's true class, as an index in `classes`."""
        return self.take(self._truth)

    @property
    def correct(self) -> Floats:
        """1 for each right prediction and 0 for each wrong one. Tied classes share the 1."""
        return votes(self.scores)[np.arange(len(self)), self.truth]
