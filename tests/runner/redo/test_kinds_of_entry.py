"""Each kind of entry is redone in an empty folder: by its id, and from its bundle in a new home."""

import shutil
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.results.redo.recipe import ScoreRecipe, SubmitRecipe
from gaitbench.runner.request import RunRequest
from gaitbench.runner.scoring.request import ScoreRequest
from tests.harness.plugin.test_classes import cells  # noqa: F401
from tests.runner.redo.conftest import PRIVATE, assert_same, redo

FITTED = """
sys.path.insert(0, str(Path(__file__).parents[1]))
from common.bands import bands
import helper

class Fitted(gaitbench.Recognizer):
    def __init__(self, weights=None, scale=1, kinds=(), pool=np.sum, settings=None):
        self.weights, self.scale = weights, scale
        self.power = json.loads(Path(settings).read_text())["power"]
        self.rows = int(Path(__file__).parent.joinpath("../configs/rows.txt").read_text())
        self.extra = int(os.environ["LAB_EXTRA"]) + len(os.environ.get("LAB_UNSET", ""))
        assert (weights.dtype, type(scale), kinds, pool) == ("f4", np.int8, {1, 2}, np.mean)

    def fit(self, train):
        print("Training.")
        self.noise = np.random.rand(self.rows)

    def embed(self, walk):
        values = bands(walk.gei, self.rows) ** self.power * self.weights[: self.rows] * self.scale
        return helper.shifted(values * self.noise, self.extra)
"""
TRAINED = """
class Trained(gaitbench.Recognizer):
    def __init__(self, rows=4):
        self.rows = rows

    def fit(self, train):
        self.scale = getattr(self, "scale", 1) + np.random.rand(self.rows)

    def embed(self, walk):
        return walk.gei.reshape(self.rows, -1).sum(axis=1) * self.scale
"""
METRIC = """
from gaitbench.extend import Metric, RankingTrials

class Mrr(Metric):
    reads, unit, higher_is_better = RankingTrials, "fraction", True

    def measure(self, trials):
        return trials.expected(lambda rank: 1 / rank)
"""


def redo_everywhere(lab, scores, *, include=(), **options):
    """Delete the project, and redo its entry by its id and from its bundle."""
    lab.leave("empty")
    bundle, before = lab.bundle(scores, include=include), gaitbench.results()
    shutil.rmtree(lab.root / PRIVATE)
    assert_same(redo(scores["id"][0], **options), scores)
    assert gaitbench.results().equals(before)
    lab.leave("abroad", home=True)
    assert_same(redo(bundle, trust=True, **options), scores)
    assert gaitbench.list_data().empty


def test_a_file_with_helpers_settings_arrays_seeds_and_a_metric(lab, monkeypatch, capsys):
    lab.write("models/fitted.py", FITTED)
    lab.write("models/helper.py", "def shifted(values, by):\n    return np.log(values + by)")
    lab.write("common/bands.py", "def bands(gei, n):\n    return gei.reshape(n, -1).sum(axis=1)")
    lab.write("configs/rows.txt", "4")
    lab.write("../elsewhere/power.json", '{"power": 2}')
    lab.write("mrr.py", METRIC)
    monkeypatch.setenv("LAB_EXTRA", "5")
    parameters = {"weights": np.linspace(1, 2, 20, dtype="f4"), "scale": np.int8(3)}
    parameters |= {"kinds": {1, 2}, "pool": np.mean, "settings": Path("../elsewhere/power.json")}
    scores = lab.submit("models/fitted.py", parameters=parameters, seeds=2, extra_metrics="mrr.py")
    assert set(scores["seeds"]) == {2}
    assert scores["board"].nunique() == 2
    assert scores["metric"].str.startswith("mrr.").any()
    monkeypatch.delenv("LAB_EXTRA")
    monkeypatch.setenv("LAB_UNSET", "set here")
    cached, _ = set(gaitbench.cache()["key"]), capsys.readouterr()

    redo_everywhere(lab, scores)
    assert capsys.readouterr().out.count("Training.") == 4  # Both protocols share each seed's fit.
    monkeypatch.setenv("GAITBENCH_HOME", str(lab.root / "home"))
    assert cached < set(gaitbench.cache()["key"])


