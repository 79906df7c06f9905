"""The scorecard for people who walk together: rank-1 at each stage, and each stage's loss."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from ....harness.arrays import Bools, Floats
from ....harness.data.walk_names import walk_names
from ....harness.metrics.scorecard import Chart, Scorecard, metric_name
from ....harness.natural_sort import natural_key
from ..kind import encode_labels

CAUSES = {"visible": "occlusion", "segmented": "segmentation", "tracked": "identity-errors"}
OCCLUSION_BANDS = (0, 5, 20, 40, 100)
_TERMS = {
    "occlusion": "people hiding each other",
    "segmentation": "errors in the masks",
    "identity-errors": "switches, and broken or unmatched tracks",
    "walkers": "by the number of people in the scene",
    "view": "by the camera's view",
}


def stage_scorecard(
    people: pd.DataFrame, credits: dict[str, Floats], chance: dict[str, Floats]
) -> Scorecard:
    """Return the scorecard, given each person's credit at each stage, from first to last.

    `chance` has their credit for a random guess, at the stages that don't depend on a tracker.
    """
    subjects, names = encode_labels(people["subject"])
    card, everyone = Scorecard(names), np.ones(len(people))
    *earlier, last = credits
    card.add_rate("rank1", credits[last], everyone, subjects)
    for stage, credit in credits.items():
        card.add_rate(f"rank1-{stage}", credit, everyone, subjects)
    for name, stage in {"rank1": last, **{f"rank1-{stage}": stage for stage in credits}}.items():
        if stage in chance:
            card.add_chance(name, chance[stage], everyone)
    card.headline = ["rank1", *(f"rank1-{stage}" for stage in reversed(earlier))]
    columns = [f"{stage} masks" for stage in credits]
    card.add_table("Rank-1", columns, {f"all ({len(people):,})": [f"rank1-{s}" for s in credits]})

    losses = {}
    for before, after in pairwise(credits):
        card.add_loss(f"loss/{CAUSES[after]}", f"rank1-{before}", f"rank1-{after}")
        losses[CAUSES[after]] = [f"loss/{CAUSES[after]}"]
    card.add_table("What each stage costs", ["points of rank-1"], losses)

    for trait, title, groups in _groupings(people):
        rows = {}
        for label, members in groups.items():
            metrics = [metric_name(f"rank1-{stage}", trait, label) for stage in credits]
            for metric, credit in zip(metrics, credits.values(), strict=True):
                card.add_rate(metric, credit, members * 1.0, subjects)
            rows[f"{label} ({members.sum():,})"] = metrics
        card.add_table(f"Rank-1 by {title} (and people)", columns, rows)
        if trait == "occlusion":
            shares = [
                100 * float(people["occlusion"][members].mean()) for members in groups.values()
            ]
            lines = {
                column: [
                    (x, float(credit[m].mean()))
                    for x, m in zip(shares, groups.values(), strict=True)
                ]
                for column, credit in zip(columns, credits.values(), strict=True)
            }
            card.charts.append(
                Chart("occlusion", "Occlusion", "% of pixels hidden", "rank-1", lines)
            )
    card.define(_TERMS)
    card.outcomes = {
        "probe": np.array(walk_names(people)),
        "set": np.full(len(people), last),
        "credit": credits[last],
        **{f"{stage}_credit": credit for stage, credit in credits.items()},
    }
    return card


def _groupings(people: pd.DataFrame) -> Iterator[tuple[str, str, dict[str, Bools]]]:
    """Yield each way to group the people: its name, its title, and each group's members."""
    labels = {name: people[name].astype("str") for name in ("walkers", "view")}
    if "occlusion" in people:
        bands = np.array([f"{low}-{high}" for low, high in pairwise(OCCLUSION_BANDS)])
        band = np.digitize(100 * people["occlusion"], OCCLUSION_BANDS[1:-1])
        labels = {"occlusion": pd.Series(bands[band]), **labels}
    titles = {"occlusion": "% of pixels hidden", "walkers": "walkers in the scene", "view": "view"}
    for trait, column in labels.items():
        values = sorted(set(column) - {""}, key=natural_key)
        yield trait, titles[trait], {value: (column == value).to_numpy() for value in values}
