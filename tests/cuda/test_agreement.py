"""A GPU's answers against the CPU's. GAITBENCH_TEST_DEVICE=cpu runs these without one."""

import gc
import os
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import torch

import gaitbench
from benchmarks.cuda import PROTOCOL, built, by_torch
from gaitbench import Recognizer, Walk, on_device
from gaitbench.harness.metrics.distances import gpu
from gaitbench.harness.metrics.distances.distance import Distance
from gaitbench.harness.metrics.identification.matching import EmbeddingSpace
from gaitbench.harness.metrics.verification import det, impostors
from gaitbench.harness.optimiser.mode import Optimiser
from gaitbench.harness.plugin.torch_support import inference
from gaitbench.submissions.gaitbase import GaitBase
from gaitbench.submissions.gaitset import GaitSet
from gaitbench.submissions.gei import EnergyImage
from gaitbench.submissions.opengait.packing import allows_packing
from gaitbench.submissions.shared import training_loop
from tests.harness.metrics import reference
from tests.harness.metrics import test_bounds as bounds
from tests.harness.metrics import test_matching as matching
from tests.harness.metrics import test_verification as verification
from tests.harness.metrics.conftest import cuda_matmul  # noqa: F401 (a fixture)

DEVICE = os.environ.get("GAITBENCH_TEST_DEVICE", "cuda")
pytestmark = pytest.mark.skipif(
    DEVICE == "cuda" and not torch.cuda.is_available(), reason="needs a GPU"
)


def noise(*lengths):
    rng = np.random.default_rng(0)
    squares = (rng.integers(256, size=(length, 64, 64), dtype=np.uint8) for length in lengths)
    return [Walk(square[:, :, 10:-10]) for square in squares]


@pytest.fixture
def few_walkers():
    gaitbench.add_walkers(subjects=8, frames=4, views=(54, 90), runs=(5, 0, 0), quiet=True)


@pytest.fixture
def gpu_only(monkeypatch):
    monkeypatch.setattr(gpu, "FloatProduct", lambda *_: pytest.fail("The processor took over."))


@pytest.fixture
def full_device(monkeypatch):
    if DEVICE == "cpu":
        monkeypatch.setattr(torch, "empty", Mock(side_effect=torch.OutOfMemoryError))
    else:
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(0.0)
    monkeypatch.setattr(gpu, "FloatProduct", Mock(wraps=gpu.FloatProduct))
    yield
    if DEVICE == "cuda":
        torch.cuda.set_per_process_memory_fraction(1.0)
    gpu.FloatProduct.assert_called()


def test_silhouettes_arrive_unchanged_while_the_device_is_busy():
    walks, arrived = noise(*[1, 40, 7] * 10), []
    load = torch.ones((4096 if DEVICE == "cuda" else 8,) * 2, device=DEVICE)
    for frames in on_device(walks, DEVICE):
        load @ load  # The copies run ahead of this, and must not reuse memory that it holds up.
        arrived.append(frames)
    for frames, walk in zip(arrived, walks, strict=True):
        assert (frames.device.type, frames.dtype) == (DEVICE, torch.float32)
        np.testing.assert_array_equal(frames.cpu(), walk.silhouettes)


@pytest.mark.parametrize("cls", [GaitSet, GaitBase])
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 3e-2)])
def test_embeddings_are_those_of_the_plain_layers_on_the_cpu(cls, precision, tolerance):
    walks, plain = noise(1, 3 if DEVICE == "cpu" else 90), built(cls, "cpu", "paper")
    model = built(cls, DEVICE, "paper", precision=precision)
    with inference(plain):
        expected = torch.cat([plain.network(torch.from_numpy(w.silhouettes)[None]) for w in walks])
    with inference(model), Optimiser():
        found = model.embed_batch(walks).cpu()
    assert (found - expected).norm() < tolerance * expected.norm()


