"""Where a block's distances are held, so that one piece of code counts them on a CPU or a GPU.

That code may use indexing, arithmetic, comparisons, `argmin` and `ravel`, which are the same in
NumPy and torch, and the methods here. Only short lists are sent to the device or fetched from it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Ints

Array = Any
"""An array on a device: one of NumPy's, or a torch tensor."""

_WORTH_GATHERING = 0.04  # Below this share of a block, picking values out beats sorting them all.


class Device:
    """The CPU, with NumPy. `gpu.TorchDevice` has the same methods."""

    values_at_once = 2**18
    """The best size for one step of a longer job. Here, it stays in the cache."""

    def send(self, array: NDArray[Any]) -> Array:
        return array

    def fetch(self, array: Array) -> NDArray[Any]:
        return np.asarray(array)

    def take(self, array: Array, *index: Ints) -> NDArray[Any]:
        """Fetch `array[index]`."""
        return self.fetch(array[tuple(map(self.send, index))])

    def places(self, mask: Array) -> tuple[Ints, Ints]:
        """Fetch `np.nonzero` of a matrix, which is many times faster on a flat array."""
        return np.divmod(self.fetch(self.flatnonzero(mask)), mask.shape[1])

    def flatnonzero(self, mask: Array) -> Array:
        return np.flatnonzero(mask)

    def count(self, mask: Array, axis: int | None = None) -> NDArray[Any]:
        """Fetch the number of true values."""
        return np.asarray(np.count_nonzero(mask, axis))

    def join(self, first: Array, second: Array) -> Array:
        return np.concatenate([first, second])

    def argsort(self, values: Array) -> Array:
        return np.argsort(values)

    def searchsorted(self, ordered: Array, values: Array) -> Array:
        return np.searchsorted(ordered, values)

    def kth_smallest(self, values: Array, rank: int) -> Array:
        """Return the value that has the index `rank` when they are sorted."""
        return np.partition(values, rank)[rank]

    def smallest(self, values: Array, count: int) -> Ints:
        """Fetch the columns of each row's `count` smallest values, in any order."""
        return np.argpartition(values, count - 1, axis=1)[:, :count]

    def sorted_up_to(self, values: Array, last: NDArray[Any]) -> Array:
        """Sort each row's values up to its `last`, and follow them with one that is greater.

        A row that is asked about has such a value. NumPy sorts bare values with vector
        instructions, faster than it could count them.
        """
        near = values <= last[:, None]
        if np.count_nonzero(near) < _WORTH_GATHERING * near.size:
            flat = np.flatnonzero(near)
            sizes = np.diff(np.searchsorted(flat, np.arange(len(near) + 1) * near.shape[1]))
            rows = np.full((len(near), sizes.max() + 1), np.inf, values.dtype)
            rows[np.arange(rows.shape[1]) < sizes[:, None]] = values.take(flat)
        else:
            rows = np.minimum(values, np.nextafter(last, np.inf)[:, None])  # Ties sort quickly.
        rows.sort(axis=1)
        return rows


CPU = Device()
