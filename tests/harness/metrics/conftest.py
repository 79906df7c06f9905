from functools import partial

import pytest
import torch

from gaitbench.harness.metrics.distances import backends, float_products, gpu
from gaitbench.harness.metrics.identification import matching
from tests.harness.metrics import remote_tensor


@pytest.fixture(params=["numpy", "compiled", "int8", "float64", "torch"])
def path(request, monkeypatch):
    """Send small matches down each of the paths that size and hardware choose between."""
    name = request.param
    monkeypatch.setattr(backends, "_gpu", lambda: None)
    if name in ("compiled", "int8"):
        monkeypatch.setattr(backends, "LARGE", 0)
        monkeypatch.setattr(backends, "fast_int8", lambda: name == "int8")
        monkeypatch.setattr(backends, "_INT8_CHANNELS", range(2, 2**17))
    if name == "float64":
        monkeypatch.setattr(backends, "_FLOAT32_CHANNELS", range(0))
    if name == "torch":
        monkeypatch.setattr(backends, "FloatProduct", partial(gpu.GpuProduct, device="cpu"))
        remote_tensor.install(monkeypatch)
    return name


@pytest.fixture
def small_tiles(monkeypatch):
    """Give small matches several blocks and tiles, with ragged last ones."""
    monkeypatch.setattr(matching, "_BLOCK_PROBES", 17)
    monkeypatch.setattr(matching, "_MOST_JOINED", 1)
    monkeypatch.setattr(float_products, "TILE_WALKS", 37)
    monkeypatch.setattr(gpu.GpuProduct, "tile_walks", 37)


@pytest.fixture
def cuda_matmul():
    """CUDA's settings for products, whose precision is put back afterwards."""
    settings = torch.backends.cuda.matmul
    before = settings.fp32_precision
    yield settings
    settings.fp32_precision = before
