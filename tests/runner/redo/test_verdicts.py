"""What a redo says when something is lacking, or comes out differently."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.cli import app
from gaitbench.protocols.datasets.walkers import Walkers, write_casia_b_tree
from tests.fixtures.make_home import HERE
from tests.runner.redo.conftest import WALKERS, assert_same, redo

NOISY = """
class Noisy(gaitbench.Recognizer):
    def fit(self, train):
        self.weights = np.random.default_rng().random(64 * 44) ** 50

    def embed(self, walk):
        return walk.gei.ravel() * self.weights
"""
NEEDY = """
class Needy(gaitbench.Recognizer):
    trained_on = []

    def __init__(self, api_key=None):
        assert api_key == "hunter2" and os.environ["LAB_PLACE"] == "attic"
        self.weights = np.load(Path(__file__).with_name("weights.npy"))

    def embed(self, walk):
        return walk.gei.sum(axis=1) * self.weights
""".replace('"hunter2"', '"hunter" + "2"').replace('"attic"', '"at" + "tic"')


def test_another_score_is_reported_and_the_original_stays(lab):
    scores = lab.submit(lab.write("noisy.py", NOISY))
    done = CliRunner().invoke(app, ["redo", "noisy", "-p", "few/views", "--workers", "0"])
    assert done.exit_code == 3
    assert "the score is NOT the same" in done.stdout
    assert f"not {scores['id'][0]}" in " ".join(done.stdout.split())
    now = gaitbench.results()
    assert now["id"].nunique() == 2
    assert sorted(now["value"][now["id"] == scores["id"][0]]) == sorted(scores["value"])
    # The original's fit is still the one in the cache.
    assert lab.submit("noisy.py")["id"][0] == scores["id"][0]


def test_all_that_is_lacking_is_listed_at_once(lab, monkeypatch):
    write_casia_b_tree(lab.root / "frames", Walkers(**WALKERS))
    gaitbench.add_data(lab.root / "frames", layout="casia-b", name="real", align=True)
    lab.write("own.toml", Path("own.toml").read_text().replace("few", "real"))
    np.save("weights.npy", np.arange(64))
    monkeypatch.setenv("LAB_PLACE", "attic")
    secret = {"api_key": "hunter2"}
    scores = lab.submit(lab.write("needy.py", NEEDY), parameters=secret)
    bundle = lab.bundle(scores)
    monkeypatch.delenv("LAB_PLACE")
    lab.leave("abroad", home=True)
    write_casia_b_tree(lab.root / "fewer", Walkers(**WALKERS | {"subjects": 5}))
    gaitbench.add_data(lab.root / "fewer", layout="casia-b", name="real")

    with pytest.raises(GaitbenchError) as refusal:
        redo(bundle)
    for text in (
        "The data set real, with the 24 walks of 6 subjects that it used",
        "Your real has 20 walks of 5 subjects",
        "gaitbench data add PATH --layout casia-b --align --name real-2",
        "weights.npy (640 bytes, hash ",
        "--set api_key=VALUE",
        "variable LAB_PLACE",
    ):
        assert text in str(refusal.value)

    monkeypatch.setenv("LAB_PLACE", "attic")
    given = {"trust": True, "files": lab.project, "parameters": secret}
    other = redo(bundle, data="real", **given)
    assert "it is on another board" in other.attrs["verdicts"][0]
    assert not other["same_score"].any()
    gaitbench.add_data(lab.root / "frames", layout="casia-b", name="any-name")
    assert_same(redo(bundle, **given), scores)
    with pytest.raises(GaitbenchError, match="changes no parameter"):
        redo(bundle, parameters={"other": 1})


def test_other_walkers_of_the_same_name_are_left_alone(lab, monkeypatch, capsys):
    scores = lab.submit("gei")
    gaitbench.add_walkers("few", **WALKERS | {"seed": 4})
    before = gaitbench.show_data("few").table
    monkeypatch.setattr("platform.python_version", lambda: "3.99.0")
    lab.leave("empty")
    reports = []
    assert_same(redo("gei", on_report=reports.append), scores)
    assert "and is 3.99.0 here" in capsys.readouterr().err
    assert gaitbench.list_data()["name"].tolist() == ["few"]
    assert gaitbench.show_data("few").table.equals(before)
    document = json.loads(json.dumps(reports[0].document()))
    assert [one["same_score"] for one in document["redo"]] == [True, True]
    assert [one["id"] for one in document["results"]] == [scores["id"][0]] * 2


def test_results_of_the_first_release(tmp_path, monkeypatch):
    with tarfile.open(HERE / "home-0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    for name in ("Bands", "gei"):
        again = redo(name, protocols="walkers/runs")
        assert again["same_score"].all()
        assert again["same_id"].all()
    with pytest.raises(GaitbenchError, match="competition's entry"):
        redo("First")
