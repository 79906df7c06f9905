"""Checking that a fit continues from the weights that `--init-weights` loaded.

A fit that replaces them without having read them has certainly started from nothing. One that reads
them first may compute the new ones from them, so its result only gets a note.
"""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import xxhash

from ...errors import GaitbenchError
from ..class_attributes import replaced_attributes
from ..torch_support import to_numpy
from .arrays import Named, named_arrays
from .attributes import own_attributes


class InitialWeights:
    """The arrays that were loaded into a model before its fit. At first there are none."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._arrays: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    @contextmanager
    def loading(self, model: Any) -> Iterator[None]:
        """Find the attributes whose arrays this block changes. The others are constants."""
        before = {name: _digest(arrays) for name, arrays in _arrays_by_attribute(model).items()}
        yield
        for name, arrays in _arrays_by_attribute(model).items():
            if arrays and _digest(arrays) != before.get(name):
                self._names.add(name)
                self._arrays.update({id(array): array for array in arrays.values()})

    @contextmanager
    def required(self, model: Any) -> Iterator[None]:
        """Raise as soon as this block has replaced all those attributes, and read none of them."""
        unread = set(self._names)
        with replaced_attributes(type(model), {name: _Loaded(name, unread) for name in unread}):
            yield

    def are_gone(self, model: Any) -> bool:
        """Tell whether some arrays were loaded, and the model now holds none of them."""
        held = named_arrays(model, own_attributes(model)).values()
        return bool(self._names) and not any(id(array) in self._arrays for array in held)


class _Loaded:
    """Stands in a class for one loaded attribute.

    Args:
        unread: Those that still have their loaded values. Reading any of them empties it.
    """

    def __init__(self, name: str, unread: set[str]) -> None:
        self._name, self._unread = name, unread

    def __get__(self, model: Any, cls: type) -> Any:
        if model is None or self._name not in vars(model):
            raise AttributeError(self._name)
        if self._name in self._unread:
            self._unread.clear()
        return vars(model)[self._name]

    def __set__(self, model: Any, value: Any) -> None:
        if self._unread == {self._name}:
            raise GaitbenchError(
                f"{type(model).__name__}.fit() replaces self.{self._name} without using the loaded "
                "weights, so it can't continue from them. Leave --init-weights out, or make fit() "
                "train what it finds in self."
            )
        self._unread.discard(self._name)
        vars(model)[self._name] = value

    def __delete__(self, model: Any) -> None:
        del vars(model)[self._name]


def _arrays_by_attribute(model: Any) -> dict[str, Named]:
    return {name: named_arrays(model, {name: one}) for name, one in own_attributes(model).items()}


def _digest(arrays: Named) -> list[int]:
    return [xxhash.xxh3_64_intdigest(to_numpy(array).tobytes()) for array in arrays.values()]
