"""When two stored runs count as having the same outputs."""

import io
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..metrics.plugins.names import NOTE_START, plugin_name
from .db.tables import Result

SCORE_TOLERANCE = 1e-9
"""Another processor adds the same credits with other rounding."""
SUMMARY_CHANNELS = 16
SUMMARY_TOLERANCE = 1e-3
"""Relative. Other batches or threads change the last digits of a model's outputs."""


def summarise_outputs(values: Floats, rows: Ints) -> list[float]:
    """Return the mean magnitude of a few channels over some rows. It describes no single person."""
    flat = values.reshape(len(values), -1)
    channels = np.linspace(0, flat.shape[1], SUMMARY_CHANNELS, endpoint=False)
    # Offset at random, or the channels of an image could all lie on its empty edge.
    channels += np.random.RandomState(0).rand(SUMMARY_CHANNELS) * flat.shape[1] / SUMMARY_CHANNELS
    chosen = flat[np.ix_(rows, channels.astype(int))].astype(float)
    return [float(mean) for mean in np.abs(chosen).mean(axis=0)]


def same_outputs(first: Result, second: Result) -> bool:
    """Tell whether two runs on one board have the same scores, for every subject too.

    Intervals are left out, since they follow from the scores. Two different models may both be
    right on every probe, so the summaries of the outputs must agree too, where both have one.
    """
    # A plug-in's score may change for reasons of its own, which says nothing about the model.
    shared = [name for name in first.metrics if name in second.metrics and not plugin_name(name)]
    values = [[result.metrics[name][0] for name in shared] for result in (first, second)]
    if not shared or not _close(*values):
        return False
    summaries = first.output_summary, second.output_summary
    if all(summaries) and not _close(*summaries, relative=SUMMARY_TOLERANCE, absolute=0):
        return False
    if first.sums == second.sums:
        return True
    ours, theirs = open_arrays(first.sums), open_arrays(second.sums)
    return all(
        _close(ours[name], theirs[name]) for name in shared if name in ours and name in theirs
    )


def same_statistics(first: Result, second: Result) -> bool:
    """Tell whether two runs with the same outputs also have the same metrics and intervals."""
    if first.metrics.keys() != second.metrics.keys():
        return False
    if open_arrays(first.sums).keys() != open_arrays(second.sums).keys():
        return False
    if _plugin_notes(first) != _plugin_notes(second):
        return False
    if bool(first.draws) != bool(second.draws):
        return False
    numbers = [[result.metrics[name] for name in first.metrics] for result in (first, second)]
    return _close(*numbers, absolute=1e-6)


def _plugin_notes(result: Result) -> list[str]:
    return [note for note in result.notes if note.startswith(NOTE_START)]


def distinct_runs(results: Sequence[Result]) -> list[Result]:
    """Return the first of each set of runs with the same outputs."""
    distinct: list[Result] = []
    for result in results:
        if not any(same_outputs(result, other) for other in distinct):
            distinct.append(result)
    return distinct


@lru_cache(maxsize=64)
def open_arrays(archive: bytes) -> Any:
    """Open an `.npz`. A comparison reads many metrics from a few, so those are kept open."""
    return np.load(io.BytesIO(archive))


def _close(
    first: Any, second: Any, *, relative: float = 0, absolute: float = SCORE_TOLERANCE
) -> bool:
    ours, theirs = np.asarray(first, float), np.asarray(second, float)
    return ours.shape == theirs.shape and np.allclose(
        ours, theirs, relative, absolute, equal_nan=True
    )
