"""The scales of the metrics that release 0.1.0 stored, for the migration and for old archives.

That release stored no scales, and it had a fixed set of metrics. This list never grows.
"""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from ...metrics.scale import ERROR_RATE, RATE_LOST, Scale, error_count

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


def legacy_scales(metrics: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Return `Result.scales` for a result with these metrics."""
    found = {
        name: _BY_NAME.get(name) or _BY_FIRST_PART.get(name.partition("/")[0]) for name in metrics
    }
    return {name: asdict(scale) for name, scale in found.items() if scale}
