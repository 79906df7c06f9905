import json
import shlex

import cv2
import pytest

from gaitbench.cli.options import parameters
from gaitbench.protocols.datasets.walkers import Walkers, write_casia_b_tree
from gaitbench.runner.request import RunRequest
from tests.driving import run


def test_data_is_added_shown_scored_by_default_and_removed(tmp_path, no_mlflow):
    spec = Walkers(subjects=124, views=(54, 90), frames=3)
    write_casia_b_tree(tmp_path / "tree", spec, subjects=range(78, 81))
    assert "Added casia-b (synthetic" in run("data", "add", tmp_path / "tree").stdout
    shown = run("data", "show", "casia-b", "--sheet", tmp_path / "sheet.png").stdout
    assert "079/bg-02/054" in shown
    assert "partial copy of CASIA-B" in shown
    assert cv2.imread(str(tmp_path / "sheet.png")).any()
    assert "share no subjects" in run("protocols", "casia-b/lt").stdout
    done = run("submit", "gei", "--workers", 0)
    assert "casia-b/lt (synthetic data, partial copy): test 59 walks" in done.stderr
    assert "Rank-1 by probe view" in done.stdout
    assert run("data", "remove", "casia-b").returncode == 0
    assert "No data yet" in run("data", "list").stdout
    assert "gei" in run("results").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["data", "add", "/no/such/place"], "/no/such/place"),
        (["new", "~no-such-user/model.py"], "the name of no user here"),
        (["submit", "absent.py"], "built-in submission: "),
        (["submit", "gei", "-p", "casia-b/ltt"], "The nearest is casia-b/lt"),
        (["submit", "gei", "-p", "casia-b/lt"], "gaitbench data add PATH"),
        (["submit", "gei", "--set", "depth"], "NAME=VALUE"),
        (["compare", "a", "b"], "No result has the name or id a"),
    ],
)
def test_a_slip_gets_one_clear_message(arguments, message):
    done = run(*arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_json_is_printed_even_when_nothing_was_scored(model):
    done = run("submit", model("\ndef ("), "--json")
    assert done.returncode == 1
    assert json.loads(done.stdout)["results"] == []


def test_settings_are_literals_or_text():
    given = ["a=1e-3", "b=true", "c=007", "d=[1, 2]", "e=x=y", "f='1'"]
    assert parameters(given) == {
        "a": 0.001,
        "b": True,
        "c": "007",
        "d": [1, 2],
        "e": "x=y",
        "f": "1",
    }


def test_a_stored_command_gives_back_its_parameters():
    given = {
        "a": "paper",
        "b": "True",
        "c": "007",
        "d": "./w.pt",
        "e": [1, "x"],
        "f": "a b",
        "g": "7",
    }
    command = RunRequest("gei", parameters=given).command([])
    assert "--set a=paper --set" in command
    assert parameters(shlex.split(command)[4::2]) == given
