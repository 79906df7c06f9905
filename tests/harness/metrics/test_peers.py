import sys

import numpy as np
import pytest
import torch

from benchmarks import opengait_evaluator, retrieval, scoring
from gaitbench.harness.metrics.identification.matching import EmbeddingSpace
from tests.peers import from_opengait, from_torchreid


@pytest.fixture(scope="module")
def walks():
    return scoring.walks(60, 3, 2, (4, 32), "learned", 30)


def test_loading_opengait_leaves_nothing_patched(opengait):
    before = torch.Tensor.cuda, np.get_printoptions(), sys.modules.get("utils")
    opengait_evaluator.load(opengait)
    assert (torch.Tensor.cuda, np.get_printoptions(), sys.modules.get("utils")) == before


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_every_cell_agrees_with_opengait_to_its_rounding(walks, metric, path):
    def run(checkout):
        return {"cells": scoring.theirs(checkout, walks, metric)()}

    cells = from_opengait(f"cells-{metric}", run)["cells"]
    assert cells.min() < 90
    np.testing.assert_allclose(scoring.ours(walks, metric, 20), cells, atol=0.00501)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_cmc_ap_and_inp_agree_with_opengait(walks, metric):
    sides = np.arange(60), np.flatnonzero((walks.view > 0) & (walks.subject > 4))

    def run(checkout):
        evaluator = opengait_evaluator.load(checkout)
        features = [walks.embeddings[side].swapaxes(1, 2) for side in sides]
        matrix = evaluator.cuda_dist(*features, metric[:3]).numpy()
        cmc, ap, inp = evaluator.evaluate_rank(matrix, *(walks.subject[s] for s in sides), 20)
        return {"cmc": cmc, "ap": ap, "inp": inp}

    theirs = from_opengait(f"cmc-ap-inp-{metric}", run)
    got = EmbeddingSpace(walks.embeddings, metric).match(*sides, walks.subject, retrieval=True)
    np.testing.assert_allclose(got.cmc[got.enrolled].mean(axis=0), theirs["cmc"], atol=1e-6)
    np.testing.assert_allclose(got.ap[got.enrolled], theirs["ap"])
    np.testing.assert_allclose(got.inp[got.enrolled], theirs["inp"])


@pytest.mark.filterwarnings("ignore:Cython evaluation")
def test_the_camera_filter_agrees_with_torchreid(walks, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    flat = walks.embeddings.reshape(360, 1, -1)
    sides = np.split(np.random.default_rng(0).permutation(360), [200])
    matrix = np.linalg.norm(flat[sides[0]] - flat[sides[1], 0], axis=2)
    labels = [column[side] for column in (walks.subject, walks.view) for side in sides]

    def run(checkout):
        rank = retrieval.load(checkout / "torchreid" / "metrics", "rank")
        cmc, mean_ap = rank.eval_market1501(matrix, *labels, 20)
        return {"cmc": cmc, "map": mean_ap}

    theirs = from_torchreid("camera-filter", run)
    got = EmbeddingSpace(flat, "euclidean").match(
        *sides, walks.subject, cameras=walks.view, retrieval=True
    )
    assert not got.enrolled.all()
    np.testing.assert_allclose(retrieval.summary(got)[0], theirs["cmc"], atol=1e-6)
    assert retrieval.summary(got)[1] == pytest.approx(theirs["map"])
