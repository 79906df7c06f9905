"""No stored result is replaced, and a row is one trained model."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

import gaitbench
from gaitbench.harness.results.db.database import transaction
from gaitbench.harness.results.db.tables import Submission
from gaitbench.harness.results.entries import load_entries
from gaitbench.harness.results.report.documents import documents
from gaitbench.harness.results.report.overview import ids_by_board, load_overview
from gaitbench.runner.results.stored import stored_entries
from tests.driving import run
from tests.fixtures.make_home import HERE
from tests.harness.results.samples import change, store
from tests.harness.results.stored import PROTOCOLS, add_tiny_walkers, stored_rows

pytestmark = pytest.mark.usefixtures("no_mlflow")

CONFIGURED = """
class Mixed(Recognizer):
    def __init__(self):
        self.width = int((pathlib.Path(__file__).parent / "../size.cfg").read_text())

    def fit(self, train):
        self.mean = sum(walk.gei for walk in train) / len(train)
        self.mix = np.random.normal(size=(64, self.width))

    def embed(self, walk):
        return (walk.gei - self.mean).mean(axis=1) @ self.mix
"""
NO_FIT = """
class Top(Recognizer):
    def embed(self, walk):
        rows = int((pathlib.Path(__file__).parent / "../size.cfg").read_text())
        return walk.gei[:rows].mean(axis=1)
"""
# Nothing can trace what it reads from this process's memory, as nothing can a GPU's rounding.
UNTRACED = """
import sys

class Untraced(Recognizer):
    def fit(self, train):
        self.mix = np.random.default_rng([sys.chance, np.random.randint(99)]).normal(size=(64, 3))

    def embed(self, walk):
        return walk.gei.mean(axis=1) @ self.mix
"""
BOTH_WAYS = pytest.mark.parametrize("workers", [0, 1], ids=["inline", "ray"])


@pytest.fixture(scope="module")
def tiny_home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GAITBENCH_HOME", str(folder))
        add_tiny_walkers()
    return folder


@pytest.fixture
def tiny(tiny_home, home, tmp_path, monkeypatch):
    """The home has tiny walkers, and the working folder has a file for each of two protocols."""
    shutil.copytree(tiny_home, home)
    monkeypatch.chdir(tmp_path)
    early, _, late = PROTOCOLS.partition("[protocols.late]")
    Path("early.toml").write_text(early)
    Path("late.toml").write_text(f'dataset = "walkers"\n[protocols.late]{late}')
    Path("size.cfg").write_text("8")
    monkeypatch.setattr("sys.chance", 0, raising=False)


@pytest.fixture
def old_home(tmp_path, monkeypatch):
    """The home that release 0.1.0 wrote, with its `bands.py` and `runs.toml`."""
    with tarfile.open(HERE / "home-0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return {entry.submission.name: entry for entry in stored_entries("walkers/runs")}


def submit(file, protocols="early.toml", **options):
    """Return each row's mean average precision, with its facts."""
    table = gaitbench.submit(file, protocols, workers=0, **options)
    return table[table["metric"] == "map"].to_dict("records")


def submit_as_command(file, workers, *options):
    """Return the JSON of the one result, and what the run said."""
    done = run("submit", file, "-p", "early.toml", "--json", "--workers", workers, *options)
    assert done.returncode == 0, done.stderr
    (result,) = json.loads(done.stdout)["results"]
    return result, " ".join(done.stderr.split())


@BOTH_WAYS
def test_a_changed_config_is_not_averaged_with_earlier_seeds(tiny, model, home, workers):
    file = model(CONFIGURED)
    (first,) = submit(file, seeds=3)
    before = stored_rows(home)
    Path("size.cfg").write_text("2")
    second, said = submit_as_command(file, workers, "--fresh")
    assert before < stored_rows(home)
    assert (second["seeds"], second["tries"]) == ([0], 2)
    assert f"This is a new row, {second['id']}. The earlier {first['id']} stays" in said
    assert "size.cfg" in said
    shown = {entry.id: entry.estimate("map").value for entry in load_entries()}
    assert shown == {first["id"]: first["value"], second["id"]: second["metrics"]["map"]["value"]}


@BOTH_WAYS
def test_three_configs_outside_the_folder_make_three_rows(tiny, model, workers):
    file, scores = model(NO_FIT), {}
    for rows in (4, 16):
        Path("size.cfg").write_text(str(rows))
        (row,) = submit(file)
        scores[row["id"]] = row["value"]
    Path("size.cfg").write_text("64")
    last, _ = submit_as_command(file, workers)
    scores[last["id"]] = last["metrics"]["map"]["value"]
    assert len(set(scores.values())) == 3
    assert {e.id: e.estimate("map").value for e in load_entries()} == scores
    assert {entry.tries for entry in load_entries()} == {3}


