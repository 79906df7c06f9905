"""The cache saves model time, and is never stale."""

import os
import subprocess
import sys

import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.runner.results.stored import stored_entries
from tests.driving import MEAN, submit

pytestmark = pytest.mark.usefixtures("walkers")

TEST_WALKS, CHECKED = 180, 14


@pytest.fixture
def counted(model, tmp_path):
    """Writes a model that tallies its calls. Returns the file, and the calls since last asked."""
    log = tmp_path / "calls"

    def calls():
        count = len(log.read_text()) if log.exists() else 0
        log.unlink(missing_ok=True)
        return count

    def write(rows="64", top="", init="pass"):
        body = f"""
        {top}
        HERE = pathlib.Path(__file__).parent
        class Counted(Recognizer):
            def __init__(self, a=1, b=2, weights=None):
                {init}
            def embed(self, walk):
                with open("{log}", "a") as file:
                    file.write("x")
                return walk.gei[: {rows}].ravel()
        """
        return model(body), calls

    return write


def test_the_same_submission_again_costs_a_few_walks_and_adds_no_row(counted):
    file, calls = counted()
    first = submit(file, parameters={"a": 3, "b": 4})
    assert calls() > TEST_WALKS
    assert submit(file, parameters={"b": 4, "a": 3}).equals(first)
    assert calls() <= CHECKED
    assert len(gaitbench.results()) == len(first)


def test_a_parameter_at_its_default_is_the_same_submission(counted):
    file, _ = counted()
    assert submit(file)["id"].iloc[0] == submit(file, parameters={"a": 1})["id"].iloc[0]
    assert submit(file)["id"].iloc[0] != submit(file, parameters={"a": 2})["id"].iloc[0]


def test_a_second_protocol_on_the_same_walks_costs_only_the_check(counted):
    file, calls = counted()
    submit(file, "walkers/unknown-covariates")
    calls()
    submit(file, ["walkers/per-view", "walkers/known-covariates"])
    assert calls() <= CHECKED


def test_fresh_computes_everything_again(counted):
    file, calls = counted()
    submit(file)
    calls()
    submit(file, fresh=True)
    assert calls() > TEST_WALKS


def save_array(path, rows):
    np.save(path, rows)


def save_module(path, rows):
    path.write_text(f"ROWS = {rows:2}")
    os.utime(path, (0, 0))  # The same size and time, which fools cached bytecode.


def save_text(path, rows):
    path.write_text(str(rows))


UNSEEN = "int(os.popen(f'cat {HERE}/rows.txt').read())"


@pytest.mark.parametrize(
    ("name", "save", "code"),
    [
        ("w.npy", save_array, {"init": "self.n = int(np.load(HERE / 'w.npy'))", "rows": "self.n"}),
        ("rows.txt", save_text, {"rows": "int((HERE / 'rows.txt').read_text())"}),
        ("helper.py", save_module, {"top": "import helper", "rows": "helper.ROWS"}),
        ("helper.py", save_module, {"rows": "__import__('helper').ROWS"}),
        (
            "rows.txt",
            save_text,
            {"init": f"self.files = ['rows.txt']; self.n = {UNSEEN}", "rows": "self.n"},
        ),
    ],
)
def test_a_file_replaced_under_the_same_name_gives_a_new_result(counted, name, save, code):
    file, _ = counted(**code)
    save(file.with_name(name), 64)
    whole = submit(file)
    save(file.with_name(name), 4)
    head = submit(file)
    assert head.loc["rank1/nm", "value"] != whole.loc["rank1/nm", "value"]
    assert gaitbench.results()["id"].nunique() == 2


def test_a_file_named_in_a_parameter_is_hashed_even_if_python_never_opens_it(counted, tmp_path):
    file, _ = counted(init="self.n = int(os.popen(f'cat {weights}').read())", rows="self.n")
    ids = set()
    for rows in (64, 4):
        save_text(tmp_path / "elsewhere", rows)
        ids.update(submit(file, parameters={"weights": str(tmp_path / "elsewhere")})["id"])
    assert len(ids) == 2


def test_a_change_that_no_key_covers_is_caught_by_recomputing(counted, monkeypatch, capsys):
    file, calls = counted(rows="64].__pow__(__import__('sys').power)[:")
    monkeypatch.setattr(sys, "power", 1, raising=False)
    submit(file)
    calls()
    monkeypatch.setattr(sys, "power", 1.01)
    submit(file)
    assert calls() > TEST_WALKS
    assert "discarded" in capsys.readouterr().err
    monkeypatch.setattr(sys, "power", 30)
    newest = submit(file)
    stored = gaitbench.results().set_index("metric")
    assert stored["value"][stored["id"] == newest["id"].iloc[0]].equals(newest["value"])
    assert stored["id"].nunique() == 3


def test_finished_walks_survive_a_failure(counted, monkeypatch, tmp_path):
    log = tmp_path / "calls"
    file, calls = counted(f"64 // (os.path.getsize('{log}') != __import__('sys').fail_at)")
    monkeypatch.setattr(sys, "fail_at", 150, raising=False)
    monkeypatch.setattr("gaitbench.harness.execution.inference_task.MAX_WALKS_PER_CALL", 10)
    with pytest.raises(GaitbenchError, match="Finished walks are kept"):
        submit(file)
    calls()
    monkeypatch.setattr(sys, "fail_at", 0)
    resumed = submit(file)
    assert calls() < 110
    assert resumed["value"].equals(submit("gei")["value"])


@pytest.mark.parametrize("name", ["index", "values", "form.json"])
def test_a_cache_that_was_cut_short_gives_the_same_scores(home, name):
    first = submit("gei")
    (path,) = home.glob(f"cache/outputs/*/{name}")
    os.truncate(path, path.stat().st_size // 2)
    assert submit("gei").equals(first)
    assert submit("gei").equals(first)


def test_the_calling_program_is_no_part_of_a_submission(model):
    file = model("\nimport sys; open(sys.argv[0]).close()" + MEAN)
    caller = file.with_name("caller.py")
    caller.write_text(f"import gaitbench; gaitbench.submit({str(file)!r}, workers=0)")
    subprocess.run([sys.executable, caller], check=True)
    assert list(stored_entries()[0].submission.files) == ["my_model.py"]
