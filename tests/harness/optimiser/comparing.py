"""Running the same torch code plainly and in the optimiser."""

import torch
from torch import nn

from gaitbench.harness.optimiser.mode import Optimiser


def trained(network):
    """Give every batch norm statistics that are far from doing nothing."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d | nn.BatchNorm3d):
            for values in (layer.running_mean, layer.bias):
                if values is not None:
                    values.data.normal_(0, 0.3)
            for values in (layer.running_var, layer.weight):
                if values is not None:
                    values.data.uniform_(0.5, 2)
    return network.eval()


def assert_close(found, expected, tolerance=2e-5):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    error = (found.double() - expected.double()).abs().max()
    assert error <= tolerance * expected.double().abs().max()


def same(run, *inputs, optimiser=None, tolerance=2e-5):
    """Check that `run` gives the same tensors in the optimiser, and return the steps taken."""
    optimiser = optimiser or Optimiser()
    expected = run(*(each.clone() for each in inputs))
    with optimiser:
        found = run(*(each.clone() for each in inputs))
    if isinstance(expected, torch.Tensor):
        found, expected = [found], [expected]
    for one, other in zip(found, expected, strict=True):
        assert_close(one, other, tolerance)
    return optimiser.taken
