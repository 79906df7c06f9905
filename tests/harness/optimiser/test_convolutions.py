"""Every kind of convolution, against torch's own."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from gaitbench.harness.optimiser import direct
from gaitbench.harness.optimiser.steps import AS_2D, FUSION, SMALL_MAPS, WINOGRAD
from gaitbench.harness.optimiser.winograd import cpu, gpu
from tests.harness.optimiser.comparing import assert_close, same, trained


@pytest.fixture(params=["oneDNN", "any processor"])
def processor(request, monkeypatch):
    if request.param != "oneDNN":
        monkeypatch.setattr(direct, "has_onednn", lambda weight: False)


def check_block(conv, norm, inputs):
    """Run a convolution alone, and with each of the layers that can be fused into it."""
    norm, added = trained(norm), torch.randn_like(conv(inputs))
    return same(
        lambda x: (
            conv(x),
            norm(conv(x)).relu(),
            F.leaky_relu(norm(conv(x)) + added, 0.2),
            added + conv(x),
            norm(conv(x).relu()),
        ),
        inputs,
    )


@pytest.mark.parametrize(
    ("options", "winograd"),
    [
        ({"kernel_size": 3, "padding": 1}, True),
        ({"kernel_size": 3, "padding": "same", "bias": False}, True),
        ({"kernel_size": 3, "padding": 1, "padding_mode": "reflect"}, False),
        ({"kernel_size": 3, "padding": 1, "stride": 2}, False),
        ({"kernel_size": 3, "padding": 1, "dilation": 2}, False),
        ({"kernel_size": (5, 1), "padding": (2, 0)}, False),
        ({"kernel_size": 1, "padding": "valid"}, False),
    ],
)
def test_2d(processor, options, winograd):
    conv, frames = nn.Conv2d(8, 16, **options), torch.randn(5, 8, 11, 9)
    taken = check_block(conv, nn.BatchNorm2d(16), frames)
    assert FUSION in taken
    assert (WINOGRAD in taken) == winograd


@pytest.mark.parametrize(
    ("options", "step"),
    [
        ({"kernel_size": 3, "padding": 1}, WINOGRAD),
        ({"kernel_size": (5, 3, 3), "padding": (3, 1, 1)}, WINOGRAD),
        ({"kernel_size": (1, 3, 3), "padding": (0, 1, 1)}, AS_2D),
        ({"kernel_size": 1, "stride": (1, 2, 2)}, AS_2D),
        ({"kernel_size": 1, "stride": 2}, FUSION),
        ({"kernel_size": (3, 1, 1), "padding": (1, 0, 0)}, FUSION),
        ({"kernel_size": (3, 1, 1), "stride": (3, 1, 1)}, FUSION),
        ({"kernel_size": (4, 3, 3), "stride": 2, "padding": 1}, FUSION),
    ],
)
@pytest.mark.parametrize("walks", [1, 3])
def test_3d(processor, options, step, walks):
    conv, videos = nn.Conv3d(8, 16, **options), torch.randn(walks, 8, 13, 8, 7)
    assert step in check_block(conv, nn.BatchNorm3d(16, affine=False), videos)


@pytest.mark.parametrize("size", [(1, 1), (2, 2), (2, 1), (1, 2)])
def test_small_maps(processor, size):
    conv, frames = nn.Conv2d(8, 16, 3, padding=1), torch.randn(5, 8, *size)
    assert SMALL_MAPS in check_block(conv, nn.BatchNorm2d(16), frames)


def test_groups_and_single_channels(processor):
    layers = (
        nn.Conv2d(1, 8, 3),
        nn.Conv2d(8, 8, 3, groups=8),
        nn.Conv2d(8, 1, 1),
        nn.Conv2d(1, 4, 1),
    )
    assert same(nn.Sequential(*layers), torch.randn(6, 1, 9, 9))


@pytest.mark.parametrize("size", [(1, 1), (2, 11), (4, 4), (5, 7), (16, 11)])
@pytest.mark.parametrize("method", [cpu.CpuWinograd, gpu.GpuWinograd])
def test_winograd_at_any_size(method, size, monkeypatch):
    monkeypatch.setattr(cpu, "BLOCK_BYTES", 1)
    weight, bias = torch.randn(8, 16, 3, 3), torch.randn(8)
    maps, residual = torch.randn(9, 16, *size), torch.randn(9, 8, *size)
    expected = F.conv2d(maps, weight, bias, padding=1)
    assert_close(method(weight, bias)(maps), expected)
    assert_close(method(weight, bias)(maps, residual, 0.1), F.leaky_relu(expected + residual, 0.1))
