"""Saving and loading a model's attributes, and preparing the saved files for another home."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import xxhash

from ...errors import GaitbenchError
from .. import torch_support
from . import arrays, pickling
from .arrays import Named, named_arrays

PICKLE, INDEX = "state.pickle", "state.json"
CARD = "_gaitbench_card"
"""The attribute in which `load_model` leaves what a model was trained on. It is not saved."""


@dataclass(frozen=True)
class Untrained:
    """What `__init__` built: a hash of each attribute's structure, and each array's shape."""

    structures: dict[str, str] = field(default_factory=dict)
    shapes: dict[str, list[int]] | None = None

    @classmethod
    def of(cls, model: Any) -> "Untrained":
        return cls(_structures(model), _shapes(model))


_untrained: ContextVar[Untrained | None] = ContextVar("untrained", default=None)


@contextmanager
def trained_from(untrained: Untrained | None) -> Iterator[None]:
    """Tell a `save_attributes` in this block what the model was like before it was trained."""
    token = _untrained.set(untrained)
    try:
        yield
    finally:
        _untrained.reset(token)


def save_attributes(model: Any, folder: Path) -> None:
    """Write a model's attributes into a folder."""
    attributes, used = own_attributes(model), Named()
    names = {id(array): name for name, array in named_arrays(model, attributes).items()}

    def name_of(array: Any) -> str:
        # One that exists only while its owner is pickled gets a number. `used` keeps it alive.
        name = names.setdefault(id(array), f"#{len(used)}")
        used[name] = array
        return name

    (folder / PICKLE).write_bytes(pickling.dumps(model, attributes, name_of))
    arrays.write_arrays(used, folder)
    before, now = _untrained.get() or Untrained(), _structures(model)
    rebuilt = sorted(name for name in now if now[name] == before.structures.get(name))
    others = {name: value for name, value in attributes.items() if name not in rebuilt}
    plain = {name: value for name, value in others.items() if _is_plain(value)}
    loose = {name: names[id(value)] for name, value in others.items() if arrays.is_array(value)}
    index = {
        "device": model.device,
        "rebuilt": rebuilt,
        "values": plain,
        "arrays": loose,
        "pickled": sorted(others.keys() - plain.keys() - loose.keys()),
        "untrained": before.shapes,
        "layouts": {name: arrays.layout(array) for name, array in used.items()},
    }
    (folder / INDEX).write_text(json.dumps(index))


def load_attributes(model: Any, folder: Path) -> None:
    """Give a new model the attributes that `save_attributes` wrote."""
    if not (folder / INDEX).exists():  # An earlier gaitbench kept the arrays in the pickle.
        vars(model).update(pickling.loads(model, (folder / PICKLE).read_bytes(), Named().get))
        return
    index, saved = json.loads((folder / INDEX).read_bytes()), arrays.read_arrays(folder)
    rebuilt = index["rebuilt"] if index.get("exported") else []
    if index.get("exported") and index["untrained"] is not None:
        _check_shapes(index["untrained"], _shapes(model))
    built = named_arrays(model, own_attributes(model))
    kept = named_arrays(model, {name: vars(model).get(name) for name in rebuilt})
    in_place = set(map(id, kept.values()))

    @cache
    def array_named(name: str) -> Any:
        if id(own := built.get(name)) in in_place:
            arrays.overwrite(own, saved[name])
            return own
        how = index["layouts"][name]
        device = how.get("device", "cpu")
        if model.device != index["device"] and device.startswith(index["device"]):
            device = own.device if own is not None else model.device  # It follows the model.
        return arrays.restored(saved[name], how, device)

    for name in saved:
        array_named(name)
    if (folder / PICKLE).exists():
        loaded = pickling.loads(model, (folder / PICKLE).read_bytes(), array_named)
    else:
        loaded = index["values"] | {key: array_named(name) for key, name in index["arrays"].items()}
    vars(model).update({name: value for name, value in loaded.items() if name not in rebuilt})


def exported(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return a saved state as it is written out: without the pickle, if that isn't needed."""
    with suppress(KeyError, ValueError, TypeError):  # A model's own `save` wrote other files.
        index = json.loads(files[INDEX])
        needed = bool(index["pickled"])
        kept = {name: content for name, content in files.items() if needed or name != PICKLE}
        return kept | {INDEX: json.dumps(index | {"exported": True}).encode()}
    return dict(files)


def is_one_pickle(files: Mapping[str, bytes]) -> bool:
    """Tell whether a saved state replaces every attribute, even those that hold parameters."""
    return PICKLE in files and INDEX not in files


def own_attributes(model: Any) -> dict[str, Any]:
    """Return a model's attributes, without those that gaitbench gives it."""
    given = {"device", CARD, *model.uses, *model.test_parameters}
    return {name: value for name, value in vars(model).items() if name not in given}


def _structures(model: Any) -> dict[str, str]:
    """Hash each attribute, with the names and forms of its arrays but not their values."""
    attributes, found = own_attributes(model), {}
    names = {id(array): name for name, array in named_arrays(model, attributes).items()}

    def form(array: Any) -> str:
        return f"{names[id(array)]} {array.shape} {array.dtype} {array.device}"

    with torch_support.undisturbed(model):
        torch_support.evaluate(model)
        for name, value in attributes.items():
            with suppress(Exception):  # It can't be pickled, or an array in it has no name.
                found[name] = xxhash.xxh3_128_hexdigest(pickling.dumps(model, value, form))
    return found


def _shapes(model: Any) -> dict[str, list[int]]:
    return {
        name: list(one.shape) for name, one in named_arrays(model, own_attributes(model)).items()
    }


def _check_shapes(trained: Mapping[str, list[int]], built: Mapping[str, list[int]]) -> None:
    for name in sorted(trained.keys() | built.keys()):
        if trained.get(name) != built.get(name):
            raise GaitbenchError(
                f"The weights don't fit this model: `{name}` was {trained.get(name, 'absent')} in "
                f"the model that was trained, and is {built.get(name, 'absent')} in this one. Use "
                "the code and the parameters that card.json names."
            )


def _is_plain(value: Any, depth: int = 0) -> bool:
    """Tell whether JSON gives a value back as it is. A path must be stored as a place."""
    if type(value) in (list, dict) and depth < 8:
        keys, items = (value, value.values()) if type(value) is dict else ((), value)
        texts = all(type(key) is str and _is_plain(key) for key in keys)
        return texts and all(_is_plain(item, depth + 1) for item in items)
    if type(value) is str:
        return not value.startswith("/")
    return type(value) in (int, bool, type(None)) or (type(value) is float and math.isfinite(value))
