"""The simplest base class for a plug-in's kind of protocol: it gives each probe a credit."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ....harness.arrays import Floats, Ints
from ....harness.data.recordings import LABELS
from ....harness.data.walk_names import walk_names
from ....harness.errors import GaitbenchError
from ....harness.execution.messages import Outputs
from ....harness.metrics.scorecard import Scorecard, metric_name
from ...split import InapplicableError, Split
from ..kind import MEAN, encode_labels
from .embeddings import ROW, Embeddings
from .walk_kind import WalkKind


class ProbeKind(WalkKind):
    """A kind of protocol in which each probe earns a credit from a recognizer's embeddings.

    A subclass writes one method, `score_probes`. Its pydantic fields are its keys in a protocol
    file, beside `train`, `test`, `probe`, `probes` and the others that every kind has. A field
    `gallery: Selection` gives it a gallery. To read a column other than `subject`, `condition`,
    `run` and `view`, return its name from `columns`.

    gaitbench makes the split, checks it for leaks, trains the model and embeds the walks. It then
    reports each metric's mean credit, with an interval and a paired test over subjects, for each
    probe set and for the mean of the sets. A change to the subclass's code starts a new board.

    Example:
        ```python
        class NearestWalk(ProbeKind):
            gallery: Selection

            def score_probes(self, probes, gallery, embeddings):
                distances = embeddings.distances(probes, gallery)
                nearest = distances == distances.min(axis=1, keepdims=True)
                same = probes["subject"].to_numpy()[:, None] == gallery["subject"].to_numpy()
                return {"rank1": (nearest & same).sum(axis=1) / nearest.sum(axis=1)}
        ```
    """

    @abstractmethod
    def score_probes(
        self, probes: pd.DataFrame, gallery: pd.DataFrame, embeddings: Embeddings
    ) -> Mapping[str, ArrayLike]:
        """Score one set of probes. It is called once for each set.

        The tables are sorted by their labels, so a seeded draw from them is the same on every
        copy of the data.

        Args:
            probes: A row of labels for each probe.
            gallery: A row of labels for each gallery walk. It is empty if there is no `gallery`.
            embeddings: The model's embeddings of those walks, and the distances between them.

        Returns:
            For each metric, by its name, an array with a credit for each probe: 1 is right, and 0
            is wrong. Boards rank by the first metric. NaN leaves a probe out, and the result
            counts those. Decide that from the labels alone, so that all models get the same probes.
        """

    def score(self, walks: pd.DataFrame, split: Split, outputs: Sequence[Outputs]) -> Scorecard:
        embeddings = Embeddings(split.test, outputs[0])
        tables, credits = {}, []
        for pairing in split.pairings:
            if len(pairing.probes):
                tables[pairing.name] = self._table(walks, pairing.probes)
                gallery = self._table(walks, pairing.gallery)
                given = self.score_probes(tables[pairing.name].copy(), gallery, embeddings)
                credits.append(self._checked_credit(given, len(pairing.probes)))
        if any(list(credit) != list(credits[0]) for credit in credits):
            raise self._refused("returned other metrics for one probe set than for another")

        probes = pd.concat(tables.values())
        set_of = np.repeat(list(tables), [len(table) for table in tables.values()])
        subjects, names = encode_labels(probes["subject"])
        card, headlines = Scorecard(names), []
        joined = {name: np.concatenate([each[name] for each in credits]) for name in credits[0]}
        for metric, credit in joined.items():
            sets = self._scored_sets(card, metric, credit, set_of)
            headlines.append(self.add_set_rates(card, metric, credit, subjects, sets))
        card.headline = headlines[0]
        if not card.headline:
            raise InapplicableError(" ".join(card.notes).removesuffix("."))
        rows = {n or "all": [metric_name(m, n) for m in joined] for n in (*tables, MEAN)}
        card.add_table(self.kind.capitalize(), list(joined), rows)
        card.outcomes = {
            "probe": np.array(walk_names(probes)),
            "set": set_of,
            "credit": next(iter(joined.values())),
        }
        return card

    def _table(self, walks: pd.DataFrame, rows: Ints) -> pd.DataFrame:
        """Return some walks with only the labels that are part of the board's identity."""
        labels = list(dict.fromkeys([*LABELS, *sorted(self.columns())]))
        table = walks.iloc[rows].set_axis(pd.Index(rows, name=ROW))
        by_content = ["digest"] if "digest" in table else []  # Two walks may have the same labels.
        return table.sort_values([*labels, *by_content], kind="stable")[labels]

    def _scored_sets(
        self, card: Scorecard, metric: str, credit: Floats, set_of: NDArray[np.str_]
    ) -> dict[str, Ints]:
        """Return the positions of each set's probes that have a credit, and note the others."""
        sets: dict[str, Ints] = {}
        for name in self.probe_sets():
            in_set, full_name = set_of == name, metric_name(metric, name)
            scored = np.flatnonzero(in_set & ~np.isnan(credit))
            if len(scored):
                sets[name] = scored
            if not in_set.any():
                card.notes.append(f"There is no {full_name}: this data has no such probes.")
            elif left_out := in_set.sum() - len(scored):
                card.notes.append(
                    f"{full_name} leaves out {left_out:,} of the {in_set.sum():,} probes."
                )
        return sets

    def _checked_credit(self, given: object, probes: int) -> dict[str, Floats]:
        if not isinstance(given, Mapping) or not given:
            raise self._refused('must return a dict such as {"rank1": credits}')
        credits = {str(name): np.asarray(credit, float) for name, credit in given.items()}
        for name, credit in credits.items():
            if credit.shape != (probes,):
                raise self._refused(
                    f"gave {name} the shape {credit.shape}. Give one credit for each of the "
                    f"{probes:,} probes"
                )
            if (outside := credit[(credit < 0) | (credit > 1)]).size:
                raise self._refused(f"gave {name} the credit {outside[0]:g}. Give 0 to 1, or NaN")
        return credits

    def _refused(self, fault: str) -> GaitbenchError:
        return GaitbenchError(
            f"{type(self).__name__}.score_probes(), of the kind {self.kind}, {fault}."
        )
