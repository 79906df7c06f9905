"""A faster copy of the trained ResNet, for inference. It gives the same results up to rounding.

Each batch norm is folded into its convolution. oneDNN or cuDNN then does the convolution, the
residual sum and the ReLU in one pass. Wide layers in float32 use Winograd's method.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from gaitbench.submissions.gaitbase import winograd
from gaitbench.submissions.gaitbase.resnet import Block
from gaitbench.submissions.shared.strips import as_maps

CPU_PIXELS = 16 * 64 * 44
"""The pixels in a chunk of frames. Its feature maps should fit in the CPU's cache."""
GPU_PIXELS = 512 * 64 * 44
GPU_SIZES = 8
"""Chunks are padded to one of this many sizes, because cuDNN is slow to plan for each new size."""
WINOGRAD_CHANNELS = {"cpu": 256, "cuda": 128}
"""With fewer channels than this, Winograd's transforms cost more time than they save."""


def has_onednn(weight: Tensor) -> bool:
    """Tell whether torch's fused oneDNN operators can run these weights on this CPU."""
    names = ("_convolution_pointwise", "_convolution_pointwise_", "_reorder_convolution_weight")
    if not (weight.is_cpu and torch.cpu.get_capabilities()["architecture"] == "x86_64"):
        return False
    if not all(hasattr(torch.ops.mkldnn, name) for name in names):
        return False
    if weight.dtype is torch.bfloat16:
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return weight.dtype is torch.float32


def has_cudnn(weight: Tensor) -> bool:
    """Tell whether cuDNN can fuse in every precision. That needs an Ampere GPU or a later one."""
    usable = weight.is_cuda and torch.backends.cudnn.is_acceptable(weight.float())  # type: ignore[no-untyped-call]
    return bool(usable and torch.version.cuda and torch.cuda.get_device_capability() >= (8, 0))


class Convolution:
    """Computes `relu(convolution(maps) + residual)`. It may overwrite `residual`."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None, stride: int = 1, groups: int = 1
    ) -> None:
        self.weight, self.bias = weight.contiguous(memory_format=torch.channels_last), bias
        self.padding, self.stride, self.groups = [weight.shape[2] // 2] * 2, [stride] * 2, groups
        self.fused, self.packed, self.packed_for = has_onednn(weight), weight, torch.Size([0])
        self.cudnn = has_cudnn(weight)

    def __call__(
        self, maps: Tensor, residual: Tensor | None = None, *, relu: bool = True
    ) -> Tensor:
        shape = self.stride, self.padding, [1, 1], self.groups
        if self.cudnn and relu and residual is None:
            return torch.cudnn_convolution_relu(maps, self.weight, self.bias, *shape)
        if self.cudnn and relu and residual is not None:
            return torch.cudnn_convolution_add_relu(
                maps, self.weight, residual, 1, self.bias, *shape
            )
        if not self.fused:
            maps = nn.functional.conv2d(maps, self.weight, self.bias, *shape)
            maps = maps if residual is None else maps.add_(residual)
            return maps.relu_() if relu else maps
        onednn, shape = torch.ops.mkldnn, (self.padding, self.stride, [1, 1], self.groups)
        # oneDNN packs weights for one input size, and repacking them is very slow. So they are
        # packed only for the largest size, which is that of a full chunk.
        if maps.numel() > self.packed_for.numel():
            self.packed = onednn._reorder_convolution_weight(self.weight, *shape, maps.shape)
            self.packed_for = maps.shape
        weight = self.packed if maps.shape == self.packed_for else self.weight
        given, last = (maps, weight, self.bias, *shape), "relu" if relu else "none"
        if residual is None:
            return onednn._convolution_pointwise(*given, last, [], "")
        return onednn._convolution_pointwise_.binary(residual, *given, "add", 1.0, last, [], "")


class WinogradConvolution:
    """A `Convolution` for 3 x 3 kernels with a stride of 1, by Winograd's method."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self.bias = bias
        self.products = [
            partial(Convolution(row, None, groups=winograd.POINTS), relu=False)
            if has_onednn(row)
            else partial(winograd.multiply, row)
            for row in winograd.kernel_values(weight)
        ]

    def __call__(
        self, maps: Tensor, residual: Tensor | None = None, *, relu: bool = True
    ) -> Tensor:
        if residual is None:
            residual = self.bias.repeat(len(maps), *maps.shape[2:], 1).permute(0, 3, 1, 2)
        else:
            residual.add_(self.bias[:, None, None])
        maps = winograd.convolve(maps, self.products, residual)
        return maps.relu_() if relu else maps


