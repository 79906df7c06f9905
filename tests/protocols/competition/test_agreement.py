"""A whole competition, with the entrant in another home, scores as `submit` does."""

import json
import os

import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.results.entries import load_entries
from tests.driving import MEAN, run, submit

COARSE = """
class Coarse(Recognizer):
    def embed(self, walk):
        return np.round(walk.gei.reshape(4, -1).mean(axis=1) * 8)
"""
CONSTANT = """
class Constant(Recognizer):
    def embed(self, walk):
        return np.ones(3)
"""
SAMPLING = """
class Sampling(Recognizer):
    metric = "cosine"
    def embed(self, walk):
        return walk.silhouettes[walk.rng.integers(len(walk))].reshape(4, -1)
"""
OWN_DISTANCES = f"""{COARSE}
    def distances(self, probes, gallery):
        return np.abs(np.asarray(probes)[:, None] - np.asarray(gallery)).max(axis=(2, 3))
"""
FITTED = """
class Whitened(Recognizer):
    def __init__(self, power=1):
        self.power = power
    def fit(self, train):
        assert len(train) == 270 and len(train.classes) == 9
        sums = np.zeros((9, 64, 44), np.int64)
        for walk in train:
            sums[walk.target] += walk.pixels.sum(axis=0, dtype=np.int64)
        self.spread = (1.0 + sums.max(axis=0) - sums.min(axis=0)) ** self.power
    def embed(self, walk):
        return (walk.gei * self.spread).ravel()
"""
EVERYTHING = """
class Everything(Recognizer):
    inputs = ["silhouettes", "masks", "rgb", "pose", "joints3d"]
    size = (32, 22)
    def embed(self, walk):
        knee = walk.pose[:, walk.joints.index("left_knee")].mean(axis=0)
        knee += walk.joints3d[:, walk.joints3d_names.index("left_knee")].mean(axis=0)
        sizes = [walk.masks.sum() / 1e3, walk.boxes.mean(), walk.frame_numbers[-1], walk.gei.sum()]
        return np.concatenate([knee, sizes, walk.rgb.mean(axis=(0, 1, 2))])
"""
OWN = """
dataset = "walkers"
[protocols.own]
kind = "identification"
test = { subject = "not first 60%" }
"""
CAMERAS = """exclude_same = "view"
unenrolled = "skip"
mean_over = "view"
gallery = { condition = "nm", run = "01..04" }
probe = { condition = "bg" }
"""
TWO_GALLERIES = """per = "view"
galleries.a = { condition = "nm", run = "01..02", subject = "not 015" }
probes.a = { condition = "cl", view = "not 000" }
galleries.b = { condition = "nm", run = "02..03" }
probes.b = { condition = "bg" }
"""
FEW = """gallery = { condition = "nm", run = "01", view = "090" }
probe = { condition = "nm", run = "02..03", view = "090" }
"""


def hold(file, protocol, tmp_path, monkeypatch, rules=None, **options):
    """Return the entry on all probes, after checking that it is the one that `submit` makes."""
    export, sheet = tmp_path / "own.zip", tmp_path / "own.csv"
    gaitbench.create_competition("own", protocol, export, **{"public": 0.5} | (rules or {}))
    with monkeypatch.context() as entrant:
        entrant.setenv("GAITBENCH_HOME", str(tmp_path / "entrant"))
        gaitbench.predict(file, export, sheet, workers=0, **options)
        assert gaitbench.results().empty
        assert gaitbench.status()["state"].tolist() == ["done"]
    gaitbench.score_entry("own", sheet, team="Team")
    gaitbench.reveal_competition("own")
    submit(file, str(protocol), **options)
    *_, ours, theirs = load_entries()
    assert ours.board.protocol == "competition-own/all"
    ranks = tuple(f"rank{k}" for k in (1, 5, 10, 20) if k <= (rules or {}).get("ranks", 5))
    expected = [n for n in theirs.names if n.split("/")[0].split("-")[0] in ranks]
    assert ours.first.metrics == {name: theirs.first.metrics[name] for name in expected}
    assert ours.matrices == theirs.matrices
    for name in ("probe", "set", "gallery_credit"):
        np.testing.assert_array_equal(ours.outcomes()[name], theirs.outcomes()[name])
    return ours


