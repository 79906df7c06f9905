"""The fields of a result that release 0.1.0 didn't store, for the migration and old archives."""

import re
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from ...metrics.scale import ERROR_RATE, RATE_LOST, Scale, error_count
from ..training import TrainingHistory

# That release had a fixed set of metrics, so these lists never grow.
_BY_NAME = {
    "mota": Scale(minimum=None),
    "switches": error_count("switches"),
    "count/mae": error_count("instances"),
}
_BY_FIRST_PART = {
    **dict.fromkeys(["eer", "fnir-fpir-0.1", "fnir-fpir-0.01", "missed"], ERROR_RATE),
    **dict.fromkeys(["false-discovery-rate", "false-negative-rate"], ERROR_RATE),
    **dict.fromkeys(["gap", "loss"], RATE_LOST),
}


def missing_fields(protocol: str, training: str, metrics: Iterable[str]) -> dict[str, Any]:
    """Return the newer fields of a `Result`, from the three of its old ones."""
    history = parse_training(training)
    lent = bool(set(history.fitted_on) - {protocol})
    return {"scales": legacy_scales(metrics), "training_kinds": history.kinds, "lent": lent}


def parse_training(text: str) -> TrainingHistory:
    """Read the sentence in which that release said how a model was trained."""
    parts = text.split("; ")

    def after(start: str) -> tuple[str, ...]:
        return tuple(part.removeprefix(start) for part in parts if part.startswith(start))

    undeclared = parts[-1] == "training data undeclared"
    return TrainingHistory(after("fitted on "), after("trained on "), undeclared)


def hardware_name(text: str) -> str:
    """Return the processor's name, to which that release added the number of threads."""
    return re.sub(r", [\d,]+ threads?$", "", text)


def legacy_scales(metrics: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Return `Result.scales` for a result with these metrics."""
    found = {
        name: _BY_NAME.get(name) or _BY_FIRST_PART.get(name.partition("/")[0]) for name in metrics
    }
    return {name: asdict(scale) for name, scale in found.items() if scale}
