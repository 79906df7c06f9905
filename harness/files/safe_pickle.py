"""Loading pickled NumPy arrays from an untrusted file, without running any code that it names.

The pickle can't use even NumPy's own classes, since a forged dtype can turn bytes into pointers.
It gets placeholders that only hold their arguments, and the array is built from those afterwards.
"""

import io
import pickle
import pickletools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from ..errors import GaitbenchError
from . import limits
from .folders import File
from .images import Image

_STEPS_AN_ARRAY = 60  # Protocol 2 takes the most: about 50, if each array has a dtype of its own.


class _ForbiddenError(Exception):
    """The pickle names something other than an array of numbers."""


class _Dtype:
    """The placeholder for `numpy.dtype`."""

    def __init__(self, code: str, *_: object) -> None:
        self._code, self._byte_order = code, "="

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._byte_order = state[1]

    @property
    def holds_objects(self) -> bool:
        return self._code in ("O4", "O8")

    def build(self) -> np.dtype[Any]:
        dtype = np.dtype(self._byte_order + self._code)
        if dtype.kind not in "buif":
            raise _ForbiddenError(f"an array of {dtype.name}")
        return dtype


class _Array:
    """The placeholder for an array. Up to protocol 4, it is made empty and then given its state."""

    def __init__(self, *_: object) -> None:
        self.array: Image | list[Any] | None = None

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        *_, shape, dtype, fortran, data = state
        if dtype.holds_objects and len(shape) == 1 and all(type(d) is _Array for d in data):
            self.array = list(data)
        else:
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


def _check_steps(data: bytes, most: int) -> None:
    """Refuse a long pickle, or a large memo index, for which Python would allocate memory."""
    stream = io.BytesIO(data)
    for count, (step, argument, _) in enumerate(pickletools.genops(stream), 1):
        if count > most:
            raise _ForbiddenError(f"many objects, in over {most:,} steps")
        if step.name.endswith("PUT") and int(argument or 0) > most:
            raise ValueError
    if stream.read(1):
        raise _ForbiddenError("more after its first object")


def load_array(file: File) -> Image:
    """Return the one array of numbers that a pickle holds."""
    with _explained(file):
        return _array(_load(file.read(), limits.PICKLE_STEPS))


def load_frames(file: File) -> Image | list[Image]:
    """Return the array of numbers that a pickle holds, or its list of an array for each frame."""
    with _explained(file):
        data = file.read()
        loaded = _load(data, limits.FRAMES_A_WALK * _STEPS_AN_ARRAY)
        if not isinstance(loaded, list | tuple):
            return _array(loaded)
        frames = list(map(_array, loaded))
        # A small pickle can list one large array many times.
        if sum(frame.nbytes for frame in frames) > max(len(data), limits.FILE_BYTES):
            raise _ForbiddenError(f"over {limits.FILE_BYTES >> 20} MB of arrays")
        return frames


def _load(data: bytes, most_steps: int) -> Any:
    _check_steps(data, most_steps)
    return _unwrapped(_ArrayUnpickler(io.BytesIO(data)).load())


def _unwrapped(loaded: Any) -> Any:
    return loaded.array if isinstance(loaded, _Array) else loaded


def _array(loaded: Any) -> Image:
    if not isinstance(array := _unwrapped(loaded), np.ndarray):
        raise _ForbiddenError(f"a {type(array).__name__}")
    return array


@contextmanager
def _explained(file: File) -> Iterator[None]:
    try:
        yield
    except GaitbenchError:
        raise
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
