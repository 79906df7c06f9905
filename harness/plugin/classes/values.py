"""Writing a value as Python text, either to build it again or to compare it with another."""

import ast
import copyreg
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ...hashing import fingerprint
from ...identity.parameters import canonical
from .definitions import closure, function_node, is_unimportable, unwrapped

MOST_VALUES = 1000
"""A larger value may be weights or data, which don't belong in a source that is published."""
LONGEST_TEXT = 20_000
RESTORE = '''def _restored(value, state=None, items=(), pairs=()):
    """Give a new object the contents that it had when it was submitted, as pickle does."""
    if state is not None and hasattr(value, "__setstate__"):
        value.__setstate__(state)
    elif state is not None:
        for attributes in state if isinstance(state, tuple) else [state]:
            for name, attribute in (attributes or {}).items():
                object.__setattr__(value, name, attribute)
    for item in items:
        value.append(item)
    for key, item in pairs:
        value[key] = item
    return value'''


class UnwritableError(Exception):
    """A value can't be written as text. The argument says why, such as "it is too large"."""


class _Writer(ABC):
    """Writes plain values as literals, and other objects in the way that pickle would save them."""

    def write(self, value: Any) -> str:
        kind, torch = type(value), sys.modules.get("torch")
        if kind is float and not math.isfinite(value):
            return f'float("{value}")'
        if value is None or kind in (bool, int, float, str, bytes, range):
            return repr(value)
        if kind is list:
            return f"[{self._items(value)}]"
        if kind is tuple:
            return f"({self._items(value)}{',' if len(value) == 1 else ''})"
        if kind in (set, frozenset):
            return f"{kind.__name__}([{', '.join(sorted(map(self.write, value)))}])"
        if kind is dict:
            pairs = (f"{self.write(key)}: {self.write(item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
        if kind is np.ndarray or isinstance(value, np.generic) or (torch and kind is torch.Tensor):
            return self._array(value)
        is_method = isinstance(value, BuiltinFunctionType) and not import_path(value)
        has_name = isinstance(value, type | FunctionType | BuiltinFunctionType | ModuleType)
        if (has_name and not is_method) or (callable(value) and hasattr(value, "__wrapped__")):
            return self._named(value)
        return self._object(value)

    def _items(self, values: Iterable[Any]) -> str:
        return ", ".join(map(self.write, values))

    def _object(self, value: Any) -> str:
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:  # A class may raise anything here.
            raise UnwritableError(f"it holds a {type(value).__name__}") from None
        if isinstance(reduced, str):
            return self._named(value, reduced)
        padded: list[Any] = [*reduced, None, None, None]
        build, arguments, state, items, pairs = padded[:5]
        text = f"{self.write(build)}({self._items(arguments)})"
        contents = {"state": state, "items": items and list(items), "pairs": pairs and list(pairs)}
        given = [
            f"{name}={self.write(part)}"
            for name, part in contents.items()
            if part is not None and (name == "state" or part)
        ]
        return f"_restored({text}, {', '.join(given)})" if given else text

    @abstractmethod
    def _array(self, value: Any) -> str: ...

    @abstractmethod
    def _named(self, value: Any, name: str | None = None) -> str:
        """Write a module, a class, a function or another object that is known by its name."""


class ExpressionWriter(_Writer):
    """Writes one value as an expression that builds it.

    Args:
        folder: The submission's folder. Paths in it are written relative to it.
        need_module: It is called with each module that the expression needs, by its dotted name.
        need_definition: It is called with each class or function that can't be imported, and
            returns the text that stands for it.
    """

    def __init__(
        self,
        folder: Path,
        need_module: Callable[[str], object],
        need_definition: Callable[[Any], str],
    ) -> None:
        self._folder, self._need_module, self._need_definition = (
            folder,
            need_module,
            need_definition,
        )
        self._count = 0

    def write(self, value: Any) -> str:
        self._count += 1
        is_long = isinstance(value, str | bytes) and len(value) > LONGEST_TEXT
        if is_long or self._count > MOST_VALUES:
            raise UnwritableError(f"it is too large (the limit is {MOST_VALUES:,} values)")
        if not isinstance(value, Path):
            return super().write(value)
        self._need_module("pathlib")
        if value.is_relative_to(self._folder):
            return f"(pathlib.Path(__file__).parent / {str(value.relative_to(self._folder))!r})"
        return f"pathlib.Path({str(value)!r})"

    def _array(self, value: Any) -> str:
        if math.prod(value.shape) > MOST_VALUES:
            raise UnwritableError(f"it is too large (the limit is {MOST_VALUES:,} values)")
        numbers = self.write(value.tolist())
        shape = f".reshape({tuple(value.shape)})" if 0 in value.shape else ""
        if isinstance(value, np.ndarray | np.generic):
            self._need_module("numpy")
            scalar = "[()]" if isinstance(value, np.generic) else ""
            return f"numpy.array({numbers}, {str(value.dtype)!r}){shape}{scalar}"
        self._need_module("torch")
        device = "" if value.device.type == "cpu" else f", device={value.device.type!r}"
        return f"torch.tensor({numbers}, dtype={value.dtype}{device}){shape}"

    def _named(self, value: Any, name: str | None = None) -> str:
        if is_unimportable(value):
            return self._need_definition(value)
        if isinstance(value, ModuleType):
            self._need_module(value.__name__)
            return value.__name__
        if not (path := import_path(value, name)):
            raise UnwritableError(
                f"it holds {getattr(value, '__name__', 'an object')}, which can't be imported"
            )
        if path[0] == "builtins":
            return path[1]
        self._need_module(path[0])
        return ".".join(path)


class ContentWriter(_Writer):
    """Writes a text that two values share if they have the same code and the same contents.

    Args:
        outer: Variables to leave out of closures, since they are compared by themselves.
    """

    def __init__(self, outer: dict[str, Any]) -> None:
        self._outer = outer
        self._open: list[int] = []

    def members(self, cls: type) -> dict[str, str]:
        """Return the text of a class's bases, and of each attribute that is not Python's own."""
        self._open.append(id(cls))
        found = {"the base class": self.write(cls.__bases__)} | {
            name: self.write(value)
            for name, value in vars(cls).items()
            if isinstance(value, FunctionType) or not (name[0] == name[-1] == "_")
            if name not in ("_abc_impl", "__annotate_func__")
        }
        self._open.pop()
        return found

    def write(self, value: Any) -> str:
        if id(value) in self._open:
            return "..."
        self._open.append(id(value))
        try:
            if isinstance(value, property):
                return self.write([value.fget, value.fset])
            if isinstance(value, classmethod | cached_property):
                return self.write(getattr(value, "func", None) or value.__func__)  # type: ignore[union-attr]
            return super().write(value)
        except UnwritableError:  # Such as a lock that a class's body made.
            return type(value).__name__
        finally:
            self._open.pop()

    def _array(self, value: Any) -> str:
        return fingerprint(canonical(value))

    def _named(self, value: Any, name: str | None = None) -> str:
        if isinstance(value, ModuleType):
            return value.__name__
        if not is_unimportable(value) and (path := import_path(value, name)):
            return ".".join(path)
        if isinstance(value, type):
            return f"class {value.__name__} {sorted(self.members(value).items())}"
        if not isinstance(value, FunctionType):
            return f"{type(value).__name__}({self.write(getattr(value, '__wrapped__', name))})"
        own = {n: v for n, v in closure(value).items() if self._outer.get(n, self) is not v}
        node = function_node(value) if is_unimportable(unwrapped(value)) else None
        code = ast.dump(node) if node else value.__code__.co_name
        return code + self.write([value.__defaults__, value.__kwdefaults__, own, vars(value)])


def import_path(value: Any, name: str | None = None) -> tuple[str, str] | None:
    """Return the shortest module that has an object, and its name there. None has no import."""
    name = name or getattr(value, "__name__", None)
    parts = str(getattr(value, "__module__", None) or type(value).__module__).split(".")
    for end in range(1, len(parts) + 1):
        module = ".".join(parts[:end])
        if name and getattr(sys.modules.get(module), name, None) is value:
            return module, name
    return None
