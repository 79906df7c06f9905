"""Finding, from a tensor's strides, which frames, channels and pixels of its buffer it views.

The axes of a tensor are named by letters: N for walks, T for frames, and C, H and W.
"""

from dataclasses import dataclass

from torch import Tensor

AXES = "NTCHW"
IMAGES, VIDEOS = "TCHW", "NCTHW"
ORDERS = (IMAGES, VIDEOS, "NTCHW", "THWC", "NTHWC")
"""The orders of axes in which a model may hold its maps."""

Part = tuple[slice, ...]


@dataclass(frozen=True)
class Layout:
    """The size and the stride of each of `AXES`. A tensor with no axis for walks has one walk."""

    sizes: tuple[int, ...]
    strides: tuple[int, ...]

    @classmethod
    def of(cls, tensor: Tensor, order: str) -> "Layout":
        axes = dict(zip(order, zip(tensor.shape, tensor.stride(), strict=True), strict=True))
        sizes, strides = zip(*(axes.get(axis, (1, 0)) for axis in AXES), strict=True)
        return cls(sizes, strides)

    def runs(self) -> list[tuple[int, int]]:
        """Return each axis's size and stride. Walks and frames become one axis if they can."""
        (walks, frames), *rest = self.sizes[:2], *zip(self.sizes[2:], self.strides[2:], strict=True)
        walk_stride, frame_stride = self.strides[:2]
        if frames == 1:
            return [(1, 0), (walks, walk_stride), *rest]
        if walks == 1 or walk_stride == frames * frame_stride:
            return [(1, 0), (walks * frames, frame_stride), *rest]
        return [(walks, walk_stride), (frames, frame_stride), *rest]

    def find(self, view: Tensor, order: str) -> Part | None:
        """Return the part of `[frames, channels, height, width]` that a view with this order is.

        Return None if it is no such part, as when it skips rows or merges two axes.
        """
        if view.ndim != len(order) or not view.numel():
            return None
        own, seen, offset = self.runs(), Layout.of(view, order).runs(), int(view.storage_offset())
        part = []
        for (size, stride), (length, step) in zip(own, seen, strict=True):
            start = offset // stride % size if size > 1 else 0  # The buffer has no gaps.
            if start + length > size or (length > 1 and step != stride):
                return None
            part.append(slice(start, start + length))
        (walks, frames, *rest), each = part, own[1][0]
        if walks.stop - walks.start > 1 and frames != slice(0, each):
            return None
        first, last = walks.start * each + frames.start, (walks.stop - 1) * each + frames.stop
        return slice(first, last), *rest


def to_frames(tensor: Tensor, order: str) -> Tensor:
    """Copy a tensor into `[frames, channels, height, width]`, in channels-last layout."""
    pixels = tensor.permute([order.index(axis) for axis in "NTHWC" if axis in order])
    copy = pixels.new_empty(pixels.shape).copy_(pixels)
    return copy.flatten(0, -4).permute(0, 3, 1, 2)


def from_frames(frames: Tensor, order: str, walks: int) -> Tensor:
    """View `[frames, channels, height, width]` with its axes in an order."""
    axes = [axis for axis in AXES if axis in order]
    if "N" in order:
        frames = frames.view(walks, -1, *frames.shape[1:])
    return frames.permute([axes.index(axis) for axis in order])


def is_channels_last(tensor: Tensor) -> bool:
    """Tell whether torch takes a tensor for channels-last, and so gives a layer's output in it."""
    least = tensor.stride(1)
    for axis in (1, *range(tensor.ndim - 1, 1, -1), 0):
        if tensor.stride(axis) < least or (axis == 0 and least == tensor.stride(1)):
            return False
        least = tensor.stride(axis) * tensor.shape[axis]
    return True
