import pytest
import torch

from gaitbench.harness.optimiser import graph, layers
from gaitbench.harness.optimiser.functions import convolution


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """Tiny networks take every step, in chunks of a few frames."""
    monkeypatch.setattr(convolution, "FEWEST_OUTPUTS", 0)
    monkeypatch.setattr(layers, "FEWEST_MULTIPLICATIONS", 0)
    monkeypatch.setattr(layers, "WINOGRAD_CHANNELS", {"cpu": 8})
    monkeypatch.setattr(graph, "CPU_CHUNK_BYTES", 8000)
    torch.manual_seed(0)
    with torch.no_grad():
        yield
