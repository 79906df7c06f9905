"""Reading NumPy's .npy format, with a check of the sizes that a file declares."""

import math
import warnings
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ..errors import GaitbenchError

_HEADERS = {1: np.lib.format.read_array_header_1_0, 2: np.lib.format.read_array_header_2_0}
_LONGEST_HEADER = 10_000  # NumPy's own limit, which it applies only once it has read the header.


def read_header(file: IO[bytes], size: int) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """Return the shape and type of the array in a file of `size` bytes, and rewind it.

    Raise ValueError unless that array fills the file. One of Python objects has no size to check.
    """
    version, _ = np.lib.format.read_magic(file)
    start = file.tell()
    if version > 1 and int.from_bytes(file.read(4), "little") > _LONGEST_HEADER:
        raise ValueError("its header is damaged")
    file.seek(start)
    try:
        with warnings.catch_warnings(action="ignore"):
            shape, _, dtype = _HEADERS[version](file)
    except Exception:  # NumPy parses the header as Python, with all that this can raise.
        raise ValueError("its header is damaged") from None
    fills = math.prod(shape) * dtype.itemsize == size - file.tell()
    if not dtype.hasobject and not (fills and dtype.itemsize and min(shape, default=0) >= 0):
        raise ValueError(f"its size is not that of {dtype.name} in the shape {list(shape)}")
    file.seek(0)
    return shape, dtype


def open_npy(path: Path) -> NDArray[Any]:
    """Map a file into memory. NumPy refuses this for one that holds a pickle."""
    try:
        with path.open("rb") as file:
            read_header(file, path.stat().st_size)
        array: NDArray[Any] = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError, OverflowError):
        raise GaitbenchError(
            f"{path} is cut short, damaged, or no array of numbers. Save one array with numpy.save."
        ) from None
    return array
