"""Suites, and watching them from another terminal."""

import json
import subprocess
from datetime import timedelta

import pytest
from filelock import FileLock

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.results import attempts, run_log
from gaitbench.runner.suites import list_suites, read_suite
from tests.driving import COMMAND, MEAN, run, strays, submit, wait_until

pytestmark = pytest.mark.usefixtures("walkers")

POWER = """
class Power(Recognizer):
    def __init__(self, power=1, rows=64):
        self.power, self.rows = power, rows
    def fit(self, train):
        print("fitting", self.power)
        self.weights = np.random.rand(self.rows * 44)  # So that the seeds differ.
    def embed(self, walk):
        return self.weights * walk.gei[: self.rows].ravel() ** self.power
"""


@pytest.fixture
def suite(tmp_path):
    def write(text, encoding="utf-8"):
        (path := tmp_path / "project" / "suite.toml").parent.mkdir(exist_ok=True)
        path.write_text(text, encoding)
        return path

    return write


def test_a_dry_run_tells_what_is_cached_and_stores_nothing(model, suite, capfd):
    file = model(POWER)
    submit(file, parameters={"power": 2, "rows": 40})
    capfd.readouterr()
    path = suite("""
        protocols = "walkers/per-view"
        seeds = 2
        [[runs]]
        submission = "my_model.py"
        set = { rows = 40 }
        grid = { power = [1, 2] }
        [[runs]]
        submission = ["gei", "gei"]
        seeds = 1
        """)
    plan = gaitbench.run(path, workers=0, dry_run=True)
    assert plan[["seed", "fit", "cached", "outputs"]].to_numpy().tolist() == [
        [0, "to do", 0, 180],
        [1, "to do", 0, 180],
        [0, "cached", 180, 180],
        [1, "to do", 0, 180],
        [0, "none", 0, 180],
    ]
    assert "fitting" not in capfd.readouterr().out
    assert len(gaitbench.status(everything=True)) == 1
    scores = gaitbench.run(path, workers=0).query("metric == 'rank1/nm'")
    assert scores[["submission", "seeds"]].to_numpy().tolist() == [
        ["Power", 2],
        ["Power", 2],
        ["gei", 1],
    ]
    assert capfd.readouterr().out.count("fitting") == 3
    assert set(gaitbench.run(path, workers=0, dry_run=True)["cached"]) == {180}


def test_a_dry_run_neither_waits_for_a_live_run_nor_touches_what_it_is_writing(model, suite, home):
    submit(model(POWER))
    (index,) = home.glob("cache/outputs/*/index")
    index.write_text(unfinished := index.read_text() + "half a li")
    path = suite('protocols = "walkers/per-view"\n[[runs]]\nsubmission = "my_model.py"')
    with FileLock(index.parent.with_suffix(".lock")):
        done = run("run", path, "--dry-run", "--workers", 0, "--json")
    assert [row["cached"] for row in json.loads(done.stdout)] == [180]
    assert index.read_text() == unfinished


