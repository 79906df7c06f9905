"""Reading embeddings and their labels, from a file or from arrays in Python."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...arrays import Floats
from ...errors import GaitbenchError
from ..recordings import LABELS
from .embedding_names import OUTPUTS, Sides, sides_of
from .saved_arrays import Arrays, given_arrays, read_arrays

_ROLES = {"train": "train", "gallery": "gallery", "probe": "probe", "query": "probe"}


@dataclass(frozen=True, eq=False)
class SavedOutputs:
    """A model's outputs for some walks.

    Attributes:
        values: `[walks, parts, channels]`.
        walks: A table of text labels. An absent subject, condition, run or view is empty.
        are_logits: Whether the channels are the scores of classes, and not an embedding.
        unused: The names of the arrays that were not read.
    """

    values: Floats
    walks: pd.DataFrame
    are_logits: bool
    unused: list[str]


def read_embeddings(source: Path | Mapping[Any, Any], *, parts_last: bool) -> SavedOutputs:
    """Read a file, or a mapping from names to arrays."""
    where = describe(source)
    sides: Sides = {}
    unused: list[str] = []

    def choose(names: list[str]) -> list[str]:
        sides.update(sides_of(where, names))
        used = [name for chosen in sides.values() for name in chosen.values()]
        unused.extend(name for name in names if name not in used)
        return used

    if isinstance(source, Path):
        arrays = read_arrays(source, choose)
    else:
        arrays = given_arrays(where, source, choose)
    outputs, tables = [], []
    for side, chosen in sides.items():
        (name,) = (chosen[meaning] for meaning in OUTPUTS if meaning in chosen)
        outputs.append(_with_parts(where, name, arrays.pop(name), parts_last))
        tables.append(_table(where, arrays, chosen, side, len(outputs[-1])))
        _check_finite(where, outputs[-1], tables[-1])
    if outputs[0].shape[1:] != outputs[-1].shape[1:]:
        raise GaitbenchError(
            f"{where}: the gallery is {list(outputs[0].shape)} and the probes are "
            f"{list(outputs[-1].shape)}. Give embeddings of one size, with the walks first."
        )
    values = np.concatenate(outputs) if len(outputs) > 1 else outputs[0]
    walks = pd.concat(tables, ignore_index=True)
    return SavedOutputs(values, walks, "logits" in sides.get("", ()), unused)


def describe(source: Path | Mapping[Any, Any]) -> str:
    """Return what messages call the source."""
    return str(source) if isinstance(source, Path) else "The input"


def _with_parts(where: str, name: str, values: NDArray[Any], parts_last: bool) -> Floats:
    if values.ndim not in (2, 3) or not values.size or values.dtype.kind not in "buif":
        raise GaitbenchError(
            f"{where}: `{name}` is {values.dtype} {list(values.shape)}. "
            "Give numbers, as [walks, channels] or [walks, parts, channels]."
        )
    if values.flags.f_contiguous:  # MATLAB's order, in which a walk's values lie far apart
        values = np.ascontiguousarray(values)
    if values.ndim == 2:
        values = values[:, None]
    elif parts_last:
        values = values.swapaxes(1, 2)
    narrow = np.can_cast(values.dtype, np.float32)
    return values.astype(np.float32, copy=False) if narrow else values


def _table(
    where: str, arrays: Arrays, chosen: dict[str, str], side: str, count: int
) -> pd.DataFrame:
    columns = {meaning: name for meaning, name in chosen.items() if meaning not in OUTPUTS}
    walks = pd.DataFrame({c: _labels(where, n, arrays[n], count) for c, n in columns.items()})
    walks = walks.assign(**{name: "" for name in LABELS if name not in walks})
    if side:
        return walks.assign(role=side)
    if "role" in walks:
        if unknown := sorted(set(walks["role"].str.lower()) - _ROLES.keys()):
            raise GaitbenchError(
                f"{where}: `role` has {unknown[0]!r}. Use train, gallery or probe."
            )
        walks["role"] = walks["role"].str.lower().map(_ROLES)
    return walks


def _check_finite(where: str, values: Floats, walks: pd.DataFrame) -> None:
    for first in range(0, len(values), 1024):
        if not (finite := np.isfinite(values[first : first + 1024]).all(axis=(1, 2))).all():
            row = first + int(finite.argmin())
            raise GaitbenchError(
                f"{where}: embedding {row} (subject {walks['subject'][row]}) holds a NaN or an "
                "infinity. Fix the model that made it."
            )


def _labels(where: str, name: str, values: NDArray[Any], count: int) -> list[str]:
    if values.size != count or count not in values.shape:  # MATLAB saves a list as one row.
        raise GaitbenchError(
            f"{where}: `{name}` is {list(values.shape)}, but there are {count:,} embeddings. "
            "Give one label for each, and put the walks on the embeddings' first axis."
        )
    if values.dtype.kind == "f":
        if not np.isfinite(values).all():
            raise GaitbenchError(f"{where}: `{name}` holds a NaN. Give every walk a label.")
        if (values == values.round()).all() and abs(values).max() < np.float64(2**63):
            values = values.astype(np.int64)
    if values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8", "backslashreplace")
    if values.dtype.kind == "U" and not _is_text(values):
        raise GaitbenchError(f"{where}: `{name}` is not valid Unicode. Save plain text.")
    return [str(value).strip() for value in values.ravel().tolist()]


def _is_text(values: NDArray[Any]) -> bool:
    codes = values.ravel().view(f"{values.dtype.byteorder}u4")
    return not ((codes > 0x10FFFF) | ((codes >= 0xD800) & (codes < 0xE000))).any()
