"""Robustness: rank-1 as the probes are damaged, against a clean gallery."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ....harness.data.walk_names import walk_names
from ....harness.execution.degradations import Degrade
from ....harness.execution.messages import Outputs, Request, Training
from ....harness.metrics.distances.distance import Distance
from ....harness.metrics.scorecard import Chart, Scorecard, metric_name
from ....harness.results.misses import Miss, as_outcome
from ...split import Split
from ..kind import MEAN, encode_labels
from ..misses import MOST_MISSES
from .identification import Identification
from .search import SetMatches, search

LEVELS = {
    "frames-lost": (50, 75, 90),
    "occluded": (10, 25, 50),
    "eroded": (2, 3, 5),  # of the height: 1, 2 and 3 pixels in 64
    "dilated": (2, 3, 5),
    "shrunk": (50, 75, 88),
}
DAMAGES = [Degrade(damage, level) for damage, levels in LEVELS.items() for level in levels]
_SEVERITIES = ["mild", "medium", "severe"]
_TERMS = {
    "clean": "with no damage",
    "frames-lost": "with some of the frames removed",
    "occluded": "with a band of the body hidden",
    "eroded": "with thinner silhouettes",
    "dilated": "with thicker silhouettes",
    "shrunk": "at a lower resolution",
    MEAN: "the mean over all kinds and levels of damage",
}


class Robustness(Identification):
    """Has the keys of `Identification`. Each metric is the mean over the probe sets."""

    @property
    def reads_frames(self) -> bool:
        return True

    @property
    def alters_walks(self) -> bool:
        return True

    def plan(
        self, dataset: str, walks: pd.DataFrame, split: Split, role: str, training: Training | None
    ) -> list[Request]:
        probes = [Request(role, training, dataset, split.probes, d) for d in (None, *DAMAGES)]
        return [Request(role, training, dataset, split.gallery), *probes]

    def score(self, walks: pd.DataFrame, split: Split, outputs: Sequence[Outputs]) -> Scorecard:
        rows, apart = split.sides_apart()
        walks, pairings = walks.iloc[rows], apart.pairings
        subjects, names = encode_labels(walks["subject"])
        grid, cameras = self.grid(walks, pairings), self.cameras(walks)
        gallery_embeddings = outputs[0].read()

        card = Scorecard(names)
        runs: dict[str, dict[str, SetMatches]] = {}
        misses: list[Miss] = []
        for damage, damaged in zip([None, *DAMAGES], outputs[1:], strict=True):
            embeddings = np.concatenate([gallery_embeddings, damaged.read()])
            space = damaged.space(embeddings)
            found = search(space, pairings, subjects, grid, cameras=cameras, max_rank=1)
            if damage is None:
                run, found = "clean", self.scorable(card, found, grid)
            else:
                run, found = f"{damage.damage}/{damage.level}", {n: found[n] for n in runs["clean"]}
            runs[run] = found
            most = max(MOST_MISSES // (len(found) * len(outputs[1:])), 1)
            distance = Distance(embeddings, damaged.metric)
            missed = self.misses(walks, pairings, found, grid, distance, most)
            misses += [_damaged(miss, run, damage) for miss in missed]

        def add(name: str, prefix: str | tuple[str, ...]) -> None:
            sets = [
                f for run, found in runs.items() if run.startswith(prefix) for f in found.values()
            ]
            self.add_mean(card, f"rank1/{name}", sets, grid, subjects)
            card.headline.append(f"rank1/{name}")

        add(MEAN, tuple(LEVELS))
        for name in ("clean", *LEVELS):
            add(name, name)
        for run, found in runs.items():
            self.add_mean(card, f"rank1/{run}", list(found.values()), grid, subjects)
        _add_table_and_chart(card)
        every = {f"{run} {n}".strip(): f for run, found in runs.items() for n, f in found.items()}
        card.outcomes = self.outcomes(every, grid, np.array(walk_names(walks)))
        card.outcomes |= as_outcome(misses)
        return card


def _damaged(miss: Miss, run: str, damage: Degrade | None) -> Miss:
    probe = replace(miss.panels[0], damage=(damage.damage, damage.level) if damage else None)
    return replace(miss, set=f"{run} {miss.set}".strip(), panels=[probe, *miss.panels[1:]])


def _add_table_and_chart(card: Scorecard) -> None:
    """Add the table and the chart of rank-1 by damage and severity."""
    rows = {
        damage: ["rank1/clean", *(metric_name("rank1", damage, str(level)) for level in levels)]
        for damage, levels in LEVELS.items()
    }
    labelled = {f"{d} {'/'.join(map(str, LEVELS[d]))}%": row for d, row in rows.items()}
    card.add_table("Rank-1 with damaged probes", ["clean", *_SEVERITIES], labelled)
    summary = {"all levels": card.headline}
    card.add_table("Rank-1 by damage", [name.partition("/")[2] for name in card.headline], summary)
    card.define(_TERMS)
    lines = {
        damage: [(float(grade), card.metrics[metric].value) for grade, metric in enumerate(row)]
        for damage, row in rows.items()
    }
    card.charts.append(Chart("robustness", "Robustness", "severity (0 is clean)", "rank-1", lines))