@pytest.mark.parametrize("in_time", [1, 3])
def test_a_pack_of_walks_is_used_only_if_no_convolution_crosses_them(in_time):
    torch.manual_seed(0)
    layer = torch.nn.Conv3d(1, 8, (in_time, 3, 3), padding=(in_time // 2, 1, 1)).to(DEVICE)

    def forward(batch):
        (frames,), *_, lengths = batch
        walks = layer(frames[:, None]).relu().split(lengths[0].tolist(), dim=2)
        return torch.cat([maps.amax(dim=2) for maps in walks])

    labels = torch.zeros(1), [""], [""]
    walks = [([f[None]], *labels, torch.tensor([[len(f)]])) for f in on_device(noise(5, 3), DEVICE)]
    with inference(built(Recognizer, DEVICE)), Optimiser():
        assert allows_packing(forward, *walks) == (in_time == 1)


@pytest.mark.parametrize("precision", ["ieee", "tf32"])
@pytest.mark.parametrize("metric", matching.METRICS)
@pytest.mark.parametrize("case", reference.HARD)
def test_ranks_are_the_definitions(case, metric, precision, cuda_matmul, gpu_only):  # noqa: F811
    cuda_matmul.fp32_precision = precision
    assert_ranks_are_exact(case, metric)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", matching.METRICS)
@pytest.mark.parametrize("case", reference.HARD)
def test_every_estimate_lies_within_its_bound(case, metric, dtype, gpu_only):
    for shape in (1, 2), (5, 33), (1, 900):
        distance = Distance(reference.embed(np.arange(80) % 20, shape, case, np.float32), metric)
        bounds.assert_within(gpu.GpuProduct(distance, bounds.GALLERY, dtype, DEVICE), case)


def test_the_processor_takes_over_from_a_gpu_that_is_full(full_device):
    assert_ranks_are_exact("plain", "euclidean")


@pytest.mark.parametrize("case", ["plain", "duplicates", "whole numbers"])
@pytest.mark.parametrize(("sampled", "tolerance"), [(10**6, 0.002), (20_000, 0.005)])
def test_verification_is_that_of_every_pair_sorted(case, sampled, tolerance, gpu_only, monkeypatch):
    monkeypatch.setattr(impostors, "_SAMPLED_PAIRS", sampled)
    assert_verifies(case, tolerance, monkeypatch)


@pytest.mark.parametrize("step", ["sorted_up_to", "argsort"])
def test_the_processor_takes_over_from_a_gpu_that_fails_while_counting(step, monkeypatch):
    monkeypatch.setattr(gpu.TorchDevice, step, failing := Mock(side_effect=torch.OutOfMemoryError))
    assert_ranks_are_exact("plain", "euclidean")
    assert_verifies("plain", 0.002, monkeypatch)
    failing.assert_called()


def assert_verifies(case, tolerance, monkeypatch):
    monkeypatch.setattr(det, "_REPLICATES", 20)
    sets, embeddings = {"all": verification.PROBES >= 0}, verification.embed(case)
    found = verification.collect(embeddings, "euclidean", sets, device=by_torch(DEVICE))
    pairs, searches = verification.exact_curves(case, "euclidean")
    verification.assert_verifies(found.verification("all"), pairs, tolerance)
    assert found.open_set("all")[0.1].value == pytest.approx(reference.misses_at(0.1, *searches))


def assert_ranks_are_exact(case, metric):
    embeddings, truth = matching.hard_case(case, metric, (4, 254), np.float32)
    sides = matching.PROBES, matching.GALLERY, matching.SUBJECTS
    space = EmbeddingSpace(embeddings, metric, device=by_torch(DEVICE))
    for retrieval in (False, True):
        found = space.match(*sides, max_rank=5, cameras=matching.CAMERAS, retrieval=retrieval)
        matching.assert_agrees(found, truth, retrieval)


def test_training_follows_the_cpus_losses_and_weights(few_walkers, tmp_path, monkeypatch):
    """The rate is low: at 0.01, a millionth in the first weights is 5% of the third loss."""

    def fit(device, name):
        train, seen = gaitbench.training_walks(PROTOCOL), []
        train.folder = tmp_path / name
        train.folder.mkdir()
        train.report = lambda step, total, **found: seen.append([v.item() for v in found.values()])
        small = {"identities": 4, "walks": 2, "frames": 2, "optimiser": "sgd", "rate": 1e-4}
        model = built(GaitBase, device, steps=3, margin=10, **small)
        before = weights(model)
        model.fit(train)
        return np.array(seen), weights(model) - before

    def weights(model):
        return torch.cat([each.detach().cpu().flatten() for each in model.network.parameters()])

    mixed, _ = fit(DEVICE, "mixed")
    monkeypatch.setattr(training_loop, "fast_precision", lambda device: None)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    (expected, expected_move), (whole, move) = fit("cpu", "expected"), fit(DEVICE, "whole")
    assert expected.shape == (3, 2)
    np.testing.assert_allclose(whole, expected, rtol=2e-3)
    assert (move - expected_move).norm() < 0.05 * expected_move.norm()
    np.testing.assert_allclose(mixed, expected, rtol=0.1)


def test_an_evaluation_leaves_the_devices_generator_as_it_was(few_walkers):
    class Drawing(Recognizer):
        def embed(self, walk):
            torch.rand(3, device=self.device)
            return walk.gei

    model = built(Drawing, DEVICE)
    expected = torch.rand(3, device=DEVICE)
    torch.manual_seed(0)
    gaitbench.evaluate(model, PROTOCOL)
    assert torch.equal(torch.rand(3, device=DEVICE), expected)


def test_a_whole_evaluation_gives_the_cpus_scores(few_walkers):
    class Mean(Recognizer):
        def embed_batch(self, walks):
            return torch.stack([f.mean(dim=0).ravel() for f in on_device(walks, self.device)])

    found, expected = (
        gaitbench.evaluate(m, PROTOCOL) for m in (built(Mean, DEVICE), EnergyImage())
    )
    pd.testing.assert_series_equal(found["value"], expected["value"], atol=1e-3)
