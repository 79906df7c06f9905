"""The layers that the graph can fuse. Each maps a chunk of frames to a chunk of frames."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_weights

from ..identity.hooks import muted
from .direct import DirectConvolution, Geometry
from .small_maps import LONGEST_SIDE, SmallMapConvolution, count_products
from .steps import SMALL_MAPS, WINOGRAD, StepLog
from .weights import WeightCopy
from .winograd.gpu import GpuWinograd
from .winograd.transforms import KERNEL, LANES, POINTS, count_tiles

WINOGRAD_CHANNELS = {"cpu": 32, "cuda": 128}
"""With fewer channels than this, Winograd's transforms cost more time than they save."""
FEWEST_MULTIPLICATIONS = 10**8
"""A layer that does less in one call would hardly repay transforming its weights."""

Kernel = Callable[[Tensor, Tensor | None, float], Tensor]
"""A prepared convolution. It takes maps, a residual and the slope of a leaky ReLU."""


@dataclass(frozen=True)
class BatchNorm:
    """A batch norm in evaluation mode. `statistics` stacks its mean, variance, weight and bias."""

    statistics: WeightCopy
    epsilon: float

    def __call__(self, maps: Tensor) -> Tensor:
        mean, variance, weight, bias = self.statistics.values
        return functional.batch_norm(maps, mean, variance, weight, bias, eps=self.epsilon)


@dataclass(frozen=True)
class Relu:
    """A ReLU, which is leaky if `slope` isn't 0."""

    slope: float

    def __call__(self, maps: Tensor) -> Tensor:
        return functional.leaky_relu(maps, self.slope) if self.slope else maps.relu()


@dataclass(frozen=True)
class Convolution:
    """A convolution, and the layers after it that have been fused into it, in their order.

    Attributes:
        geometry: It has two axes unless the kernel slides along the frames.
        learned: Whether the weight is a parameter. Any other may be computed anew for each call.
        residual: Whether it has a second input, which is added.
    """

    weight: WeightCopy
    bias: WeightCopy | None
    geometry: Geometry
    dtype: torch.dtype
    learned: bool
    norm: BatchNorm | None = None
    residual: bool = False
    slope: float = 1

    def fused_with(self, layer: object) -> "Convolution | None":
        """Return one layer that does this and then `layer`, if there is one."""
        if self.slope != 1:
            return None
        if isinstance(layer, Relu):
            return replace(self, slope=layer.slope)
        if self.residual:
            return None
        if layer is torch.add:
            return replace(self, residual=True)
        return replace(self, norm=layer) if isinstance(layer, BatchNorm) and not self.norm else None

    def kernel(self, shape: tuple[int, ...], log: StepLog) -> Kernel:
        """Return the fastest way to compute outputs of this shape."""
        method = self._method(shape, log)
        size = shape[2:] if method == SMALL_MAPS else ()
        key = self.bias, self.norm, self.geometry, self.dtype, method, size
        return self.weight.derived(key, lambda: self._prepare(method, size))

    def _method(self, shape: tuple[int, ...], log: StepLog) -> str | None:
        """Return the step that needs the fewest multiplications, or None for the direct way."""
        (frames, _, height, width), weight, own = shape, self.weight.values, self.geometry
        usual = weight.shape[-2:] == (KERNEL, KERNEL) and own.padding[-2:] == (1, 1)
        usual &= {*own.stride, *own.dilation, own.groups} == {1} and self.learned
        kernels, direct = frames * weight.numel() // KERNEL**2, height * width * KERNEL**2
        precise = self.dtype is torch.float32  # Both methods round too much for 16 bits.
        if not (usual and precise) or kernels * direct < FEWEST_MULTIPLICATIONS:
            return None
        counts = {}
        if len(own.stride) == 2 and max(height, width) <= LONGEST_SIDE:
            counts[SMALL_MAPS] = count_products(height, width)
        if self._suits_winograd():
            counts[WINOGRAD] = count_tiles(height, width) * POINTS**2
        for step, count in sorted(counts.items(), key=lambda item: item[1]):
            if count < 0.7 * direct and log.take(step):
                log.multiplications += kernels * (direct - count)
                return step
        return None

    def _suits_winograd(self) -> bool:
        weight = self.weight.values
        channels, is_2d = weight.shape[:2], len(self.geometry.stride) == 2
        able = math.gcd(*channels) % LANES == 0 if weight.is_cpu else is_2d
        return able and min(channels) >= WINOGRAD_CHANNELS[weight.device.type]

    def _prepare(self, method: str | None, size: tuple[int, ...]) -> Kernel:
        weight = self.weight.values.float()
        if weight.ndim > 2 + len(self.geometry.stride):
            weight = weight.squeeze(2)
        bias = self.bias.values.float() if self.bias else weight.new_zeros(len(weight))
        if self.norm:
            mean, variance, scale, shift = self.norm.statistics.values.float()
            folded = fuse_conv_bn_weights(
                weight, bias, mean, variance, self.norm.epsilon, scale, shift
            )
            weight, bias = (each.detach() for each in folded)
        weight, bias = weight.to(self.dtype), bias.to(self.dtype)
        if method is None:
            return DirectConvolution(weight, bias, self.geometry)
        if method == SMALL_MAPS:
            return SmallMapConvolution(weight, bias, size)
        if not weight.is_cpu:
            return GpuWinograd(weight, bias)
        with muted():
            from .winograd.cpu import CpuWinograd
        return CpuWinograd(weight, bias)
