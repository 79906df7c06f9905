"""The tensors and arrays inside a model's attributes: naming them, and their safetensors files."""

from collections import deque
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ..torch_support import loaded_torch

TENSORS, ARRAYS = "tensors.safetensors", "arrays.safetensors"

Named = dict[str, Any]
"""Tensors and arrays, by names such as `network.features.0.weight`."""

_DTYPES = {"bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"}
_NUMPY_DTYPES = {np.dtype(name) for name in (*_DTYPES, "uint16", "uint32", "uint64")}
_TORCH_DTYPES = {f"torch.{name}" for name in (*_DTYPES, "bfloat16")}
_IN_MODULES = ("_modules", "_parameters", "_buffers")
"""These are left out of names, which are then those of a module's `state_dict`."""
_PLAIN = (int, float, str, bytes, bool, type(None))


def is_array(value: Any) -> bool:
    """Tell whether a value is a tensor or an array that safetensors can hold."""
    if type(value) is np.ndarray:
        return value.dtype in _NUMPY_DTYPES
    torch = loaded_torch()
    return (
        torch is not None
        and type(value) in (torch.Tensor, torch.nn.Parameter)
        and value.layout == torch.strided
        and not (value.is_meta or value.is_nested)
        and str(value.dtype) in _TORCH_DTYPES
    )


def named_arrays(model: object, attributes: Mapping[str, Any]) -> Named:
    """Return the tensors and arrays in some of a model's attributes. Each is named once."""
    found: Named = {}
    seen, waiting = {id(model)}, deque(attributes.items())
    while waiting:
        name, value = waiting.popleft()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if is_array(value):
            found.setdefault(name, value)
            continue
        waiting += (
            (name if key in _IN_MODULES else f"{name}.{key}", part)
            for key, part in _parts(value)
            if type(part) not in _PLAIN and type(key) in (str, int)
        )
    return found


def layout(array: Any) -> dict[str, Any]:
    """Return what safetensors doesn't keep. Another order in memory would change the rounding."""
    if isinstance(array, np.ndarray):
        return {"order": "F" if array.ndim > 1 and array.flags.f_contiguous else "C"}
    torch = loaded_torch()
    return {
        "strides": list(torch.empty_like(array, device="meta").stride()),
        "device": str(array.device),
        "parameter": isinstance(array, torch.nn.Parameter),
        "requires_grad": array.requires_grad,
    }


def restored(saved: Any, how: Mapping[str, Any], device: str) -> Any:
    """Return a copy of what `read_arrays` gave, in its `layout`."""
    if isinstance(saved, np.ndarray):
        return np.array(saved, order=how["order"])
    torch = loaded_torch()
    tensor = torch.empty_strided(saved.shape, how["strides"], dtype=saved.dtype, device=device)
    tensor.copy_(saved)
    if how["parameter"]:
        return torch.nn.Parameter(tensor, how["requires_grad"])
    return tensor.requires_grad_(how["requires_grad"])


def overwrite(array: Any, saved: Any) -> None:
    """Give a tensor or an array the saved values. One that has them already may be read-only."""
    if isinstance(array, np.ndarray):
        if not np.array_equal(array, saved, equal_nan=True):
            array[...] = saved
    elif not array.detach().cpu().equal(saved):
        array.detach().copy_(saved)


def write_arrays(named: Named, folder: Path) -> None:
    """Write the files that hold some tensors and arrays."""
    if arrays := {name: one for name, one in named.items() if isinstance(one, np.ndarray)}:
        import safetensors.numpy

        ordered = {name: np.asarray(one, order="C") for name, one in arrays.items()}
        safetensors.numpy.save_file(ordered, folder / ARRAYS)
    if len(named) > len(arrays):
        import safetensors.torch

        # Copies, since safetensors refuses tensors that share their memory.
        options = {"copy": True, "memory_format": loaded_torch().contiguous_format}
        tensors = {n: t.detach().to("cpu", **options) for n, t in named.items() if n not in arrays}
        safetensors.torch.save_file(tensors, folder / TENSORS)


def read_arrays(folder: Path) -> Named:
    """Read what `write_arrays` wrote. Torch is imported only if there are tensors."""
    named: Named = {}
    if (folder / ARRAYS).exists():
        import safetensors.numpy

        named |= safetensors.numpy.load_file(folder / ARRAYS)
    if (folder / TENSORS).exists():
        import safetensors.torch

        named |= safetensors.torch.load_file(folder / TENSORS)
    return named


def _parts(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, dict):
        return dict.items(value)
    if type(value) in (list, tuple):
        return enumerate(value)
    if isinstance(value, type | ModuleType | FunctionType):
        return ()
    try:
        return dict.items(object.__getattribute__(value, "__dict__"))  # No code of its own runs.
    except (AttributeError, TypeError):
        return ()
