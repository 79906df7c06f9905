import itertools
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import retrieval
from gaitbench.harness.metrics.identification import reid
from gaitbench.harness.metrics.scorecard import Scorecard
from gaitbench.harness.scenes import annotations
from tests.peers import from_torchreid


@pytest.mark.filterwarnings("ignore:Cython evaluation")
@pytest.mark.parametrize(
    ("form", "theirs", "tolerance"),
    [(reid.market, "eval_market1501", 1e-6), (reid.single_shot, "eval_cuhk03", 0.015)],
)
def test_cmc_and_map_agree_with_torchreid(monkeypatch, form, theirs, tolerance):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    random = np.random.default_rng(0)
    subjects = random.integers(14, size=500), random.integers(12, size=70)
    cameras = random.integers(3, size=500), random.integers(3, size=70)
    distances = random.random((500, 70)) - 0.2 * (subjects[0][:, None] == subjects[1])
    monkeypatch.setattr(np.random, "choice", lambda rows: rows[random.integers(len(rows))])

    def run(checkout):
        rank = retrieval.load(checkout / "torchreid" / "metrics", "rank")
        cmc, mean_ap = getattr(rank, theirs)(distances, *subjects, *cameras, 10)
        return {"cmc": cmc, "map": mean_ap}

    expected = from_torchreid(theirs.removeprefix("eval_"), run)
    got = form(distances, *(s.astype(str) for s in subjects), cameras=cameras, max_rank=10)
    assert not got.enrolled.all()
    np.testing.assert_allclose(got.cmc[got.enrolled].mean(axis=0), expected["cmc"], atol=tolerance)
    assert got.ap[got.enrolled].mean() == pytest.approx(expected["map"])


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 3)), min_size=1, max_size=10))
def test_single_shot_is_the_mean_over_every_draw_with_ties_shared(gallery):
    own = gallery[0][0]
    by_subject = {s: [d for subject, d in gallery if subject == s] for s, _ in gallery}
    curves = []
    for true, *others in itertools.product(by_subject.pop(own), *by_subject.values()):
        ahead, tied = sum(d < true for d in others), others.count(true)
        curves.append(np.clip((np.arange(1, 5) - ahead) / (tied + 1), 0, 1))
    subjects, distances = np.array(gallery).T
    got = reid.single_shot(distances[None] * 1.0, [own], subjects, max_rank=4)
    np.testing.assert_allclose(got.cmc[0], np.mean(curves, axis=0), atol=1e-12)


def test_the_first_frame_is_the_gallery_and_newcomers_are_no_queries():
    seen = [
        (0, 2, "a"),
        (0, 2, "b"),
        (0, 3, "c"),
        (0, 3, "b"),
        (0, 4, "a"),
        (1, 0, "a"),
        (1, 1, "a"),
    ]
    box = dict.fromkeys(annotations.BOX, 1)
    truth = annotations.table({"item": i, "frame": f, "identity": p, **box} for i, f, p in seen)
    [(queries, gallery)] = reid.first_frame_splits(truth)
    assert (queries.tolist(), gallery.tolist()) == ([3, 4], [0, 1])
    names = truth["identity"].to_numpy()
    clip = reid.first_frame(np.array([[2.0, 1.0], [2.0, 1.0]]), names[queries], names[gallery])
    stranger = reid.first_frame(np.ones((1, 2)), ["c"], ["a", "b"])
    card = Scorecard(["a", "b", "c"])
    curve = reid.add_reid(card, "first-frame", [clip, stranger], np.array([1, 0, 2]), [1, 2])
    assert {name: estimate.value for name, estimate in card.metrics.items()} == {
        "rank1/first-frame": 0.5,
        "rank2/first-frame": 1,
        "map/first-frame": 0.75,
    }
    assert curve[:2] == [(1, 0.5), (2, 1)]
