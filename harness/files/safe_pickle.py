"""Loading a pickled NumPy array from an untrusted file, without running any code that it names.

The pickle can't use even NumPy's own classes, since a forged dtype can turn bytes into pointers.
It gets placeholders that only hold their arguments, and the array is built from those afterwards.
"""

import io
import pickle
import pickletools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..errors import GaitbenchError
from . import limits
from .folders import File
from .images import Image


class _ForbiddenError(Exception):
    """The pickle names something other than an array of numbers."""


class _Dtype:
    """The placeholder for `numpy.dtype`."""

    def __init__(self, code: str, *_: object) -> None:
        self._code, self._byte_order = code, "="

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._byte_order = state[1]

    def build(self) -> np.dtype[Any]:
        dtype = np.dtype(self._byte_order + self._code)
        if dtype.kind not in "buif":
            raise _ForbiddenError(f"an array of {dtype.name}")
        return dtype


class _Array:
    """The placeholder for an array. Up to protocol 4, it is made empty and then given its state."""

    def __init__(self, *_: object) -> None:
        self.array: Image | None = None

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        *_, shape, dtype, fortran, data = state
        self.array = _from_buffer(data, dtype, shape, "F" if fortran else "C").array


def _from_buffer(data: bytes, dtype: _Dtype, shape: Any, order: Any, axes: Any = None) -> _Array:
    holder = _Array()
    array = np.frombuffer(data, _Dtype.build(dtype)).reshape(shape, order="C" if axes else order)
    holder.array = array.transpose(axes) if axes else array
    return holder


def _as_bytes(text: str = "", _encoding: str = "") -> bytes:
    """Protocol 2 writes bytes as Latin-1 text."""
    return text.encode("latin-1")


_PLACEHOLDERS: dict[str, Callable[..., Any]] = {
    "numpy.ndarray": _Array,
    "numpy.dtype": _Dtype,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.numeric._frombuffer": _from_buffer,
    "_codecs.encode": _as_bytes,
    "__builtin__.bytes": _as_bytes,
}


class _ArrayUnpickler(pickle.Unpickler):
    """An unpickler that can load only the placeholders."""

    def find_class(self, module: str, name: str) -> Any:
        wanted = f"{module}.{name}".replace("numpy._core.", "numpy.core.")
        if wanted not in _PLACEHOLDERS:
            raise _ForbiddenError(ascii(wanted))
        # Each time a new object, since a pickle can set attributes on whatever it is given.
        return partial(_PLACEHOLDERS[wanted])


def _check_steps(data: bytes) -> None:
    """Refuse a long pickle, or a large memo index, for which Python would allocate memory."""
    stream = io.BytesIO(data)
    for count, (step, argument, _) in enumerate(pickletools.genops(stream), 1):
        if count > limits.PICKLE_STEPS:
            raise _ForbiddenError(f"many objects, in over {limits.PICKLE_STEPS} steps")
        if step.name.endswith("PUT") and int(argument or 0) > limits.PICKLE_STEPS:
            raise ValueError
    if stream.read(1):
        raise _ForbiddenError("more after its first object")


def load_array(file: File) -> Image:
    """Return the one array of numbers that a pickle holds."""
    data = file.read()
    try:
        _check_steps(data)
        loaded = _ArrayUnpickler(io.BytesIO(data)).load()
        if not isinstance(loaded, _Array) or not isinstance(loaded.array, np.ndarray):
            raise _ForbiddenError(f"a {type(loaded).__name__}")
    except _ForbiddenError as error:
        raise GaitbenchError(
            f"{file.where} holds {error}, and only a NumPy array of numbers is loaded from a "
            "pickle. None of it was run. Save the walk as one array, and add the data again."
        ) from None
    except Exception:  # A damaged pickle can raise nearly anything.
        raise GaitbenchError(
            f"{file.where} is cut short, damaged, or not a pickle. "
            "Replace or delete that file, and add the data again."
        ) from None
    return loaded.array
