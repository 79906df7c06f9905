"""Recording convolutions, with which every graph starts, and batch norm."""

import operator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from ..direct import Geometry
from ..graph import Maps, Node
from ..layers import BatchNorm, Convolution
from ..layout import IMAGES, VIDEOS, is_channels_last
from ..recorder import Recorder, is_ordinary, is_waiting, meta, new_meta, require
from ..steps import AS_2D, CHANNELS_LAST
from ..windows import FrameWindows

FEWEST_FRAMES = 4
FEWEST_OUTPUTS = 2**17
"""A convolution on fewer frames, or with fewer outputs, runs as it is. Recording would not pay."""


def convolve(
    recorder: Recorder,
    func: Any,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    order = IMAGES if func is torch.conv2d else VIDEOS
    tensors = [input, weight] if bias is None else [input, weight, bias]
    require(all(map(is_ordinary, tensors)) and not any(map(is_waiting, tensors[1:])))
    view, device = meta(input), weight.device
    require(view.ndim == weight.ndim == len(order) and view.shape[1] == weight.shape[1] * groups)
    require(bias is None or bias.shape == weight.shape[:1])
    require({tensor.device for tensor in tensors} == {device})
    if torch.is_autocast_enabled(device.type):
        dtype = torch.get_autocast_dtype(device.type)
    else:
        require({tensor.dtype for tensor in tensors} == {dtype := weight.dtype})
    geometry = _geometry(weight, stride, padding, dilation, groups)
    shape = len(view), len(weight), *_output_sizes(view, weight, geometry)
    require(min(shape) > 0)
    already_last = is_channels_last(view) or is_channels_last(weight)
    output = new_meta(shape, dtype, last=already_last)
    frames = output.shape[:-2].numel() // len(weight)
    if not is_waiting(input):  # A depthwise convolution is too quick to repay copying its input.
        require(frames >= FEWEST_FRAMES and output.numel() >= FEWEST_OUTPUTS and groups == 1)
    require(recorder.log.take(CHANNELS_LAST))
    recorder.log.on_gpu |= weight.is_cuda
    if not already_last:  # Plain torch would change the layout, and change it back.
        recorder.log.passes += view.numel() + output.numel()

    along_frames = weight.shape[2], geometry.stride[0], geometry.padding[0]
    if order == VIDEOS and along_frames == (1, 1, 0) and recorder.log.take(AS_2D):
        geometry = Geometry(
            geometry.stride[1:], geometry.padding[1:], geometry.dilation[1:], groups
        )
    elif order == VIDEOS:
        require(geometry.dilation[0] == 1 and geometry.padding[0] < weight.shape[2])
        geometry = replace(geometry, padding=(0, *geometry.padding[1:]))  # The windows add it.
    layer = Convolution(
        recorder.weights.of(weight),
        None if bias is None else recorder.weights.of(bias),
        geometry,
        dtype,
        learned=isinstance(weight, nn.Parameter),
    )
    source = recorder.node(input, order)
    if source.maps.dtype is not dtype:
        source = Node(replace(source.maps, dtype=dtype), lambda maps: maps.to(dtype), [source])
    if len(geometry.stride) == 2:
        return recorder.apply(layer, [source], output, order)
    walks = source.compute(recorder.log).view(len(view), -1, *source.maps.shape[1:])
    maps = Maps((frames, len(weight), shape[-2], shape[-1]), dtype, device)
    return recorder.output(Node(maps, layer, (), FrameWindows(walks, *along_frames)), output, order)


def batch_norm(
    recorder: Recorder,
    _: Any,
    input: Tensor,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: Any = None,
    eps: float = 1e-5,
) -> Tensor:
    order, view = recorder.order(input, (IMAGES, VIDEOS)), meta(input)
    require(not training and is_ordinary(running_mean))
    weight = running_mean.new_ones(view.shape[1]) if weight is None else weight
    bias = running_mean.new_zeros(view.shape[1]) if bias is None else bias
    statistics = running_mean, running_var, weight, bias
    require(all(is_ordinary(each) and each.shape == view.shape[1:2] for each in statistics))
    layer = BatchNorm(recorder.weights.of(*statistics), float(eps))
    output = new_meta(view.shape, view.dtype, last=is_channels_last(view))
    return recorder.apply(layer, [recorder.node(input, order)], output, order)


def _geometry(weight: Tensor, stride: Any, padding: Any, dilation: Any, groups: int) -> Geometry:
    def each_axis(setting: Any) -> tuple[int, ...]:
        numbers = list(setting) if isinstance(setting, list | tuple) else [setting]
        require(len(numbers) in (1, weight.ndim - 2))
        return tuple(map(operator.index, numbers * ((weight.ndim - 2) // len(numbers))))

    stride, dilation = each_axis(stride), each_axis(dilation)
    if padding == "same":
        spans = [gap * (size - 1) for gap, size in zip(dilation, weight.shape[2:], strict=True)]
        require(set(stride) == {1} and not any(span % 2 for span in spans))
        padding = [span // 2 for span in spans]
    return Geometry(stride, each_axis(0 if padding == "valid" else padding), dilation, groups)


def _output_sizes(view: Tensor, weight: Tensor, own: Geometry) -> list[int]:
    axes = zip(view.shape[2:], weight.shape[2:], own.stride, own.padding, own.dilation, strict=True)
    return [
        (length + 2 * padding - dilation * (size - 1) - 1) // stride + 1
        for length, size, stride, padding, dilation in axes
    ]