@BOTH_WAYS
def test_a_model_that_sets_its_own_seed_has_one_seed(tiny, model, workers):
    file = model(CONFIGURED.replace("self.mean = ", "np.random.seed(42); self.mean = "))
    result, said = submit_as_command(file, workers, "--seeds", 3)
    assert result["seeds"] == [0]
    assert "spread" not in result["metrics"]["map"]
    assert "3 seeds count as 1" in result["notes"][-1]
    assert "mean of" not in said
    (honest,) = submit(model(CONFIGURED, "honest.py"), seeds=3)
    assert honest["seeds"] == 3
    assert "these weights" in gaitbench.compare(result["id"], honest["id"]).verdicts[0]


def test_identical_runs_that_were_stored_earlier_count_once():
    for seed, hits in enumerate([6, 6, 12]):
        store("old", seed=seed, hits=hits)
    (entry,), (overview,) = load_entries(), load_overview().models
    assert [result.seed for result in entry.results] == [0, 2]
    assert [entry.estimate("rank1").value, *overview.scores.values()] == pytest.approx([0.75] * 2)


def test_other_outputs_with_equal_scores_are_seeds_of_their_own(tiny, model):
    scaled = "self.mix = np.eye(64) * 2 ** np.random.randint(999) % 13"
    file = model(CONFIGURED.replace("self.mix = np.random.normal(size=(64, self.width))", scaled))
    (row,) = submit(file, seeds=2)
    assert (row["seeds"], row["spread"]) == (2, 0)


def test_other_weights_under_one_key_make_a_new_row(tiny, model, home, monkeypatch, capsys):
    file = model(UNTRACED)
    (first,) = submit(file, seeds=2)
    before = stored_rows(home)
    assert submit(file, seeds=2, fresh=True) == [first]
    assert stored_rows(home) == before

    monkeypatch.setattr("sys.chance", 1)
    (second,) = submit(file, fresh=True)
    assert "the same training gave other weights" in " ".join(capsys.readouterr().err.split())
    assert (second["seeds"], second["tries"]) == (1, 2)
    assert before < stored_rows(home)
    (lent,) = submit(file, "late.toml", train_on="early.toml")
    assert lent["id"] == second["id"] != first["id"]

    # Seed 1 is still cached from before the change, and must not join the new seed 0.
    assert {row["id"] for row in submit(file, seeds=2)} == {first["id"], second["id"]}
    (again,) = submit(file, seeds=3, fresh=True)
    assert (again["id"], again["seeds"]) == (second["id"], 3)
    assert [len(entry.results) for entry in stored_entries("*/early")] == [2, 3]


def test_a_model_fitted_on_two_protocols_is_one_submission(tiny, model):
    both = ["early.toml", "late.toml"]
    early, late = submit(model(CONFIGURED), both)
    other, _ = submit(model(NO_FIT, "top.py"), both)
    assert early["id"] != late["id"]
    assert [len(document["results"]) for document in documents(load_entries())] == [2, 2]
    ids = {row["board"]: row["id"] for row in (early, late)}
    assert load_overview().models[0].ids == ids == ids_by_board(load_entries()[0].submission.id)
    assert len(gaitbench.compare(late["id"], other["id"]).verdicts) == 2
    assert set(gaitbench.withdraw("Mixed")["id"]) == set(ids.values())
    assert set(gaitbench.restore(early["id"])["id"]) == set(ids.values())


def test_a_lent_model_keeps_its_id(tiny, model):
    file = model(CONFIGURED)
    (early,), (lent,) = submit(file), submit(file, "late.toml", train_on="early.toml")
    assert early["id"] == lent["id"]
    assert [len(one.scores) for one in load_overview().models] == [2]
    (late,) = submit(file, "late.toml")
    assert (late["tries"], late["id"] == lent["id"]) == (2, False)
    assert set(gaitbench.withdraw(lent["id"])["board"]) == {early["board"], late["board"]}
    assert [entry.id for entry in load_entries()] == [late["id"]]


def test_a_withdrawn_model_stays_withdrawn(tiny, model, monkeypatch):
    (first,) = submit(model(UNTRACED))
    gaitbench.withdraw(first["id"])
    (commented,) = submit(model(f"{UNTRACED}\n# A comment\n"))
    assert (commented["id"], commented["withdrawn"]) == (first["id"], True)
    monkeypatch.setattr("sys.chance", 1)
    assert submit(model(UNTRACED), fresh=True)[0]["withdrawn"]
    assert not submit(model(UNTRACED.replace("64, 3", "64, 4")))[0]["withdrawn"]


def test_newer_intervals_are_shown_and_the_old_ones_are_kept(home):
    result = store("old")
    (right,) = load_entries()[0].first.metrics.values()
    change(result, metrics={"rank1": [right[0], 0.5, 0.6]})
    before = stored_rows(home)
    assert store("old") == store("old") != result
    (entry,) = load_entries()
    assert (entry.first.metrics["rank1"], entry.tries, entry.repeats) == (right, 1, [])
    assert before < stored_rows(home)


