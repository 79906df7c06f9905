"""Figures as text, the same in the terminal, on the page and in exports."""

from typing import Any

from ..metrics.intervals import Estimate
from ..metrics.scorecard import is_rate
from .entries import Entry


def number(value: float | None, metric: str) -> str:
    """Return a rate as a percentage, and anything else as it is."""
    if value is None:
        return ""
    return f"{100 * value:.1f}" if is_rate(metric) else f"{value:.2f}".removesuffix(".00")


def with_interval(estimate: Estimate, metric: str) -> str:
    value = number(estimate.value, metric)
    if estimate.low is None:
        return value
    return f"{value} [{number(estimate.low, metric)}, {number(estimate.high, metric)}]"


def figure(entry: Entry, metric: str) -> str:
    """Return `17.1 [12.0, 23.2]`, and with several seeds, their standard deviation after it."""
    if metric not in entry.names:
        return ""
    spread = entry.spread(metric)
    text = with_interval(entry.estimate(metric), metric)
    return text if spread is None else f"{text} sd {number(spread, metric)}"


def parameters_text(parameters: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in parameters.items())


def cost_columns(cost: dict[str, Any]) -> dict[str, str]:
    shape = cost.get("embedding_shape")
    return {
        "parameters": _scaled(cost.get("parameters")),
        "FLOPs a walk": _scaled(cost.get("flops_a_walk")),
        "time a walk": _duration(cost.get("seconds_a_walk")),
        "time a frame": _duration(cost.get("seconds_a_frame")),
        "training time": _duration(cost.get("training_seconds")),
        "embedding": " x ".join(f"{side:,}" for side in shape) if shape else "",
        "hardware": cost.get("hardware", ""),
    }


def _scaled(count: float | None) -> str:
    if count is None:
        return ""
    power = min((len(str(int(count))) - 1) // 3, 4)
    return f"{count / 1000**power:.3g} {' kMGT'[power]}".strip()


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    for unit, size in (("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= size:
            return f"{seconds / size:.1f} {unit}"
    return f"{1000 * seconds:.3g} ms"
