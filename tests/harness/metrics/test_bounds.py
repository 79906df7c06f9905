import numpy as np
import pytest
import torch

from gaitbench.harness.metrics.distances import backends
from gaitbench.harness.metrics.distances.distance import Distance
from gaitbench.harness.metrics.distances.float_products import FloatProduct
from gaitbench.harness.metrics.distances.quantised import QuantisedProduct
from tests.harness.metrics import reference

PROBES, GALLERY = np.arange(20), np.arange(20, 80)
LEFT, RIGHT = PROBES.repeat(60), np.tile(GALLERY, 20)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("case", reference.HARD)
@pytest.mark.parametrize("shape", [(1, 2), (5, 33), (1, 900)])
def test_every_estimate_lies_within_its_bound(shape, case, metric):
    for dtype in (np.float32, np.float64):
        distance = Distance(reference.embed(np.arange(80) % 20, shape, case, dtype), metric)
        exact = distance.exact(LEFT, RIGHT)
        compiled = backends._compiled_distance(distance)
        quick = compiled.measure(LEFT, RIGHT)
        assert (abs(quick - exact) <= compiled.absolute + compiled.relative * quick).all()
        products = [FloatProduct(distance, GALLERY, kind) for kind in (np.float32, np.float64)]
        for product in [*products, QuantisedProduct(distance, GALLERY)]:
            assert_within(product, case)


def assert_within(product, case):
    with np.errstate(all="ignore"):
        found = product.estimate(PROBES)
    if found is None:
        assert (case, product.dtype) == ("mixed scales", np.float32)
        return
    truth = product.distance.exact(LEFT, RIGHT).reshape(20, 60) / found.unit
    slack = found.probe_slack[:, None] + found.relative * truth
    slack += 0 if found.gallery_slack is None else found.gallery_slack
    assert (abs(found.device.fetch(found.values) - truth) <= slack).all()


@pytest.mark.parametrize("case", ["plain", "offset", "huge", "tiny", "outliers"])
def test_bounds_stay_tight_enough_to_be_of_use(case):
    distance = Distance(reference.embed(np.arange(80), (4, 256), case), "euclidean")
    coarse = QuantisedProduct(distance, GALLERY).estimate(PROBES)
    fine = FloatProduct(distance, GALLERY, np.float32).estimate(PROBES)
    assert np.median((coarse.probe_slack[:, None] + coarse.gallery_slack) / coarse.values) < 0.012
    assert np.median(fine.probe_slack[:, None] / fine.values) < 2e-4


def test_a_gpu_with_tf32_switched_on_multiplies_in_float64(cuda_matmul):
    distance = Distance(np.ones((80, 1, 4), np.float32), "euclidean")

    def precisions(setting):
        cuda_matmul.fp32_precision = setting
        return [
            p.dtype
            for p, _ in backends.DistanceBackend(distance, GALLERY, 1, "cuda", False).products()
        ]

    assert precisions("ieee") == [np.float32, np.float64]
    assert precisions("tf32") == [np.float64]


def test_a_processor_without_int8_instructions_starts_at_float32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True})
    distance = Distance(np.ones((80, 1, 256), np.float32), "euclidean")
    first, _ = next(backends.DistanceBackend(distance, GALLERY, 10**9, "cpu", False).products())
    assert (type(first), first.dtype) == (FloatProduct, np.float32)
