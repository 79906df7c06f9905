"""The format of all that leaves a sandbox: JSON, and then the raw bytes of its arrays.

The reader is told which type to expect, and builds nothing else. No name in a message is ever
imported or called.
"""

import dataclasses
import json
import math
import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import PurePath
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from ..files.limits import NESTING

HEADER = struct.Struct("<QQ")
"""The sizes of a message's JSON and of its raw bytes."""
JSON_BYTES = 4 * 2**20

_DTYPES = ("float32", "float64", "uint8", "int64", "bool")
_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_hints = cache(get_type_hints)


class MalformedError(ValueError):
    """A message is not what was asked for. The text never repeats any of the message."""


def plain_text(text: str) -> str:
    """Return text without the characters that control a terminal, or that can't be stored."""
    return _NOT_TEXT.sub("", text)


def encode(kind: str, value: Any) -> list[bytes]:
    """Return the pieces of a message."""
    raw: list[bytes] = []

    def form(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            raw.append(value.tobytes())
            return {"array": [value.dtype.name, value.shape]}
        if isinstance(value, bytes):
            raw.append(value)
            return {"bytes": len(value)}
        if dataclasses.is_dataclass(value):
            return {"fields": [form(getattr(value, f.name)) for f in dataclasses.fields(value)]}
        if isinstance(value, Mapping):
            return {"pairs": [[form(key), form(item)] for key, item in value.items()]}
        if isinstance(value, list | tuple | set | frozenset):
            return [form(item) for item in value]
        if isinstance(value, np.generic):
            return value.item()
        return str(value) if isinstance(value, PurePath) else value

    text = json.dumps([kind, form(value)]).encode()
    return [HEADER.pack(len(text), sum(map(len, raw))) + text, *raw]


def decode(text: bytes | bytearray, raw: bytes | bytearray, types: Mapping[str, Any]) -> Any:
    """Return a message's value, which has the type that `types` gives for its kind."""
    try:
        kind, data = json.loads(text)
        return _Reader(raw).read(types[kind], data, NESTING)
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        raise MalformedError("it is not of the type that was asked for") from None


class _Reader:
    """Builds values of given types. Each takes the raw bytes that come next."""

    def __init__(self, raw: bytes | bytearray) -> None:
        self._raw = memoryview(raw)

    def read(self, hint: Any, data: Any, depth: int) -> Any:
        if not depth:
            raise ValueError
        origin, parts = get_origin(hint) or hint, get_args(hint)
        origin = get_origin(getattr(origin, "__value__", None)) or origin  # A `type` statement's.

        def each(hints: Any, items: Any) -> list[Any]:
            if not isinstance(items, list):
                raise TypeError
            hints = hints if isinstance(hints, list) else [hints] * len(items)
            return [self.read(h, item, depth - 1) for h, item in zip(hints, items, strict=True)]

        if origin in (Union, UnionType):
            for part in parts:
                with suppress(ValueError, TypeError, KeyError):
                    return self.read(part, data, depth - 1)
        elif origin is Any:
            kinds: dict[type, Any] = {list: list[Any], dict: dict[str, Any]}
            is_large = type(data) is int  # Nothing is computed from it.
            return data if is_large else self.read(kinds.get(type(data), type(data)), data, depth)
        elif origin is Literal:
            return parts[parts.index(data)]
        elif origin is str and type(data) is str:
            return plain_text(data)
        elif origin in (int, float) and type(data) in (int, origin):
            if math.isfinite(data) and (type(data) is float or abs(data) < 2**63):
                return data
        elif origin in (bool, NoneType, None) and type(data) is (origin or NoneType):
            return data
        elif origin is bytes:
            return bytes(self._take(self.read(int, data["bytes"], 1)))
        elif origin is np.ndarray:
            dtype, shape = each([Literal[_DTYPES], list[int]], data["array"])
            if min(shape, default=0) >= 0 and len(shape) <= NESTING:
                content = self._take(math.prod(shape) * np.dtype(dtype).itemsize)
                return np.frombuffer(content, dtype).reshape(shape).copy()
        elif origin is dict:
            return dict(each(tuple[parts], data["pairs"]))  # type: ignore[valid-type]
        elif origin is tuple and parts[-1] is not Ellipsis:
            return tuple(each(list(parts), data))
        elif origin in (list, tuple, set, frozenset):
            return origin(each(parts[0], data))
        elif isinstance(origin, type) and dataclasses.is_dataclass(origin):
            names = [field.name for field in dataclasses.fields(origin)]
            values = each([_hints(origin)[name] for name in names], data["fields"])
            return origin(**dict(zip(names, values, strict=True)))
        elif hasattr(origin, "_fields"):  # A named tuple.
            return origin(*each(list(_hints(origin).values()), data))
        raise ValueError

    def _take(self, size: int) -> memoryview:
        if not 0 <= size <= len(self._raw):
            raise ValueError
        taken, self._raw = self._raw[:size], self._raw[size:]
        return taken
