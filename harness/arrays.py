"""Names for the kinds of array that pass between modules, and converting a user's array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import GaitbenchError

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Pixels = NDArray[np.uint8]


def as_array(value: Any, name: str) -> NDArray[Any]:
    """Return an array, a list or a torch tensor on any device as a NumPy array."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() and value.element_size() < 4 else value
    try:
        return np.asarray(value)
    except ValueError as error:
        raise GaitbenchError(f"The rows of `{name}` differ in length. Give one array.") from error
