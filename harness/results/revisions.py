"""Keeping a result's extra metrics when the same outputs are scored again without them."""

import io
from typing import Any

import numpy as np

from ..metrics.plugins.names import plugin_name
from .db.tables import Detail, Result
from .equality import open_arrays


def kept_metrics(stored: Result, new: Result) -> list[str]:
    """Return the stored plug-in metrics of which the new run has no definition at all."""
    measured = {None, *map(plugin_name, new.metrics)}
    return [name for name in stored.metrics if plugin_name(name) not in measured]


def result_changes(stored: Result, new: Result, kept: list[str]) -> dict[str, Any]:
    """Return the columns of the new result, with the `kept` metrics of the stored one added."""
    return {
        "metrics": new.metrics | {name: stored.metrics[name] for name in kept},
        "scales": new.scales | {name: s for name, s in stored.scales.items() if name in kept},
        "sums": _merged(new.sums, stored.sums, kept),
        "draws": _merged(new.draws, stored.draws, kept),
    }


def kept_tables(stored: Detail, kept: list[str]) -> list[dict[str, Any]]:
    """Return the stored tables that show the `kept` metrics."""
    return [
        table
        for table in stored.tables
        if any(name in kept for row in table["rows"].values() for name in row)
    ]


def _merged(new: bytes, stored: bytes, kept: list[str]) -> bytes:
    older = {name: open_arrays(stored)[name] for name in kept if name in open_arrays(stored)}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **open_arrays(new), **older)
    return buffer.getvalue()
