"""Working a result's main rates out again from its per-probe outcomes alone."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...harness.metrics.scorecard import metric_name
from .kind import MEAN

Outcomes = Mapping[str, NDArray[Any]]
Bounds = tuple[float, float]


def recount(
    definition: Mapping[str, Any], outcomes: Outcomes, metrics: Collection[str]
) -> dict[str, Bounds]:
    """Return the least and the most that some of the `metrics` can be.

    The two are equal unless the probes' weights depend on labels that their names don't give.
    """
    scored = ~np.isnan(outcomes["credit"])
    sets = {
        str(name): _bounds(definition, outcomes, scored & (outcomes["set"] == name))
        for name in np.unique(outcomes["set"][scored])
    }
    means: dict[str, list[Bounds]] = defaultdict(list)
    for name, bounds in sets.items():
        for metric in _means_over(name, sets):
            means[metric].append(bounds)
    return {
        metric: tuple(np.mean(parts, axis=0).tolist())
        for metric, parts in means.items()
        if metric in metrics
    }


def _means_over(name: str, sets: Collection[str]) -> set[str]:
    """Return the names that the kinds give to unweighted means in which a probe set has a part."""
    runs = {other.partition(" ")[0] for other in sets}
    if "clean" in runs and any("/" in run for run in runs):  # Robustness: "DAMAGE/LEVEL SET".
        run = name.partition(" ")[0]
        groups = [run, run.partition("/")[0], *([MEAN] if run != "clean" else [])]
        return {f"rank1/{group}" for group in groups}
    groups = [name, *([MEAN] if MEAN not in sets else []), *([""] if len(sets) == 1 else [])]
    usual = {metric_name(rate, group) for rate in ("rank1", "accuracy") for group in groups}
    return usual | {f"{name}/accuracy"}


def _bounds(definition: Mapping[str, Any], outcomes: Outcomes, probes: NDArray[Any]) -> Bounds:
    credit = outcomes["credit"][probes]
    label = definition.get("per") or definition.get("mean_over")
    if not label or "gallery_credit" not in outcomes:
        return (float(credit.mean()),) * 2
    names = [name.split("/") for name in outcomes["probe"][probes].tolist()]
    uneven = definition.get("per") and definition.keys() & {"unenrolled", "exclude_same"}
    if label != "view" or uneven or any(len(name) != 3 for name in names):
        return float(credit.min()), float(credit.max())

    views, nearest = np.array([name[-1] for name in names]), outcomes["nearest"][probes]
    means, cells = [], []
    for view in np.unique(views):
        searched = (nearest[views == view] >= 0).any(axis=0) & (outcomes["galleries"] != view)
        means.append(credit[views == view].mean())
        cells.append(max(searched.sum(), 1))  # Every cell counts the same.
    return (float(np.average(means, weights=cells)),) * 2
