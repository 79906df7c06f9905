"""Parameters as JSON from which their exact values can be built again, without a pickle.

Numbers, text and lists stand for themselves. Any other value is `{"type": ..., "value": ...}`.
"""

import enum
import math
import re
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from importlib import import_module
from pathlib import Path, PurePath
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...identity.digests import MOST_SETTINGS
from ...identity.parameters import library_name

FILE, ABSOLUTE_FILE, SAVED_ARRAY, LIBRARY_NAME = "file", "absolute file", "saved array", "name"
_REFERENCES = (FILE, ABSOLUTE_FILE, SAVED_ARRAY)
"""The types whose value is the key of one of the recipe's files."""
_WIDEST_ITEM = 1024


def encode(
    value: Any, file_key: Callable[[str], str | None], save: Callable[[NDArray[Any]], str]
) -> Any:
    """Return a value as JSON, or raise TypeError.

    Args:
        value: A parameter's value.
        file_key: Returns the key of the file that a text names, if it names one.
        save: Stores an array that is large enough to be weights or data, and returns its key.
    """

    def form(value: Any) -> Any:
        kind, torch = type(value), sys.modules.get("torch")
        if kind is str and re.search("[\ud800-\udfff]", value):  # As in an odd file name.
            raise TypeError("invalid text")
        if kind is str and (key := file_key(value)):
            return _typed(ABSOLUTE_FILE if value.startswith(("/", "~")) else FILE, key)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return list(map(form, value))
        if kind in (tuple, set, frozenset):
            return _typed(kind.__name__, form(list(value)))
        if kind in (dict, OrderedDict):
            return _typed(kind.__name__, form([list(item) for item in value.items()]))
        if kind in (range, slice):
            return _typed(kind.__name__, form([value.start, value.stop, value.step]))
        if kind in (float, complex, Decimal):
            return _typed(kind.__name__, str(value))
        if kind is Fraction:
            return _typed("Fraction", [value.numerator, value.denominator])
        if kind is bytes and len(value) <= MOST_SETTINGS:
            return _typed("bytes", value.hex())
        if isinstance(value, PurePath):
            return _typed("Path", form(str(value)))
        if isinstance(value, np.dtype):
            return _typed("dtype", value.str)
        if isinstance(value, np.generic):
            return _typed("scalar", form(np.asarray(value)))
        if kind in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            if _is_plain(value.dtype) and value.size <= MOST_SETTINGS:
                items = form(value.ravel().tolist())
                return _typed("array", [value.dtype.str, list(value.shape), items])
            return _typed(SAVED_ARRAY, save(value))
        if torch and isinstance(value, torch.Tensor):
            return _typed("tensor", form(value.detach().cpu().numpy()))
        if torch and isinstance(value, torch.Size):
            return _typed("Size", list(value))
        if torch and isinstance(value, torch.device):
            return _typed("device", str(value))
        if torch and isinstance(value, torch.dtype):
            return _typed(LIBRARY_NAME, str(value))
        if isinstance(value, enum.Enum) and (name := library_name(kind)):
            return _typed(LIBRARY_NAME, f"{name}.{value.name}")
        if name := library_name(value):
            return _typed(LIBRARY_NAME, name)
        raise TypeError(kind.__name__)

    return form(value)


def decode(encoded: Any, path: Callable[[str, bool], str]) -> Any:
    """Build a value again. This imports the libraries that it names.

    `path` is given a file's key and whether its path was absolute, and returns its path now.
    """
    if isinstance(encoded, list):
        return [decode(item, path) for item in encoded]
    if not isinstance(encoded, dict):
        return encoded
    kind, value = encoded["type"], encoded["value"]
    if kind == SAVED_ARRAY:
        return np.load(path(value, True), allow_pickle=False)
    if kind in _REFERENCES:
        return path(value, kind == ABSOLUTE_FILE)
    return _BUILDERS[kind](decode(value, path))


def file_keys(encoded: Any) -> list[str]:
    """Return the keys of the files that a value refers to."""
    return [str(part.get("value")) for part in _parts(encoded) if part.get("type") in _REFERENCES]


def may_name_code(encoded: Any) -> bool:
    """Tell whether a value names a function or a class, or has a text that could be an address."""
    is_word = re.compile(r"[\w<>|+-]*").fullmatch
    return names_library(encoded) or not all(map(is_word, texts_in(encoded)))


def names_library(encoded: Any) -> bool:
    """Tell whether building a value imports a module that the value chooses."""
    return any(part.get("type") == LIBRARY_NAME for part in _parts(encoded))


def texts_in(encoded: Any) -> list[str]:
    """Return the user's texts in a value."""
    if isinstance(encoded, list):
        return [text for item in encoded for text in texts_in(item)]
    if isinstance(encoded, dict) and encoded.get("type") not in _REFERENCES:
        return texts_in(encoded.get("value"))
    return [encoded] if isinstance(encoded, str) else []


def with_texts(encoded: Any, change: Callable[[str], str]) -> Any:
    """Return a value with each of the user's texts changed."""
    if isinstance(encoded, list):
        return [with_texts(item, change) for item in encoded]
    if isinstance(encoded, dict) and encoded.get("type") not in _REFERENCES:
        return encoded | {"value": with_texts(encoded.get("value"), change)}
    return change(encoded) if isinstance(encoded, str) else encoded


def with_file_keys(encoded: Any, keys: Mapping[str, str]) -> Any:
    """Return a value that refers to its files by other keys."""
    if isinstance(encoded, list):
        return [with_file_keys(item, keys) for item in encoded]
    if not isinstance(encoded, dict):
        return encoded
    value, is_key = encoded.get("value"), encoded.get("type") in _REFERENCES
    return encoded | {"value": keys[str(value)] if is_key else with_file_keys(value, keys)}


def _parts(encoded: Any) -> Iterator[dict[str, Any]]:
    if isinstance(encoded, dict):
        yield encoded
        yield from _parts(encoded.get("value"))
    for item in encoded if isinstance(encoded, list) else ():
        yield from _parts(item)


def _typed(kind: str, value: Any) -> dict[str, Any]:
    return {"type": kind, "value": value}


def _is_plain(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biufcU" and dtype.itemsize <= _WIDEST_ITEM


def _array(dtype: str, shape: list[int], items: list[Any]) -> NDArray[Any]:
    if not _is_plain(np.dtype(dtype)) or np.size(items) > MOST_SETTINGS:
        raise ValueError("it is no small array of numbers or text")
    return np.array(items, dtype).reshape(shape)


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    **{
        kind.__name__: kind
        for kind in (tuple, set, frozenset, dict, OrderedDict, float, complex, Decimal, Path)
    },
    "range": lambda ends: range(*ends),
    "slice": lambda ends: slice(*ends),
    "Fraction": lambda pair: Fraction(int(pair[0]), int(pair[1])),
    "bytes": bytes.fromhex,
    "dtype": np.dtype,
    "scalar": lambda array: array[()],
    "array": lambda parts: _array(*parts),
    "tensor": lambda array: import_module("torch").from_numpy(array),
    "Size": lambda sides: import_module("torch").Size(sides),
    "device": lambda name: import_module("torch").device(name),
    LIBRARY_NAME: resolve_name,
}
