"""Running a convolution that slides along the frames, on a chunk of its outputs."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .layers import Kernel


@dataclass(frozen=True)
class FrameWindows:
    """The input of a 3D convolution, `[walks, frames, channels, height, width]`.

    `size`, `stride` and `padding` are those of the kernel along the frames.
    """

    walks: Tensor
    size: int
    stride: int
    padding: int

    @property
    def outputs(self) -> int:
        """The number of output frames of each walk."""
        return (self.walks.shape[1] + 2 * self.padding - self.size) // self.stride + 1

    def convolve(
        self, kernel: Kernel, chunk: slice, residual: Tensor | None, slope: float
    ) -> Tensor:
        """Return some output frames, which are numbered through all the walks."""
        pieces, done = list[Tensor](), 0
        while left := chunk.stop - chunk.start - done:
            walk, first = divmod(chunk.start + done, self.outputs)
            count = min(left, self.outputs - first)
            added = None if residual is None else residual[done : done + count]
            pieces.append(kernel(self._inputs(self.walks[walk], first, count), added, slope))
            done += count
        return pieces[0] if len(pieces) == 1 else torch.cat(pieces)

    def _inputs(self, walk: Tensor, first: int, count: int) -> Tensor:
        """Return the frames that some outputs read, with blank ones beyond the walk's ends."""
        start = first * self.stride - self.padding
        length = (count - 1) * self.stride + self.size
        frames = walk[max(start, 0) : start + length]
        if len(frames) == length:
            return frames
        before = max(-start, 0)
        blank = (0, 0, 0, 0, 0, 0, before, length - before - len(frames))
        return torch.nn.functional.pad(frames.permute(0, 2, 3, 1), blank).permute(0, 3, 1, 2)
