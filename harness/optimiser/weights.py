"""Private copies of a model's weights, which are compared with the originals on every use."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import torch
import xxhash
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

Derived = TypeVar("Derived")
MOST_DERIVED = 4


class WeightCopy:
    """A tensor's values at one moment, and what has been computed from them."""

    def __init__(self, values: Tensor) -> None:
        self.values, self._digest = values.clone(), _digest(values)
        self._derived: dict[Hashable, Any] = {}

    def matches(self, values: Tensor) -> bool:
        """Compare the values themselves, since a change through `.data` leaves no other sign."""
        own = self.values
        if (own.shape, own.dtype, own.device) != (values.shape, values.dtype, values.device):
            return False
        return self._digest == _digest(values) if values.is_cpu else torch.equal(own, values)

    def derived(self, key: Hashable, compute: Callable[[], Derived]) -> Derived:
        """Return what `compute` gives, which is kept under `key`."""
        if key not in self._derived:
            if len(self._derived) == MOST_DERIVED:
                self._derived.clear()
            self._derived[key] = compute()
        return self._derived[key]


class WeightCopies:
    """The latest copy of each tensor. A copy is dropped with its original."""

    def __init__(self) -> None:
        self._copies = WeakIdKeyDictionary()

    def of(self, first: Tensor, *others: Tensor) -> WeightCopy:
        """Return a copy of a tensor as it is now, or of the stack of several."""
        values = torch.stack([first, *others]) if others else first.detach()
        copy: WeightCopy | None = self._copies.get(first)  # type: ignore[no-untyped-call]
        if copy is None or not copy.matches(values):
            self._copies[first] = copy = WeightCopy(values)
        return copy


def memory_order(tensor: Tensor) -> list[int]:
    """Return a tensor's axes, from the largest stride to the smallest."""
    return sorted(range(tensor.ndim), key=tensor.stride, reverse=True)


def _digest(values: Tensor) -> tuple[list[int], bytes] | None:
    """Hash a tensor on the CPU. That is four times as fast as comparing it with a copy."""
    if not values.is_cpu:
        return None
    order = memory_order(values)
    content: Any = values.permute(order).contiguous().view(-1).view(torch.uint8).numpy()
    return order, xxhash.xxh3_128_digest(content)
