"""Copying silhouettes to a GPU while it computes."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from .walk import Walk

if TYPE_CHECKING:
    import torch


def on_device(walks: Iterable[Walk], device: "str | torch.device") -> "Iterator[torch.Tensor]":
    """Copy the silhouettes of some walks to a device, one walk at a time.

    On a GPU, the next walk is copied while the last one is computed. To gain from that, leave the
    results on the GPU until the loop ends.

    Args:
        walks: The walks.
        device: A torch device, usually `self.device`.

    Returns:
        An iterator of float32 tensors, each equal to a walk's `silhouettes`.

    Example:
        ```python
        def embed_batch(self, walks):
            return [self.network(frames) for frames in on_device(walks, self.device)]
        ```
    """
    import torch  # Here, so that `from gaitbench import *` does not import it.

    place = torch.device(device)
    if place.type != "cuda":
        yield from (torch.from_numpy(walk.silhouettes).to(place) for walk in walks)
        return
    # CUDA divides by a plain number through its reciprocal, which rounds differently.
    white = torch.full((), 255, dtype=torch.float32, device=place)
    copying = _stream(white.device)
    for walk in walks:
        # torch keeps pinned memory, and reuses it only when its copy has ended.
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
