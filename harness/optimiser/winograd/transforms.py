"""The transforms along one axis, for the points 0, 1, -1, 1/2, -2 and infinity.

These points were chosen to limit rounding. The two functions only add
and scale their arguments, so they work on tensors and on Numba's vectors alike.
"""

from typing import Any

import torch
from torch import Tensor

OUTPUTS, KERNEL, POINTS = 4, 3, 6
LANES = 8
"""On a CPU, this many channels are transformed at once."""
_FINITE = (0, 1, -1, 0.5, -2)


def count_tiles(height: int, width: int) -> int:
    return -(-height // OUTPUTS) * -(-width // OUTPUTS)


def to_points(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> tuple[Any, ...]:
    """Transform six neighbouring pixels."""
    odd, even = d - b, e - c
    return (
        a - c + even + odd * 1.5,
        odd + even + (c + d) * 1.5,
        even - odd + (d - c) * 1.5,
        even + odd * 2.0,
        even - odd * 0.5,
        f - d - odd + even * 1.5,
    )


def from_points(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> tuple[Any, ...]:
    """Recover four neighbouring outputs from six products."""
    total, difference = b + c, b - c
    return (
        a + total + d + e,
        difference + d * 0.5 - e * 2.0,
        total + d * 0.25 + e * 4.0,
        difference + d * 0.125 - e * 8.0 + f,
    )


def matrices() -> tuple[Tensor, Tensor]:
    """Return `to_points` and `from_points` as matrices."""
    identity = torch.eye(POINTS, dtype=torch.float32, device="cpu")
    return torch.stack(to_points(*identity)), torch.stack(from_points(*identity))


def transform_kernels(weight: Tensor) -> Tensor:
    """Map `[..., 3, 3]` to `[36, ...]`."""
    powers = torch.vander(torch.tensor(_FINITE, device="cpu").double(), POINTS, increasing=True)
    scales = (matrices()[0][:-1] * powers).sum(dim=1, keepdim=True)
    axis = torch.cat([powers[:, :KERNEL] / scales, powers.new_tensor([[0, 0, 1]])])
    values = torch.kron(axis, axis).to(weight) @ weight.reshape(-1, KERNEL**2).T
    return values.view(-1, *weight.shape[:-2])
