"""Checking what a model returns. `where` is `file:line: method()`, for messages."""

import numpy as np

from ...arrays import Floats, Ints
from ...files.limits import EMBEDDING_VALUES
from ..failures import ModelError


def as_embedding(output: object, where: str) -> Floats:
    """Return `[parts, channels]`."""
    array = _finite(output, where)
    if array.ndim not in (1, 2) or not 0 < array.size <= EMBEDDING_VALUES:
        raise ModelError(
            f"{where} returned the shape {list(array.shape)}",
            f"Return [channels] or [parts, channels], with 1 to {EMBEDDING_VALUES:,} values.",
        )
    return np.atleast_2d(array)


def as_scores(output: object, classes: int, length: int, frames: Ints | None, where: str) -> Floats:
    """Return `[1, classes]` for a walk, or `[frames, classes]` for the frames asked for."""
    array = _finite(output, where)
    if array.shape not in ((classes,), (length, classes)):
        raise ModelError(
            f"{where} returned the shape {list(array.shape)}",
            f"Return [classes] or [frames, classes]; train.classes has {classes}.",
        )
    if frames is None:
        return np.atleast_2d(array).mean(axis=0, keepdims=True)
    return np.broadcast_to(array, (length, classes))[frames]


def as_similarities(output: object, shape: tuple[int, int], where: str) -> Floats:
    """Return a number for each pair of outputs."""
    array = _finite(output, where)
    if array.shape != shape:
        raise ModelError(
            f"{where} returned the shape {list(array.shape)}",
            f"Return a number for every pair: here, {list(shape)}.",
        )
    return array


def check_alike(
    shape: tuple[int, ...], expected: tuple[int, ...], where: str, index: int | None = None
) -> None:
    if shape != expected:
        raise ModelError(
            f"{where} changed its shape from {list(expected)} to {list(shape)}",
            "Every walk's embedding must have the same shape: pool over the frames.",
            index,
        )


def _finite(output: object, where: str) -> Floats:
    try:
        array = np.asarray(output)
    except (ValueError, TypeError, RuntimeError):
        array = np.array(None)
    if array.dtype.kind not in "buif":
        what = (
            "None" if output is None else f"a {type(output).__name__} that isn't all real numbers"
        )
        raise ModelError(f"{where} returned {what}", "Return a NumPy array or a torch tensor.")
    # A copy, since a model may reuse its buffer; and no narrower than it was, to keep ranks exact.
    array = array.astype(np.float32 if np.can_cast(array.dtype, np.float32) else np.float64)
    if not np.isfinite(array).all():
        raise ModelError(f"{where} returned {'NaN' if np.isnan(array).any() else 'an infinity'}")
    return array
