"""Set pooling and horizontal pooling, which GaitSet and GaitBase share.

Feature maps stay in channels-last layout, because training is fastest in it.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn


def as_maps(frames: Tensor) -> Tensor:
    """Reshape `[..., height, width]` to `[frames, 1, height, width]`."""
    return frames.reshape(-1, *frames.shape[-2:], 1).permute(0, 3, 1, 2)


def pool_sets(
    maps: Tensor, walks: int, pool: Callable[[Tensor, int], Tensor] = torch.amax
) -> Tensor:
    """Pool over frames: `[walks * frames, channels, ...]` becomes `[walks, channels, ...]`."""
    return pool(torch.unflatten(maps.permute(0, 2, 3, 1), 0, (walks, -1)), 1).permute(0, 3, 1, 2)


def pool_strips(maps: Tensor, counts: Sequence[int]) -> Tensor:
    """Cut maps into horizontal strips, and return each strip's mean plus its maximum.

    The maps are cut once for each number in `counts`. The result is `[walks, strips, channels]`.
    """
    pixels = maps.permute(0, 2, 3, 1).flatten(1, 2).float()
    cuts = [torch.unflatten(pixels, 1, (count, -1)) for count in counts]
    return torch.cat([cut.mean(dim=2) + cut.amax(dim=2) for cut in cuts], dim=1)


class StripLinear(nn.Module):
    """A separate linear layer for each strip, which always computes in float32.

    It maps `[walks, strips, inputs]` to `[walks, strips, outputs]`.
    """

    def __init__(self, strips: int, inputs: int, outputs: int, *, cosine: bool = False) -> None:
        super().__init__()
        self.weight, self.cosine = nn.Parameter(torch.empty(strips, inputs, outputs)), cosine
        nn.init.xavier_uniform_(self.weight)

    def forward(self, strips: Tensor) -> Tensor:
        weight: Tensor = self.weight
        if self.cosine:
            strips = nn.functional.normalize(strips, dim=2)
            weight = nn.functional.normalize(weight, dim=1)
        with torch.autocast(strips.device.type, enabled=False):
            return (strips.transpose(0, 1) @ weight).transpose(0, 1)
