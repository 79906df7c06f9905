"""A recognizer's embeddings of the test walks, and the distances between them."""

import numpy as np
import pandas as pd

from ....harness.arrays import Floats, Ints
from ....harness.execution.messages import Outputs
from ....harness.metrics.distances.distance import Distance
from ....harness.metrics.identification.precomputed import PrecomputedSpace
from ...split import InapplicableError

ROW = "row"
"""The name of a table's index while it still holds the walks' rows in the data set."""


class Embeddings:
    """A recognizer's embeddings of a protocol's test walks. gaitbench makes it for a `ProbeKind`.

    Its methods take tables of walks: the `probes` and `gallery` that the kind was given, or any of
    their rows in any order. A walk is known by the table's index, so keep that index.

    Args:
        rows: The sorted rows of the walks that were embedded.
        outputs: The model's outputs for those rows.

    Example:
        ```python
        side_view = gallery[gallery["view"] == "090"]
        distances = embeddings.distances(probes, side_view)
        ```
    """

    def __init__(self, rows: Ints, outputs: Outputs) -> None:
        self._rows, self._values = rows, outputs.read()
        self._metric, self._own_distances = outputs.metric, outputs.distances

    def distances(self, probes: pd.DataFrame, gallery: pd.DataFrame) -> Floats:
        """Measure the distance from each probe to each gallery walk, in the model's own way.

        That is its `metric`, its `distances` method, or the re-ranking that `--rerank` asks for.

        Args:
            probes: Some walks.
            gallery: Some other walks.

        Returns:
            An array of `[probes, gallery]`. Smaller values mean more alike.
        """
        left, right = self._places(probes), self._places(gallery)
        if self._own_distances:
            return PrecomputedSpace(self._values, self._own_distances).between(left, right)
        distance = Distance(self._values, self._metric)
        found = np.empty((len(left), len(right)))
        for place, probe in enumerate(left):
            found[place] = distance.exact(np.full(len(right), probe), right)
        if self._metric == "cosine":  # `exact` gives the chord, which has the same order.
            return np.square(found) / (2 * self._values.shape[1])
        return found

    def vectors(self, walks: pd.DataFrame) -> Floats:
        """Return the embeddings themselves.

        A model that has its own `distances`, or is re-ranked, can't be scored by its vectors
        alone, so the protocol is then refused.

        Args:
            walks: Some walks.

        Returns:
            An array of `[walks, parts, channels]`.
        """
        if self._own_distances:
            raise InapplicableError(
                "it scores plain embeddings, so it can't use a model's own distances or --rerank"
            )
        return self._values[self._places(walks)]

    def _places(self, walks: pd.DataFrame) -> Ints:
        if walks.index.name != ROW or not walks.index.isin(self._rows).all():
            raise ValueError(
                "Give rows of the probes or the gallery, with the index that they came with."
            )
        return self._rows.searchsorted(walks.index.to_numpy())