def _folded(layer: Any, dtype: torch.dtype) -> Convolution | WinogradConvolution:
    """Fold a batch norm into its convolution, and pick the fastest way to run the result."""
    folded = fuse_conv_bn_eval(*layer)
    weight, bias = folded.weight.detach().to(dtype), folded.bias.detach().to(dtype)
    # Winograd's method has too much rounding error in 16 bits.
    able = dtype is torch.float32 and (weight.is_cuda or has_onednn(weight))
    plain = weight.shape[2] == 3 and folded.stride[0] == 1
    if able and plain and weight.shape[1] >= WINOGRAD_CHANNELS[weight.device.type]:
        return WinogradConvolution(weight, bias)
    return Convolution(weight, bias, folded.stride[0])


class FusedBlock:
    """A `resnet.Block` with fused layers."""

    def __init__(self, block: Block, dtype: torch.dtype) -> None:
        self.first, self.second = _folded(block.first, dtype), _folded(block.second, dtype)
        self.shortcut = _folded(block.shortcut, dtype) if block.shortcut else None

    def __call__(self, maps: Tensor) -> Tensor:
        residual = self.shortcut(maps, relu=False) if self.shortcut else maps
        return self.second(self.first(maps), residual)


def _all_weights(backbone: nn.Module) -> Tensor:
    """Return a copy of a network's weights and batch statistics, as one vector."""
    tensors = [tensor for tensor in backbone.state_dict().values() if tensor.is_floating_point()]
    # Convolutions' weights are stored channels last, and copy much faster in that order.
    return torch.cat([(t.permute(0, 2, 3, 1) if t.ndim == 4 else t).flatten() for t in tensors])


class FusedBackbone:
    """A fused copy of `resnet.backbone` in evaluation mode, made from its current weights."""

    def __init__(self, backbone: nn.Sequential, dtype: torch.dtype) -> None:
        self.dtype, self.stem = dtype, _folded(backbone[0], dtype)
        self.blocks = [FusedBlock(block, dtype) for block in backbone if isinstance(block, Block)]
        self._weights = _all_weights(backbone)

    def matches(self, backbone: nn.Sequential, dtype: torch.dtype) -> bool:
        """Tell whether this is still a copy of `backbone`.

        The values are compared, because a change through `.data` leaves no other sign.
        """
        weights = _all_weights(backbone)
        same_place = dtype is self.dtype and weights.device == self._weights.device
        return same_place and torch.equal(weights, self._weights)

    def __call__(self, frames: Tensor) -> Tensor:
        """Map `[frames, height, width]` to `[frames, channels, height / 4, width / 4]`."""
        maps = self.stem(as_maps(frames.to(self.dtype)))
        for block in self.blocks:
            maps = block(maps)
        return maps

    def set_maxima(self, sets: Sequence[Tensor]) -> Tensor:
        """Return the maximum over each set's frames. A chunk can hold frames of several sets."""
        frames = torch.cat(list(sets))
        owners = np.repeat(np.arange(len(sets)), [len(each) for each in sets])
        size = (CPU_PIXELS if frames.is_cpu else GPU_PIXELS) // frames[0].numel()
        if not frames.is_cpu:  # Pad with blank frames, which belong to no set.
            blank = -len(frames) % size % max(size // GPU_SIZES, 1)
            frames = nn.functional.pad(frames, (0, 0, 0, 0, 0, blank))
        maxima: dict[int, Tensor] = {}
        with torch.autocast(frames.device.type, enabled=False):
            for start in range(0, len(frames), size):
                maps = self(frames[start : start + size]).permute(0, 2, 3, 1)
                runs = np.unique(
                    owners[start : start + size], return_index=True, return_counts=True
                )
                for owner, first, count in zip(*runs, strict=True):
                    best = maps[first : first + count].amax(dim=0)
                    maxima[owner] = torch.maximum(maxima.get(owner, best), best)
        return torch.stack(list(maxima.values())).permute(0, 3, 1, 2)