@pytest.mark.parametrize("body", [COARSE, CONSTANT, OWN_DISTANCES], ids=["some", "all", "own"])
def test_ties_earn_what_they_do_in_submit_in_every_cell(
    body, walkers, model, tmp_path, monkeypatch
):
    rules = {"ranks": 20 if body is COARSE else 5, "training": False}
    entry = hold(model(body), "walkers/per-view", tmp_path, monkeypatch, rules)
    assert (entry.outcomes()["gallery_credit"] % 1 > 0).any()


def test_a_model_is_fitted_on_the_exports_training_walks(walkers, model, tmp_path, monkeypatch):
    hold(model(FITTED), "walkers/per-view", tmp_path, monkeypatch, parameters={"power": 2})


@pytest.mark.parametrize(
    ("sides", "body", "options"),
    [(CAMERAS, COARSE, {}), (TWO_GALLERIES, SAMPLING, {}), (CAMERAS, MEAN, {"rerank": True})],
    ids=["cameras", "two galleries", "re-ranked"],
)
def test_other_protocols_agree_too(sides, body, options, walkers, model, tmp_path, monkeypatch):
    (tmp_path / "own.toml").write_text(OWN + sides)
    hold(model(body), tmp_path / "own.toml", tmp_path, monkeypatch, **options)


def test_other_inputs_and_heights_travel_in_the_export(
    home, no_mlflow, model, tmp_path, monkeypatch
):
    gaitbench.add_walkers(subjects=10, views=[90], runs=[3, 0, 0], frames=6)
    (tmp_path / "own.toml").write_text(OWN + FEW)
    rules = {"inputs": ["masks", "rgb", "pose", "joints3d"], "heights": [32, 64]}
    hold(model(EVERYTHING), tmp_path / "own.toml", tmp_path, monkeypatch, rules)


def test_a_fit_needs_training_walks_or_train_on(walkers, model, tmp_path):
    export, sheet, file = tmp_path / "own.zip", tmp_path / "own.csv", model(FITTED)
    gaitbench.create_competition("own", "walkers/per-view", export, training=False)
    with pytest.raises(GaitbenchError, match=r"no training subjects.*--train-on"):
        gaitbench.predict(file, export, sheet, workers=0)
    with pytest.raises(GaitbenchError, match="overlap the test subjects"):
        gaitbench.predict(file, export, sheet, workers=0, train_on="walkers/unknown-covariates")
    assert not sheet.exists()
    gaitbench.predict(file, export, sheet, workers=0, train_on="walkers/per-view")
    assert len(sheet.read_text().splitlines()) == 1 + 108 * 3


def test_casia_a_through_the_commands_gives_submits_rank1(casia_a, no_mlflow, tmp_path):
    def say(*words, **environment):
        done = run(*words, env=os.environ | environment, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout

    gaitbench.add_data(casia_a)
    say("competition", "create", "cup", "casia-a/per-view", "cup.zip")
    say("predict", "gei", "cup.zip", "gei.csv", "--workers", 0, GAITBENCH_HOME="entrant")
    public = json.loads(say("competition", "score", "cup", "gei.csv", "--team", "Us", "--json"))
    (team,) = json.loads(say("competition", "reveal", "cup", "--yes", "--json"))
    scores = {
        result["protocol"].split("/")[1]: result["metrics"]["rank1/nm"]["value"]
        for result in public["results"] + team["results"]
    }
    assert scores["all"] == submit("gei", "casia-a/per-view")["value"]["rank1/nm"]
    assert scores["all"] == pytest.approx(41 / 240)
    assert 0.3 * scores["public"] + 0.7 * scores["private"] == pytest.approx(41 / 240, abs=2e-4)
