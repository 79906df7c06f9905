"""Scores and costs as text, the same in the terminal, on the page and in exports."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ...metrics.scale import Scale
from ...metrics.statistics.intervals import Estimate
from ...plurals import counted
from ..entries import Entry

MOST_NAMED = 5
OLD_STATISTICS = (
    "Scored by gaitbench 0.1.0, which gave too narrow intervals near 100% and no paired test for "
    "AP or tracking. Submit again to update the statistics."
)


def number(value: float | None, scale: Scale, digits: int = 1) -> str:
    """Return a fraction as a percentage with `digits` decimals. Anything else gets one more."""
    if value is None:
        return ""
    if scale.is_fraction:
        return f"{100 * value:z.{digits}f}"
    return f"{value:z.{digits + 1}f}".removesuffix("." + "0" * (digits + 1))


def with_interval(estimate: Estimate, scale: Scale) -> str:
    """Return a score such as `17.1 [12.0, 23.2]`."""
    value = number(estimate.value, scale)
    if estimate.low is None:
        return value
    return f"{value} [{number(estimate.low, scale)}, {number(estimate.high, scale)}]"


def score_text(entry: Entry, metric: str) -> str:
    """Return `17.1 [12.0, 23.2]`, and with several seeds, their standard deviation after it."""
    if not entry.has(metric):
        return ""
    spread, scale = entry.spread(metric), entry.scale(metric)
    text = with_interval(entry.estimate(metric), scale)
    return text if spread is None else f"{text} sd {number(spread, scale)}"


def legend(entries: Sequence[Entry], metrics: Collection[str]) -> str:
    """Say how to read the scores, and whether they have intervals."""
    if any(e.has(name) and e.estimate(name).low is not None for e in entries for name in metrics):
        return "Rates are percentages, with 95% intervals."
    return "Rates are percentages. There are too few subjects for intervals."


def parameters_text(parameters: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in parameters.items())


def board_notes(entries: Sequence[Entry], labels: Mapping[Entry, str] | None = None) -> list[str]:
    """Return each note once. A note that only some entries have names those entries."""
    holders: dict[str, list[str]] = {}
    for entry in entries:
        old = [OLD_STATISTICS] if entry.has_old_statistics else []
        for note in dict.fromkeys([*entry.notes, *old]):
            holders.setdefault(note, []).append(labels[entry] if labels else entry.label)
    notes = []
    for note, names in holders.items():
        more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
        whose = f" ({'; '.join(names[:MOST_NAMED])}{more})"
        notes.append(note if len(names) == len(entries) else f"{note.removesuffix('.')}{whose}.")
    return notes


def file_name(text: str) -> str:
    """Return a text in a form that is safe as a file's name."""
    return re.sub(r"[^\w.]+", "-", text).strip("-.").lower()[:80] or "unnamed"


def cost_columns(cost: dict[str, Any]) -> dict[str, str]:
    """Return `Result.cost` as text, by the columns' headings."""
    shape, hardware = cost.get("embedding_shape"), cost.get("hardware", "")
    if threads := cost.get("threads"):
        hardware += f", {counted(threads, 'thread')}"
    steps = (step for taken in cost.get("optimised", {}).values() for step in taken)
    return {
        "parameters": short_count(cost.get("parameters")),
        "FLOPs a walk": short_count(cost.get("flops_a_walk")),
        "time a walk": duration(cost.get("seconds_a_walk")),
        "time a frame": duration(cost.get("seconds_a_frame")),
        "training time": duration(cost.get("training_seconds")),
        "embedding": " x ".join(f"{side:,}" for side in shape) if shape else "",
        "optimised": ", ".join(dict.fromkeys(steps)),
        "hardware": hardware,
    }


def short_count(count: float | None) -> str:
    """Return a count such as `3.2 M`."""
    if count is None:
        return ""
    power = min((len(str(int(count))) - 1) // 3, 4)
    return f"{count / 1000**power:.3g} {' kMGT'[power]}".strip()


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    for unit, size in (("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= size:
            return f"{seconds / size:.1f} {unit}"
    return f"{1000 * seconds:.3g} ms"
