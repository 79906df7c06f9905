"""`gaitbench score`, and through it the edge cases of identification."""

import itertools

import numpy as np
import pandas as pd
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.protocols.datasets.walkers import CASIA_B, casia_b_keys

pytestmark = pytest.mark.usefixtures("no_mlflow")

LABELS = ["subject", "condition", "run", "view"]


def table(subjects=range(75, 85), views=("000", "090", "180")):
    takes = [("nm", "01"), ("nm", "05"), ("bg", "01"), ("cl", "01")]
    rows = [(f"{s:03}", *t, v) for s, t, v in itertools.product(subjects, takes, views)]
    return pd.DataFrame(rows, columns=LABELS)


def embed(walks, noise=1.0):
    rng = np.random.default_rng(0)
    people = rng.normal(size=(200, 2, 8))[walks["subject"].astype(int)]
    return (people + noise * rng.normal(size=people.shape)).astype(np.float32)


@pytest.fixture
def score(tmp_path):
    def run(walks, embeddings=None, protocol="casia-b/lt", **options):
        labels = {name: np.array(walks[name].tolist()) for name in walks}
        embeddings = embed(walks) if embeddings is None else embeddings
        np.savez(tmp_path / "mine.npz", embeddings=embeddings, **labels)
        return gaitbench.score(tmp_path / "mine.npz", protocol, **options).set_index("metric")

    return run


def notes():
    return " ".join(gaitbench.list_entries()[-1].first.notes)


def test_a_whole_test_set_is_complete_and_one_walk_fewer_is_not(score):
    walks = pd.DataFrame(casia_b_keys(CASIA_B, gaps=True), columns=LABELS)
    walks = walks[walks["subject"] >= "075"]
    whole, partial = score(walks), score(walks[1:])
    assert whole["complete"].all()
    assert whole["self_reported"].all()
    assert not partial["complete"].any()
    assert whole["board"].iloc[0] != partial["board"].iloc[0]


def test_order_and_parts_last_change_neither_the_scores_nor_the_board(score):
    walks, order = table(), np.random.default_rng(0).permutation(120)
    plain = score(walks)
    turned = score(walks.iloc[order], embed(walks)[order].swapaxes(1, 2), parts_last=True)
    ranks = plain.index[plain.index.str.startswith(("rank", "map"))]
    np.testing.assert_allclose(plain.loc[ranks, "value"], turned.loc[ranks, "value"])
    assert plain["board"].iloc[0] == turned["board"].iloc[0]
    with pytest.raises(GaitbenchError, match="--parts-last"):
        score(walks, embed(walks).swapaxes(1, 2))


def test_labels_may_be_numbers(score):
    numeric = table().astype({"subject": int, "run": int, "view": float})
    assert score(numeric).loc["rank1/bg", "value"] == score(table()).loc["rank1/bg", "value"]


def test_fourteen_views_give_the_right_mean(score):
    walks = table(views=[f"{15 * n:03}" for n in range(14)])
    assert score(walks, embed(walks, 0.01)).loc["rank1/nm", "value"] == pytest.approx(1)


def test_with_one_view_the_score_is_that_cell(score):
    walks = table(views=["090"])
    scores = score(walks, embed(walks, 0.01))
    assert scores.loc["rank1/nm", "value"] == pytest.approx(1)
    assert "rank1-same-view/nm" not in scores.index


def test_a_gallery_of_one_gives_the_reason_and_no_score(score):
    with pytest.raises(GaitbenchError, match="fewer than two subjects"):
        score(table(subjects=[75]))


def test_missing_cells_and_sets_are_said_and_no_mean_hides_them(score):
    walks = table().query("condition != 'cl' and not (condition == 'bg' and view == '090')")
    scores = score(walks)
    assert "rank1/bg and its like cover 4 of 6 cells" in notes()
    assert "There is no rank1/cl" in notes()
    assert not {"rank1/mean", "rank1/cl", "rank1/bg/090"} & set(scores.index)
    assert np.isfinite(scores["value"]).all()


def test_a_probe_with_no_gallery_walk_counts_under_each_convention(score):
    walks = table().query("not (subject == '075' and run == '01' and condition == 'nm')")
    scores = score(walks, embed(walks, 0.01))["value"]
    assert scores[["rank1/nm", "rank1-enrolled/nm"]].tolist() == pytest.approx([0.9, 1.0])


def test_roles_need_no_protocol_and_cameras_add_the_market_filter(score):
    walks = pd.DataFrame(
        [("a", "probe", 1), ("a", "gallery", 1), ("b", "gallery", 2), ("a", "gallery", 2)],
        columns=["subject", "role", "camera"],
    )
    line = np.arange(4.0)[:, None]
    plain = score(walks.drop(columns="camera"), line, [])["value"]
    assert plain[["rank1", "rank5", "map"]].tolist() == pytest.approx([1, 1, (1 + 2 / 3) / 2])
    assert score(walks, line, [])["value"][["rank1", "map"]].tolist() == pytest.approx([0, 0.5])


def test_training_on_the_large_split_is_refused_on_the_small_one(score):
    walks = table(subjects=range(70, 80))
    assert not score(walks, trained_on=["casia-b/lt"]).empty
    with pytest.raises(GaitbenchError, match="casia-b/st: 5 of them, from 070 to 074"):
        score(walks, protocol="casia-b/st", trained_on=["casia-b/lt"])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"embeddings": np.ones((2, 3))}, "no `subject` array"),
        ({"embeddings": np.ones((2, 3)), "subject": ["a"]}, "one label for each"),
        ({"embeddings": np.ones(2), "subject": ["a", "b"]}, r"float64 \[2\]"),
        ({"embeddings": [[1], [np.nan]], "subject": ["a", "b"]}, r"embedding 1 \(subject b\)"),
        ({"embeddings": np.ones((1, 3)), "subject": np.array(["a"], object)}, "could run code"),
        ({"embeddings": np.ones((1, 3)), "subject": ["a"]}, "no `role` array"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, arrays, message):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(GaitbenchError, match=rf"bad\.npz.*{message}"):
        gaitbench.score(tmp_path / "bad.npz")
