"""Moving silhouettes to a GPU while it works."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from .walk import Walk

if TYPE_CHECKING:
    import torch


def on_device(walks: Iterable[Walk], device: "str | torch.device") -> "Iterator[torch.Tensor]":
    """Yield each walk's `silhouettes` as a tensor on the device, with the same values.

    To a GPU they travel as uint8, through pinned memory, on a stream of their own. So a loop that
    fetches no result until its end copies each walk while the one before is computed.
    """
    import torch  # Here, so that `from gaitbench import *` is spared it.

    place = torch.device(device)
    if place.type != "cuda":
        yield from (torch.from_numpy(walk.silhouettes).to(place) for walk in walks)
        return
    # By a plain number CUDA would multiply with its reciprocal, which rounds differently.
    white = torch.full((), 255, dtype=torch.float32, device=place)
    copying = _stream(white.device)
    for walk in walks:
        # torch keeps pinned memory for reuse, and lends it again only when its copy has ended.
        pinned = torch.empty(walk.pixels.shape, dtype=torch.uint8, pin_memory=True)
        pinned.numpy()[...] = walk.pixels
        with torch.cuda.stream(copying):
            pixels = pinned.to(white.device, non_blocking=True)
        working = torch.cuda.current_stream(white.device)
        working.wait_stream(copying)
        pixels.record_stream(working)
        yield pixels / white


@cache
def _stream(device: "torch.device") -> Any:
    import torch

    return torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
