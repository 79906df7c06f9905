"""Whether the optimiser pays, with its real limits."""

import pytest
import torch
from torch import nn

from gaitbench.harness.optimiser.mode import Optimiser


@pytest.fixture
def small_limits():
    with torch.no_grad():
        yield


@pytest.mark.parametrize(("channels", "pays"), [(4, False), (32, True)])
def test_only_a_wide_network_repays_the_recording(channels, pays):
    network = nn.Sequential(
        nn.Conv2d(1, channels, 3, padding=1),
        *(nn.ReLU(), nn.Conv2d(channels, channels, 3, padding=1), nn.BatchNorm2d(channels)),
    ).eval()
    with Optimiser() as optimiser:
        network(torch.rand(16, 1, 64, 44)).amax(dim=0)
    assert optimiser.taken
    assert optimiser.pays == pays
