"""The measures and limits of the preflight, which checks that a model's outputs are repeatable."""

import numpy as np

from ..arrays import Floats, Ints

TOLERATED = 0.055
"""A share of the distance between walks. bfloat16's rounding is about 2%, and padding 15%."""
TOLERATED_IN_FLOAT32 = 0.005
"""The same share on a CPU in float32, where rounding is about 0.001%."""
TOLERATED_FROM_OPTIMISER = 0.001
"""The same share between the optimised and the plain model in float32. Rounding is up to 0.01%."""

WALKS = 8

CAUSES = {
    "repeat": (
        "when it was computed again",
        "It depends on chance or on earlier calls. Draw random numbers from walk.rng, keep no "
        "state between inputs, and hold networks as attributes so that dropout is turned off.",
    ),
    "later": (
        "after the model had been called more often",
        "It keeps something from earlier calls, such as running statistics or a counter. Compute "
        "statistics in fit(), and change no attribute after that.",
    ),
    "batch": (
        "with the other walks in its batch",
        "The usual causes are padding that reaches the pooling, cropping to the batch's shortest "
        "walk, or statistics over the batch. Mask the padding, or take one walk at a time. If "
        "the model computes in 16 bits, say so in its `precision`.",
    ),
    "instance": (
        "on another instance of the model",
        "Its weights are drawn by chance. Seed any generator that __init__ makes; `random`, "
        "`np.random` and torch are seeded for you.",
    ),
}
"""For each way to fail the preflight: when the output changed, and the advice to give."""


def rounding(outputs: Floats, metric: str) -> float:
    """Return how far float32's rounding may move an output, as with another number of threads."""
    return 3e-6 * float(_lengths(_points(outputs, metric)).max())


def tolerance(outputs: Floats, metric: str, precision: str, device: str) -> float:
    """Return how far an output may move, in another batch or on another worker."""
    widest = TOLERATED * spacing(outputs, metric)
    if precision != "float32" or device != "cpu":
        return widest
    # An untrained network may give outputs so alike that rounding is a large part of their spacing.
    narrow = TOLERATED_IN_FLOAT32 * spacing(outputs, metric)
    return min(max(narrow, 10 * rounding(outputs, metric)), widest)


def optimiser_tolerance(outputs: Floats, metric: str, precision: str) -> float:
    """Return how far the optimiser may move an output.

    If outputs are so alike that its rounding could reorder their matches, the model runs plainly.
    """
    between = spacing(outputs, metric)
    if precision != "float32":
        return TOLERATED * between
    narrow = max(TOLERATED_FROM_OPTIMISER * between, 10 * rounding(outputs, metric))
    return min(narrow, TOLERATED_IN_FLOAT32 * between)


def choose(lengths: Ints, count: int = WALKS) -> Ints:
    """Return a few walks from the shortest to the longest, since padding shows between those."""
    order = np.argsort(lengths, kind="stable")
    return order[np.unique(np.linspace(0, len(order) - 1, count).round().astype(int))]


def spacing(outputs: Floats, metric: str) -> float:
    """Return the median distance between outputs, or a rounding error if they are all alike."""
    points = _points(outputs[np.unique(np.linspace(0, len(outputs) - 1, 32).astype(int))], metric)
    gaps = [_lengths(points[first + 1 :] - points[first]) for first in range(len(points))]
    between = np.concatenate(gaps)
    median = float(np.median(between[between > 0])) if between.any() else 0.0
    return max(median, 1e-5 * float(_lengths(points).max()), np.finfo(float).tiny)


def change(before: Floats, after: Floats, metric: str) -> float:
    """Return the largest distance between an output before and after."""
    if before.shape != after.shape:
        return np.inf
    return float(_lengths(_points(before, metric) - _points(after, metric)).max())


def _points(outputs: Floats, metric: str) -> Floats:
    points = np.asarray(outputs, dtype=np.float64).reshape(len(outputs), -1, outputs.shape[-1])
    if metric == "cosine":
        # The chord, since cosine distance grows with a change's square and would hide small ones.
        norms = np.linalg.norm(points, axis=-1, keepdims=True)
        return np.divide(points, norms, out=np.zeros_like(points), where=norms > 0)
    return points


def _lengths(vectors: Floats) -> Floats:
    lengths: Floats = np.linalg.norm(vectors, axis=-1).mean(axis=-1)
    return lengths
