"""Checks of numbers and labels. Each error names the argument."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...arrays import Floats, Ints, as_array
from ...errors import GaitbenchError
from ...natural_sort import natural_key


def numbers(value: Any, name: str, shape: str, dimensions: tuple[int, ...]) -> Floats:
    """Return finite floats with one of some numbers of dimensions. `shape` describes them."""
    array = as_array(value, name)
    if array.dtype.kind not in "biuf":
        raise GaitbenchError(f"`{name}` must hold real numbers, but its type is {array.dtype}.")
    if array.ndim not in dimensions:
        raise GaitbenchError(f"`{name}` must be {shape}, but its shape is {array.shape}.")
    if array.dtype not in (np.float32, np.float64):
        array = array.astype(np.float32 if array.dtype == np.float16 else np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        suspect = not np.isfinite(array.sum())  # One quick pass, but the sum itself can overflow.
    if suspect and not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(array))[0, 0]
        raise GaitbenchError(
            f"`{name}` has a NaN or an infinity in row {row}. Give finite numbers."
        )
    return array


def labels(value: Any, name: str, count: int, of: str) -> NDArray[np.str_]:
    """Return `count` labels as text, so that 7, 7.0 and "7" are one label."""
    array = as_array(value, name)
    if array.shape != (count,):
        raise GaitbenchError(
            f"`{name}` must have one label for each of the {count:,} {of}, but its shape is "
            f"{array.shape}."
        )
    if (missing := np.flatnonzero(pd.isna(array))).size:
        raise GaitbenchError(f"`{name}` has no label in row {missing[0]}. Give each row one.")
    if array.dtype.kind in "fO":
        whole = [int(x) if isinstance(x, float) and x.is_integer() else x for x in array.tolist()]
        array = np.array(whole, object)
    return array.astype(str)


def encode(texts: NDArray[np.str_]) -> tuple[Ints, list[str]]:
    """Return each label's index in the labels' natural order, which is how boards number them."""
    names = sorted(set(texts.tolist()), key=natural_key)
    return pd.Index(names).get_indexer(pd.Index(texts)), names
