"""Judging whether a model gives a walk the same output every time."""

import numpy as np

from ..arrays import Floats, Ints

TOLERATED = 0.055
"""Of the distance between walks. bfloat16's rounding is about 2%, and leaking padding 15%."""

WALKS = 8

CAUSES = {
    "repeat": (
        "when it was computed again",
        "It depends on chance or on earlier calls. Draw random numbers from walk.rng, keep no "
        "state between inputs, and hold networks as attributes so that dropout is turned off.",
    ),
    "batch": (
        "with the other walks in its batch",
        "The usual causes are padding that reaches the pooling, cropping to the batch's shortest "
        "walk, or statistics over the batch. Mask the padding, or take one walk at a time.",
    ),
    "instance": (
        "on another instance of the model",
        "Its weights are drawn by chance. Seed any generator that __init__ makes; `random`, "
        "`np.random` and torch are seeded for you.",
    ),
}


def least_noise(precision: str, device: str) -> float:
    """Return the share of `spacing` that rounding may move an output by, though a trial saw none.

    Libraries pick their kernels by a batch's size, and the preflight tries only a few sizes.
    """
    if precision != "float32":
        return TOLERATED / 3
    return 1e-5 if device == "cpu" else 1e-4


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
    """Return how far the output that moved most has moved."""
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
