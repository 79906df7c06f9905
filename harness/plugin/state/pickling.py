"""Pickling a model's attributes without their arrays, and with paths relative to the submission."""

import io
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import cloudpickle

from ...identity.places import Place, Places
from .arrays import is_array

_ARRAY, _MODEL = "array", "model"
_places: ContextVar[Places | None] = ContextVar("places", default=None)


@contextmanager
def located(places: Places) -> Iterator[None]:
    """Tell `dumps` and `loads` where the submission is, in this block."""
    token = _places.set(places)
    try:
        yield
    finally:
        _places.reset(token)


def dumps(model: object, state: Any, name_of: Callable[[Any], str]) -> bytes:
    """Pickle a part of a model. Each tensor and array in it is stored only as `name_of(array)`.

    A path near the submission is stored relative to it. Otherwise a copy of the submission that
    used this fit would read the original's files.
    """
    places = _places.get()

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        """Stores paths as places, and tensors without their addresses."""

        def persistent_id(self, value: Any) -> Any:
            if value is model:  # As in a method that an attribute holds.
                return (_MODEL,)
            if is_array(value):
                return _ARRAY, name_of(value), getattr(value, "__dict__", None) or None
            is_path = isinstance(value, Path)
            if places and (is_path or type(value) is str) and str(value).startswith("/"):
                place = places.of(str(value))[0]
                if place.path != str(value) == places.path(place):
                    return *place, is_path
            return None

        def reducer_override(self, value: Any) -> Any:
            torch = sys.modules.get("torch")
            if torch and isinstance(value, torch.storage.TypedStorage):
                # A storage pickles its memory address too, so equal weights would hash differently.
                torch.save(value, saved := io.BytesIO())
                return _load_storage, (saved.getvalue(),)
            return super().reducer_override(value)

    content = io.BytesIO()
    Pickler(content).dump(state)
    return content.getvalue()


def loads(model: object, content: bytes, array_named: Callable[[str], Any]) -> Any:
    """Read what `dumps` wrote. This runs code, so only a model's own `load` may call it."""
    places = _places.get() or Places(Path.cwd())

    class Unpickler(pickle.Unpickler):
        """Turns places back into paths, and names into arrays."""

        def persistent_load(self, stored: Any) -> Any:
            if stored[0] == _MODEL:
                return model
            if stored[0] == _ARRAY:
                array = array_named(stored[1])
                if stored[2]:
                    vars(array).update(stored[2])
                return array
            anchor, path, is_path = stored
            text = places.path(Place(anchor, path))
            return Path(text) if is_path else text

    return Unpickler(io.BytesIO(content)).load()


def _load_storage(saved: bytes) -> Any:
    import torch

    return torch.load(io.BytesIO(saved), weights_only=False)