def test_scoring_a_file_again_changes_nothing(tiny, home):
    roles = np.repeat(["gallery", "probe"], 6)
    labels = {"subject": np.tile(np.arange(6), 2).astype(str), "role": roles}
    np.savez("mine.npz", embeddings=np.random.default_rng(0).random((12, 4)), **labels)
    gaitbench.score("mine.npz")
    before = stored_rows(home)
    gaitbench.score(shutil.copy("mine.npz", "renamed.npz"), name="mine")
    assert stored_rows(home) == before


@pytest.mark.parametrize(("choice", "shown"), [("add", [9, 7]), ("replace", [7])])
def test_an_import_replaces_nothing_and_mixes_no_seeds(tmp_path, monkeypatch, choice, shown):
    store("both", hits=6)
    store("both", hits=8, seed=1)
    gaitbench.export_results(file := tmp_path / "results.zip")
    monkeypatch.setenv("GAITBENCH_HOME", str(tmp_path / "elsewhere"))
    store("both", hits=9)
    assert set(gaitbench.import_results(file, on_conflict="keep")["outcome"]) == {"kept"}
    gaitbench.import_results(file, on_conflict=choice)
    assert set(gaitbench.import_results(file)["outcome"]) == {"present"}

    def hits(entries):
        return sorted((round(12 * e.estimate("rank1").value) for e in entries), reverse=True)

    assert hits(load_entries()) == shown
    assert hits(load_entries() + load_entries(withdrawn=True)) == [9, 7]


def test_an_archive_carries_the_identity(tiny, model, home, tmp_path, monkeypatch):
    file = model(CONFIGURED)
    (ours,) = submit(file, seeds=2)
    gaitbench.export_results("results.zip")
    shutil.copytree(home / "data", tmp_path / "elsewhere" / "data")
    (sent,) = load_entries()
    monkeypatch.setenv("GAITBENCH_HOME", str(tmp_path / "elsewhere"))
    gaitbench.import_results("results.zip")
    (received,) = load_entries()
    assert received.submission.model_dump() == sent.submission.model_dump()
    assert received.first.weights_digest == sent.first.weights_digest is not None
    assert submit(file, seeds=2) == [ours]


def test_an_unchanged_model_keeps_its_row_in_an_old_home(old_home, home, capsys):
    before, file = stored_rows(home), Path("bands.py")
    file.write_text(f"# A comment\n{file.read_text()}")
    (row,) = gaitbench.submit(file, "runs.toml", workers=0).head(1).to_dict("records")
    assert "Fitted." in capsys.readouterr().out  # The old fit has no record of what it read.
    assert (row["id"], row["tries"]) == (old_home["Bands"].id, 1)
    assert before <= stored_rows(home)

    other = Path("runs.toml").read_text().replace("runs]", "other]").replace("first 2", "first 3")
    Path("other.toml").write_text(other)
    gaitbench.submit(file, "other.toml", workers=0)
    assert [len(one.scores) for one in load_overview().models if one.name == "Bands"] == [2]


def test_a_built_in_model_keeps_its_old_row_though_its_code_was_reworded(old_home):
    with transaction(write=True) as session:
        stored = session.get_one(Submission, old_home["gei"].submission.id)
        stored.sources = {"gei.py": "earlier = 'code'"}
        stored.files = {"gei.py": "0" * 32}
    assert set(gaitbench.submit("gei", "runs.toml", workers=0)["id"]) == {old_home["gei"].id}


def test_what_an_old_home_withdrew_stays_withdrawn(old_home):
    code = Path("bands.py").read_text().replace("Bands", "Regretted").replace("(4,", "(2,")
    Path("other.py").write_text(f"{code}# A comment\n")
    assert gaitbench.submit("other.py", "runs.toml", workers=0)["withdrawn"].all()
    assert len(load_entries(withdrawn=True)) == 1
    Path("other.py").write_text(code.replace("(2,", "(8,"))
    assert not gaitbench.submit("other.py", "runs.toml", workers=0)["withdrawn"].any()


def test_an_old_archive_adds_no_twin_of_a_model_that_was_run_here(old_home, home, monkeypatch):
    shutil.copytree(home / "data", "elsewhere/data")
    monkeypatch.setenv("GAITBENCH_HOME", "elsewhere")
    gaitbench.submit("bands.py", "runs.toml", workers=0)
    outcomes = gaitbench.import_results("results.zip").set_index("submission")["outcome"]
    assert outcomes["Bands"] == "present"


def test_a_torch_model_that_is_trained_again_to_the_same_weights_keeps_its_id(tiny, model):
    pytest.importorskip("torch")
    file = model("""
        import torch

        class Linear(Recognizer):
            def fit(self, train):
                self.net = torch.nn.Linear(44, 2).requires_grad_(False)

            def embed(self, walk):
                return self.net(torch.as_tensor(walk.gei)).ravel()
        """)
    (early,) = submit(file)
    (lent,) = submit(file, "late.toml", train_on="early.toml", fresh=True)
    assert early["id"] == lent["id"]
