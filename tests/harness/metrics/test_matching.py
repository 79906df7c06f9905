import subprocess
import sys
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gaitbench.harness.errors import GaitbenchError
from gaitbench.harness.metrics.distances import backends, device, float_products
from gaitbench.harness.metrics.identification import matching
from gaitbench.harness.metrics.identification.labels import Labels
from gaitbench.harness.metrics.identification.matching import EmbeddingSpace, match_distances
from tests.harness.metrics import reference

METRICS = ["euclidean", "cosine"]
SUBJECTS = np.append(np.arange(30), np.arange(90) % 27)  # The last three probes aren't enrolled.
CAMERAS = np.random.default_rng(1).integers(3, size=120)
PROBES, GALLERY = np.arange(30), np.random.default_rng(2).permutation(np.arange(30, 120))


def expected(matrix, probes, gallery, subjects, cameras=None, max_rank=5):
    rows = []
    for probe, distance in zip(probes, matrix, strict=True):
        true = subjects[gallery] == subjects[probe]
        kept = ~(true & (cameras is not None and cameras[gallery] == cameras[probe]))
        distance, true = distance[kept], true[kept]
        nearest = gallery[kept][distance == distance.min()].min() if kept.any() else -1
        rows.append((true.any(), nearest, *reference.credits(distance, true, max_rank)))
    return dict(
        zip(["enrolled", "nearest", "cmc", "ap", "inp"], zip(*rows, strict=True), strict=True)
    )


def assert_agrees(matches, truth, retrieval=True):
    for name in ["enrolled", "nearest", "cmc", *(["ap", "inp"] if retrieval else [])]:
        got, want = getattr(matches, name), np.array(truth[name])
        want = want[:, : got.shape[1]] if name == "cmc" else want
        np.testing.assert_allclose(got, want, atol=1e-12, rtol=0, err_msg=name)


@cache
def hard_case(case, metric, shape, dtype):
    embeddings = reference.embed(SUBJECTS, shape, case, dtype, noise=2.5)
    matrix = reference.distances(embeddings, metric, PROBES, GALLERY)
    return embeddings, expected(matrix, PROBES, GALLERY, SUBJECTS, CAMERAS)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("case", reference.HARD)
def test_every_path_gives_the_definitions_ranks_and_ties(case, metric, path, small_tiles):
    for shape, dtype in [((4, 24), np.float32), ((1, 70), np.float64)]:
        embeddings, truth = hard_case(case, metric, shape, dtype)
        for options in [{"max_rank": 1}, {"max_rank": 5}, {"max_rank": 5, "retrieval": True}]:
            got = EmbeddingSpace(embeddings, metric).match(
                PROBES, GALLERY, SUBJECTS, cameras=CAMERAS, **options
            )
            assert_agrees(got, truth, "retrieval" in options)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("case", reference.HARD)
def test_the_coarsest_product_is_enough_however_much_it_leaves_undecided(
    case, metric, path, monkeypatch
):
    class Patient(backends.DistanceBackend):
        def __init__(self, distance, gallery, probes, device, fine):
            super().__init__(distance, gallery, probes, device, fine=False)
            self.undecided_share = np.inf

    monkeypatch.setattr(matching, "DistanceBackend", Patient)
    embeddings, truth = hard_case(case, metric, (4, 24), np.float32)
    for retrieval in (False, True):
        got = EmbeddingSpace(embeddings, metric).match(
            PROBES, GALLERY, SUBJECTS, max_rank=5, cameras=CAMERAS, retrieval=retrieval
        )
        assert_agrees(got, truth, retrieval)


@given(st.data(), st.integers(1, 6), st.integers(1, 9), st.booleans())
def test_points_on_a_small_grid_tie_as_they_should(data, probes, walks, retrieval):
    rows = probes + walks
    embeddings = data.draw(arrays(np.float32, (rows, 2, 2), elements=st.integers(-1, 1)))
    subjects, cameras = data.draw(arrays(np.int64, (2, rows), elements=st.integers(0, 2)))
    sides = np.arange(probes), np.arange(probes, rows)
    matrix = reference.distances(embeddings, "euclidean", *sides)
    truth = expected(matrix, *sides, subjects, cameras)
    got = EmbeddingSpace(embeddings, "euclidean").match(
        *sides, subjects, max_rank=5, cameras=cameras, retrieval=retrieval
    )
    assert_agrees(got, truth, retrieval)


@pytest.mark.parametrize("metric", METRICS)
def test_a_constant_embedding_scores_exactly_chance(metric, path):
    subjects = np.arange(100) % 50
    got = EmbeddingSpace(np.ones((100, 2, 8), np.float32), metric).match(
        range(50), range(50, 100), subjects
    )
    assert (got.cmc[:, 0] == 1 / 50).all()
    np.testing.assert_allclose(got.cmc, np.tile(np.arange(1, 21) / 50, (50, 1)))


def test_a_zero_vector_is_as_far_as_a_right_angle(path):
    # From the probe: 60 degrees, a zero vector (the true match), a right angle and 120 degrees.
    embeddings = np.array([[3, 0], [1, 3**0.5], [0, 0], [0, 7], [-1, 3**0.5]])[:, None]
    got = EmbeddingSpace(embeddings, "cosine").match(
        [0], [1, 2, 3, 4], np.array([0, 1, 0, 2, 3]), max_rank=4
    )
    assert got.cmc.tolist() == [[0, 0.5, 1, 1]]


