import sys

import numpy as np
import pytest
import torch

from benchmarks import opengait_evaluator, retrieval, scoring
from gaitbench.harness.metrics.matching import Space


@pytest.fixture(scope="module")
def walks():
    return scoring.walks(60, 3, 2, (4, 32), "learned", 30)


def test_loading_opengait_leaves_nothing_patched(opengait):
    before = torch.Tensor.cuda, np.get_printoptions(), sys.modules.get("utils")
    opengait_evaluator.load(opengait)
    assert (torch.Tensor.cuda, np.get_printoptions(), sys.modules.get("utils")) == before


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_every_cell_agrees_with_opengait_to_its_rounding(opengait, walks, metric, path):
    cells = scoring.theirs(opengait, walks, metric)()
    assert cells.min() < 90
    np.testing.assert_allclose(scoring.ours(walks, metric, 20), cells, atol=0.00501)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_cmc_ap_and_inp_agree_with_opengait(opengait, walks, metric):
    evaluator = opengait_evaluator.load(opengait)
    sides = np.arange(60), np.flatnonzero((walks.view > 0) & (walks.subject > 4))
    matrix = evaluator.cuda_dist(*(walks.embeddings[s].swapaxes(1, 2) for s in sides), metric[:3])
    cmc, ap, inp = evaluator.evaluate_rank(matrix.numpy(), *(walks.subject[s] for s in sides), 20)
    got = Space(walks.embeddings, metric).match(*sides, walks.subject, retrieval=True)
    np.testing.assert_allclose(got.cmc[got.enrolled].mean(axis=0), cmc, atol=1e-6)
    np.testing.assert_allclose(got.ap[got.enrolled], ap)
    np.testing.assert_allclose(got.inp[got.enrolled], inp)


@pytest.mark.filterwarnings("ignore:Cython evaluation")
def test_the_camera_filter_agrees_with_torchreid(torchreid, walks, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    rank = retrieval.load(torchreid / "torchreid" / "metrics", "rank")
    flat = walks.embeddings.reshape(360, 1, -1)
    sides = np.split(np.random.default_rng(0).permutation(360), [200])
    matrix = np.linalg.norm(flat[sides[0]] - flat[sides[1], 0], axis=2)
    labels = [column[side] for column in (walks.subject, walks.view) for side in sides]
    cmc, mean_ap = rank.eval_market1501(matrix, *labels, 20)
    got = Space(flat, "euclidean").match(*sides, walks.subject, cameras=walks.view, retrieval=True)
    assert not got.enrolled.all()
    np.testing.assert_allclose(retrieval.summary(got)[0], cmc, atol=1e-6)
    assert retrieval.summary(got)[1] == pytest.approx(mean_ap)
