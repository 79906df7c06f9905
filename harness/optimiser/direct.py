"""A convolution with its residual sum and its ReLU, fused as far as oneDNN or cuDNN can."""

from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

_ONEDNN = ("_convolution_pointwise", "_reorder_convolution_weight", "_get_mkldnn_serialized_md")


@dataclass(frozen=True)
class Geometry:
    """A convolution's settings, with one number for each axis that it slides along."""

    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int = 1


def has_onednn(weight: Tensor) -> bool:
    """Tell whether torch's fused oneDNN operators can run these weights on this CPU."""
    if not (weight.is_cpu and torch.cpu.get_capabilities()["architecture"] == "x86_64"):
        return False
    if not all(hasattr(torch.ops.mkldnn, name) for name in _ONEDNN):
        return False
    if weight.dtype is torch.bfloat16:
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return weight.dtype is torch.float32


@cache
def has_cudnn(device: torch.device, dtype: torch.dtype) -> bool:
    """Tell whether cuDNN can fuse a ReLU, which needs Ampere or later, and whether it keeps NaN."""
    if not (device.type == "cuda" and torch.version.cuda and torch.backends.cudnn.enabled):
        return False
    if torch.cuda.get_device_capability(device) < (8, 0):
        return False
    nan = torch.full((8, 8, 3, 3), torch.nan, dtype=dtype, device=device)
    nan = nan.contiguous(memory_format=torch.channels_last)
    found = torch.cudnn_convolution_relu(nan, nan, None, (1, 1), (1, 1), (1, 1), 1)
    return bool(found.isnan().all())


def channels_last(ndim: int) -> torch.memory_format:
    return torch.channels_last if ndim == 4 else torch.channels_last_3d


def as_video(frames: Tensor) -> Tensor:
    """View `[frames, channels, height, width]` as `[1, channels, frames, height, width]`."""
    return frames.unsqueeze(0).transpose(1, 2)


def as_frames(video: Tensor) -> Tensor:
    """Undo `as_video`."""
    return video.transpose(1, 2).squeeze(0)


def add_and_activate(maps: Tensor, residual: Tensor | None, slope: float) -> Tensor:
    """Return `leaky_relu(maps + residual, slope)`, computed in place."""
    if residual is not None:
        maps.add_(residual)
    if slope == 1:
        return maps
    return torch.nn.functional.leaky_relu_(maps, slope) if slope else maps.relu_()


class DirectConvolution:
    """Computes `leaky_relu(convolution(maps) + residual, slope)` on a stack of frames.

    A 3D kernel also slides along the frames.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, geometry: Geometry) -> None:
        self._format = channels_last(weight.ndim)
        self._weight, self._bias = weight.to(memory_format=self._format), bias
        self._geometry, self._onednn = geometry, has_onednn(weight)
        self._cudnn = (
            weight.ndim == 4 and geometry.groups == 1 and has_cudnn(weight.device, weight.dtype)
        )
        self._packed: dict[torch.Size | bytes, Tensor] = {}

    def __call__(self, maps: Tensor, residual: Tensor | None = None, slope: float = 1) -> Tensor:
        if self._weight.ndim == 4:
            return self._convolve(maps, residual, slope)
        residual = None if residual is None else as_video(residual)
        return as_frames(self._convolve(as_video(maps), residual, slope))

    def _convolve(self, maps: Tensor, residual: Tensor | None, slope: float) -> Tensor:
        maps = maps.contiguous(memory_format=self._format)
        if residual is not None:
            residual = residual.contiguous(memory_format=self._format)
        if self._onednn:  # Its own ReLU would turn a NaN into zero, and so hide a fault.
            return add_and_activate(self._with_onednn(maps, residual), None, slope)
        weight, bias, own = self._weight, self._bias, self._geometry
        settings = own.stride, own.padding, own.dilation, own.groups
        if self._cudnn and slope == 0:
            if residual is None:
                return torch.cudnn_convolution_relu(maps, weight, bias, *settings)
            return torch.cudnn_convolution_add_relu(maps, weight, residual, 1, bias, *settings)
        convolve = torch.conv2d if weight.ndim == 4 else torch.conv3d
        return add_and_activate(convolve(maps, weight, bias, *settings), residual, slope)

    def _with_onednn(self, maps: Tensor, residual: Tensor | None) -> Tensor:
        onednn, own = torch.ops.mkldnn, self._geometry
        settings = own.padding, own.stride, own.dilation, own.groups
        if maps.shape not in self._packed:
            # oneDNN packs weights for one shape of input. Most shapes share a layout, and a copy.
            packed = onednn._reorder_convolution_weight(self._weight, *settings, maps.shape)
            layout = onednn._get_mkldnn_serialized_md(packed).numpy().tobytes()
            self._packed[maps.shape] = self._packed.setdefault(layout, packed)
        given = self._packed[maps.shape], self._bias, *settings
        if residual is None:
            return onednn._convolution_pointwise(maps, *given, "none", [], "")
        return onednn._convolution_pointwise.binary(maps, residual, *given, "add", 1, None, [], "")
