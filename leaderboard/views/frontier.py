"""The chart of accuracy against cost, with its Pareto frontier."""

import math
from collections import Counter
from collections.abc import Sequence

from ...harness.plurals import counted
from ...harness.results.entries import Entry, title
from ...harness.results.ranking import Ranking
from ...harness.results.report.charts import COLOURS, Spec, field, plot
from ...harness.results.report.formatting import cost_columns
from .blocks import Plots, View
from .legend import legend
from .markup import aside

COSTS = {
    "seconds_a_walk": "Milliseconds a walk",
    "seconds_a_frame": "Milliseconds a frame",
    "parameters": "Parameters",
    "flops_a_walk": "FLOPs a walk",
    "training_seconds": "Seconds of training",
    "embedding_size": "Values in an embedding",
}
MOST_NAMED = 14


def costs_of(entries: Sequence[Entry], least: int = 1) -> dict[str, str]:
    """Return the costs that at least so many entries have."""
    counts = Counter(key for entry in entries for key, cost in entry.first.cost.items() if cost)
    return {key: name for key, name in COSTS.items() if counts[key] >= least}


def frontier(entries: Sequence[Entry], metric: str, cost: str) -> list[Entry]:
    """Return the entries that no cheaper one equals. Times are compared only on one hardware."""
    best: dict[str, float] = {}
    kept = []
    signed_score = {
        entry: entry.estimate(metric).value * (1 if entry.scale(metric).higher_is_better else -1)
        for entry in entries
    }
    for entry in sorted(entries, key=lambda e: (e.first.cost[cost], -signed_score[e])):
        hardware, value = _hardware(entry, cost), signed_score[entry]
        if hardware not in best or value > best[hardware]:
            best[hardware] = value
            kept.append(entry)
    return kept


def _hardware(entry: Entry, cost: str) -> str:
    return entry.hardware if "seconds" in cost else ""


def _with_room_for_label(entries: Sequence[Entry], metric: str, cost: str) -> list[Entry]:
    """Return the entries whose labels would not overlap an earlier one's."""
    spots = {e: (math.log(e.first.cost[cost]), e.estimate(metric).value) for e in entries}
    xs, ys = zip(*spots.values(), strict=True)
    across, down = 0.04 * (max(xs) - min(xs)), 0.05 * max(ys)
    kept: dict[Entry, tuple[float, float]] = {}
    for entry, (x, y) in spots.items():
        if all(abs(x - left) > across or abs(y - top) > down for left, top in kept.values()):
            kept[entry] = x, y
    return list(kept)


def against_cost(ranking: Ranking, cost: str) -> View:
    metric = ranking.metrics[0]
    entries = [entry for entry in ranking.entries if entry.first.cost.get(cost)]
    on_frontier = frontier(entries, metric, cost)
    others = entries if len(entries) <= MOST_NAMED else []
    labelled = _with_room_for_label([*reversed(on_frontier), *others], metric, cost)
    rows = [
        {
            "entry": entry.label,
            "cost": entry.first.cost[cost] * (1000 if cost.startswith("seconds_a") else 1),
            **vars(entry.estimate(metric)),
            "hardware": _hardware(entry, cost),
            "timed on": cost_columns(entry.first.cost)["hardware"],
            "place": "on the frontier" if entry in on_frontier else "behind it",
            "label": ranking.rank_text(entry) if entry in labelled else "",
        }
        for entry in entries
    ]
    shape = "%" if ranking.scale.is_fraction else "~g"
    x_axis = {
        "title": COSTS[cost],
        "format": ",.3~r" if "seconds" in cost else ".3~s",
        "tickCount": 5,
    }
    encoding = {
        "x": field("cost", scale={"type": "log", "padding": 50, "nice": False}, axis=x_axis),
        "y": field("value", axis={"title": metric, "format": shape}, scale={"zero": True}),
    }
    name = f"{COSTS[cost]} and {metric}, on {title(entries[0].board)}"
    layers = _layers(".1%" if ranking.scale.is_fraction else ".4~g")
    yield Plots([plot(name, rows, layers, encoding=encoding, height=380)], across=1)
    yield legend([(ranking.rank_text(e), e.label) for e in entries if e in labelled])
    text = "A point's number is its rank. No cheaper entry scores as well as one on the frontier."
    if len({row["hardware"] for row in rows}) > 1:
        text += " Each kind of hardware has a frontier of its own."
    if absent := len(ranking.entries) - len(entries):
        text += f" Left out for having no such cost: {counted(absent, 'entry', 'entries')}."
    yield aside(text)


def _layers(score_format: str) -> list[Spec]:
    places = ["on the frontier", "behind it"]
    legend = {"orient": "bottom", "title": None}
    marked: Spec = {
        key: field("place", "nominal", scale={"domain": places, "range": styles}, legend=legend)
        for key, styles in (("color", [COLOURS[0], COLOURS[-1]]), ("shape", ["diamond", "circle"]))
    }
    marked["tooltip"] = [
        field("entry", "nominal"),
        field("value", format=score_format),
        field("cost", format=".3~g"),
        field("timed on", "nominal"),
    ]
    on_it = [{"filter": {"field": "place", "equal": places[0]}}]
    steps = {"type": "line", "interpolate": "step-after", "color": COLOURS[0], "strokeWidth": 1.5}
    names = {"type": "text", "align": "center", "dy": -15, "fontSize": 12, "color": "currentColor"}
    return [
        {"transform": on_it, "mark": steps, "encoding": {"detail": field("hardware", "nominal")}},
        {
            "mark": {"type": "point", "filled": True, "size": 110, "opacity": 0.9},
            "encoding": marked,
        },
        {
            "transform": [{"filter": "datum.label"}],
            "mark": names,
            "encoding": {"text": field("label", "nominal")},
        },
    ]