def test_empty_probe_sets_and_galleries_score_nothing():
    space = EmbeddingSpace(reference.embed(SUBJECTS, (2, 4)), "euclidean")
    assert space.match([], GALLERY, SUBJECTS).cmc.shape == (0, 20)
    got = space.match(PROBES, [], SUBJECTS, retrieval=True)
    assert not np.column_stack([got.enrolled, got.cmc, got.ap, got.inp]).any()
    assert (got.nearest == -1).all()


def test_a_read_only_memory_map_and_a_gallery_too_large_to_hold(
    tmp_path, path, small_tiles, monkeypatch
):
    monkeypatch.setattr(float_products, "_HELD_BYTES", 37 * 96)
    embeddings, truth = hard_case("plain", "euclidean", (4, 24), np.float32)
    np.save(tmp_path / "embeddings.npy", embeddings)
    space = EmbeddingSpace(np.load(tmp_path / "embeddings.npy", mmap_mode="r"), "euclidean")
    assert_agrees(space.match(PROBES, GALLERY, SUBJECTS, max_rank=5, cameras=CAMERAS), truth, False)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
@pytest.mark.parametrize("row", [3, 40])
def test_values_that_have_no_distance_are_refused(value, row, metric, path):
    embeddings = reference.embed(SUBJECTS, (2, 4), dtype=np.float64)
    embeddings[row, 1, 2] = value
    with pytest.raises(GaitbenchError, match="NaN, an infinity"):
        EmbeddingSpace(embeddings, metric).match(PROBES, GALLERY, SUBJECTS)


def test_an_unknown_metric_or_shape_is_refused():
    with pytest.raises(GaitbenchError, match="'euclidean' or 'cosine'"):
        EmbeddingSpace(np.ones((2, 1, 3)), "manhattan")
    with pytest.raises(GaitbenchError, match="parts, channels"):
        EmbeddingSpace(np.ones((2, 3)), "cosine")


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_a_ready_matrix_is_ranked_by_the_same_rules(dtype):
    matrix = np.random.default_rng(0).integers(-20, 20, (30, 90)).astype(dtype)
    gallery, before = np.sort(GALLERY), matrix.copy()
    truth = expected(matrix, PROBES, gallery, SUBJECTS, CAMERAS)
    truth["nearest"] = np.array(truth["nearest"]) - 30
    cameras = CAMERAS[PROBES], CAMERAS[gallery]
    got = match_distances(matrix, SUBJECTS[PROBES], SUBJECTS[gallery], max_rank=5, cameras=cameras)
    assert_agrees(got, truth)
    np.testing.assert_array_equal(matrix, before)


@pytest.mark.parametrize("share", [0, 1])
@pytest.mark.parametrize("case", reference.HARD)
def test_gathering_the_near_impostors_changes_no_rank(case, share, monkeypatch):
    monkeypatch.setattr(device, "_WORTH_GATHERING", share)
    embeddings, truth = hard_case(case, "euclidean", (4, 24), np.float32)
    options = {"cameras": CAMERAS, "max_rank": 5, "retrieval": True}
    assert_agrees(
        EmbeddingSpace(embeddings, "euclidean").match(PROBES, GALLERY, SUBJECTS, **options), truth
    )


def test_a_match_leaves_the_thread_counts_alone(small_tiles):
    before = torch.get_num_threads(), backends._cores()
    EmbeddingSpace(reference.embed(SUBJECTS, (2, 4)), "euclidean").match(PROBES, GALLERY, SUBJECTS)
    assert (torch.get_num_threads(), backends._cores()) == before


def test_a_small_match_imports_neither_torch_nor_numba():
    code = (
        "import sys, numpy as np;"
        "from gaitbench.harness.metrics.identification.matching import EmbeddingSpace;"
        "EmbeddingSpace(np.eye(4)[:, None], 'cosine').match([0], [1, 2], np.zeros(4, int));"
        "sys.exit('torch' in sys.modules or 'numba' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("most_crowded", [-1, np.inf])
@pytest.mark.parametrize("case", reference.HARD)
def test_retrieval_starts_at_int8_unless_it_is_crowded(case, most_crowded, monkeypatch):
    monkeypatch.setattr(backends, "LARGE", 0)
    monkeypatch.setattr(backends, "fast_int8", lambda: True)
    monkeypatch.setattr(matching, "_MOST_CROWDED", most_crowded)
    embeddings, truth = hard_case(case, "euclidean", (1, 70), np.float64)
    space, options = EmbeddingSpace(embeddings, "euclidean", device="cpu"), {"cameras": CAMERAS}
    path = space._backend(PROBES, GALLERY, Labels(GALLERY, SUBJECTS, CAMERAS), retrieval=True)
    assert path.coarse == (most_crowded > 0)
    assert_agrees(
        space.match(PROBES, GALLERY, SUBJECTS, max_rank=5, retrieval=True, **options), truth
    )