def test_a_built_in_that_is_trained_on_other_walkers_and_reranked(lab):
    gaitbench.add_walkers("others", subjects=5, frames=4, views=[90], runs=(2, 0, 0), seed=9)
    own = Path("own.toml").read_text().partition("[protocols.views]")[0]
    lab.write("other.toml", own.replace("few", "others").replace("first 2", "first 3"))
    scores = lab.submit("pca-lda", lab.write("own.toml", own), train_on="other.toml", rerank=True)
    redo_everywhere(lab, scores)
    assert_same(redo(lab.root / "bundle.zip"), scores)  # It brings no code, so it needs no trust.


def test_a_file_in_a_package_with_a_large_array_and_weights(lab):
    lab.write("pkg/__init__.py", "ROWS = 8")
    lab.write("pkg/nets/__init__.py", "")
    np.save(weights := lab.project.parent / "weights.npy", np.arange(1.0, 200_001))
    body = """
    from .. import ROWS

    class Packaged(gaitbench.Recognizer):
        trained_on = []

        def __init__(self, file, mask):
            self.weights = np.load(file)[:ROWS] * mask[:ROWS]

        def embed(self, walk):
            return walk.gei.reshape(ROWS, -1).sum(axis=1) * self.weights
    """
    parameters = {"file": str(weights), "mask": np.linspace(3, 1, 500)}
    scores = lab.submit(lab.write("pkg/nets/bench.py", body), parameters=parameters)
    lab.leave("empty")
    bundle = lab.bundle(scores, include="mask.npy")
    assert_same(redo(scores["id"][0]), scores)

    (lab.root / "moved").mkdir()
    weights.rename(lab.root / "moved" / "renamed.bin")
    with pytest.raises(GaitbenchError, match=r"weights.npy \(1,600,128 bytes, hash \w+\).*is gone"):
        redo(scores["id"][0])
    lab.leave("abroad", home=True)
    assert_same(redo(bundle, trust=True, files=lab.root / "moved"), scores)


@pytest.mark.parametrize("as_file", [True, False], ids=["file", "arrays"])
def test_scored_embeddings(lab, as_file):
    walks = gaitbench.show_data("few").table[["subject", "condition", "run", "view"]]
    arrays = {name: walks[name].to_numpy(str) for name in walks}
    arrays["embeddings"] = np.random.default_rng(0).random((len(walks), 8, 2))
    np.savez(file := lab.root / "mine.npz", **arrays)
    options = {"metric": "cosine", "parts_last": True, "trained_on": ["casia-b/lt"]}
    scores = gaitbench.score(file if as_file else arrays, "own.toml", name="Mine", **options)
    redo_everywhere(lab, scores, include="mine.npz" if as_file else "ARRAYS.npz")


def test_scored_tracks(lab):
    lines = [f"{frame},1,{10 + frame},10,20,40,1,1,1" for frame in range(1, 5)]
    for folder, kept in (("truth", lines), ("mine", lines[1:])):
        (lab.root / folder).mkdir()
        (lab.root / folder / "walk.txt").write_text("\n".join(kept))
    scores = gaitbench.score(lab.root / "mine/walk.txt", truth=lab.root / "truth/walk.txt")
    redo_everywhere(lab, scores, files=[lab.root / "mine", lab.root / "truth"])


def test_a_class_from_a_notebook_with_a_module_that_is_edited_later(lab, cells):  # noqa: F811
    (module := lab.root / "nets" / "rows.py").parent.mkdir()
    module.write_text("ROWS = 8")
    body = "import gaitbench\nfrom nets.rows import ROWS\n" + TRAINED.replace("self.rows", "ROWS")
    scores = lab.submit(
        cells(body.replace("ROWS = rows", "pass"))["Trained"], lab.project / "own.toml"
    )
    module.write_text("ROWS = 2")
    redo_everywhere(lab, scores)


@pytest.mark.parametrize("option", ["weights", "init_weights"])
def test_a_folder_of_weights(lab, option):
    trained = lab.submit(lab.write("trained.py", TRAINED), parameters={"rows": 8})
    gaitbench.weights(trained["id"][0], folder := lab.root / "trained")
    scores = lab.submit("trained.py", **{option: folder})
    assert scores["id"][0] != trained["id"][0]
    redo_everywhere(lab, scores, include="weights")


def test_every_option_of_a_run_is_in_its_recipe():
    elsewhere = {"protocols", "seeds", "extra_metrics", "init_weights", "needs", "steps"}
    no_score = {"predict_command", "predict_arguments", "in_suite", "redo", "sandbox"}
    for request, recipe in ((RunRequest, SubmitRecipe), (ScoreRequest, ScoreRecipe)):
        assert {
            f.name for f in fields(request)
        } - elsewhere - no_score <= recipe.model_fields.keys()