def test_fits_run_side_by_side(model, suite, tmp_path):
    """Each fit ends only once it has seen the other begin."""
    model(
        f"""
class Waiting(Recognizer):
    def embed(self, walk):
        return self.weights * walk.gei.ravel()
    def fit(self, train):
        self.weights = np.random.rand(64 * 44)  # So that the seeds differ.
        with open("{tmp_path}/begun", "ab", buffering=0) as begun:
            begun.write(b"x")
            while begun.seek(0, os.SEEK_END) < 2:
                time.sleep(0.1)
    """
    )
    done = run("run", suite("[[runs]]\nsubmission = 'my_model.py'\nseeds = 2"), "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)[0]["results"][0]["seeds"] == [0, 1]


def test_a_run_is_watched_and_cancelled_from_another_terminal(model, suite):
    endless = "    def fit(self, train):\n        print('\\x1b[2Jat s3://me:hush@there')\n"
    endless += "        while True: train.report(step=7, total=9); time.sleep(0.2)"
    model(MEAN + endless)
    path = suite("[[runs]]\nsubmission = ['my_model.py', 'gei']")
    with subprocess.Popen([*COMMAND, "run", path], stderr=subprocess.PIPE, text=True) as driver:
        wait_until(lambda: gaitbench.status()["state"].tolist() == ["running", "done"])
        wait_until(lambda: gaitbench.status()["doing"][0].endswith("7 of 9"))
        assert "MeanSilhouette: 0 scored; Fitting on 270 walks: 7 of 9" in run("status").stdout
        assert "\nat s3://me:***@there\n" in run("logs", "MeanSilhouette").stdout
        assert run("cancel", "MeanSilhouette").returncode == 0
        said = driver.communicate(timeout=60)[1]
    assert driver.returncode == 1
    assert "It was cancelled" in said
    assert gaitbench.status()["state"].tolist() == ["cancelled", "done"]
    assert set(gaitbench.results()["submission"]) == {"gei"}
    assert not strays()
    with pytest.raises(GaitbenchError, match="is not under way"):
        gaitbench.cancel("gei")


def test_a_run_whose_driver_is_gone_does_not_stay_running(monkeypatch):
    book = run_log.RunLog(gaitbench.harness.observer.Observer())
    book.open("lost", "gaitbench submit lost.py", "").attempt.state = "running"
    book.write()
    assert gaitbench.status()["state"].tolist() == ["running"]
    monkeypatch.setattr(attempts, "SILENCE", timedelta(0))
    assert gaitbench.status()["state"].tolist() == ["interrupted"]


def test_a_flood_of_output_keeps_its_start_and_its_end(model, monkeypatch):
    monkeypatch.setattr(run_log, "KEPT_OUTPUT", 2000)
    submit(
        model(MEAN + "    def fit(self, train):\n        for n in range(9000): print('line', n)")
    )
    kept = gaitbench.logs("MeanSilhouette")
    assert len(kept) < 6500
    assert all(text in kept for text in ("line 0\n", "characters are left out", "line 8999\n"))


def test_all_of_a_suites_problems_are_reported_together(suite):
    with pytest.raises(GaitbenchError) as caught:
        read_suite(suite("seed = 2\n[[runs]]\nsubmision = 'gei'\ngrid = { a = [] }"))
    for text in ("seed: no such key; the nearest is `seeds`", "nearest is `submission`", "grid.a"):
        assert text in str(caught.value)
    with pytest.raises(GaitbenchError, match=r"(?s)2 problems.*absent.py is no file.*needs.gpus"):
        read_suite(
            suite(
                "[[runs]]\nsubmission = 'absent.py'\n"
                "[[runs]]\nsubmission = 'gei'\nneeds = { gpus = 1.5 }"
            )
        )
    with pytest.raises(GaitbenchError, match="makes 1,000,000 submissions"):
        read_suite(
            suite(f"[[runs]]\nsubmission = 'gei'\ngrid.a = {[0] * 1000}\ngrid.b = {[0] * 1000}")
        )


def test_a_suite_from_a_windows_editor_reads_the_same(suite):
    text = "[[runs]]\nsubmission = 'gei'\n"
    assert read_suite(suite(text.replace("\n", "\r\n"), "utf-8-sig")) == read_suite(suite(text))


def test_every_built_in_suite_names_real_protocols():
    from gaitbench.protocols.dataset_protocols import catalog
    from gaitbench.protocols.protocol import find_protocols

    orders = [order for name in list_suites()["suite"] for order in read_suite(name)]
    for name in {name for order in orders for name in (*order.protocols, *order.train_on)}:
        if name.startswith("smvdu/"):  # It comes in through a manifest.
            assert name.removeprefix("smvdu/") in catalog()["scene-manifest"].protocols
        else:
            assert find_protocols(name)


def test_train_on_applies_only_to_the_submissions_that_have_a_fit(model, suite):
    model(POWER)
    path = suite("""
        protocols = "walkers/per-view"
        train_on = "walkers/per-view-validation"
        [[runs]]
        submission = ["my_model.py", "gei"]
        """)
    reports = []
    gaitbench.run(path, workers=0, on_report=reports.append)
    fitted, plain = (report.entries[0].first for report in reports)
    assert fitted.training == "fitted on walkers/per-view-validation"
    assert "--train-on" in fitted.command
    assert plain.command == "gaitbench submit gei -p walkers/per-view"
