import json

import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.results.entries import load_boards
from gaitbench.harness.results.report.overview import load_overview
from tests.driving import run, submit
from tests.leaderboard.filling import entry


def test_a_withdrawn_result_leaves_every_reader_and_comes_back_the_same(filled):
    before, gei = gaitbench.results(), entry("gei")
    assert f"gaitbench restore {gei.id}" in run("withdraw", "gei").stdout
    assert "gei" not in set(gaitbench.results()["submission"])
    assert "gei" not in {model.name for model in load_overview().models}
    assert "walkers/unknown-covariates-side" not in {board.protocol for board in load_boards()}
    with pytest.raises(GaitbenchError, match="No result has the name"):
        gaitbench.compare("gei", "rows")
    (listed,) = json.loads(run("results", "--withdrawn", "--json").stdout)
    assert [result["withdrawn"] for result in listed["results"]] == [True, True]
    gaitbench.restore("gei")
    assert gaitbench.results().equals(before)


def test_submitting_it_again_does_not_bring_it_back_even_with_another_seed(filled):
    seeded = entry("rows")
    gaitbench.withdraw(seeded.id)
    assert submit(filled / "rows.py", seeds=3)["withdrawn"].all()
    assert seeded.id not in set(gaitbench.results()["id"])
    assert set(gaitbench.restore(seeded.id)["seeds"]) == {3}


def test_a_withdrawn_try_still_counts_and_seeds_do_not(filled):
    gaitbench.withdraw(entry("rows").id)
    tries = gaitbench.results("walkers/per-view").groupby("submission")["tries"].first()
    assert (tries["rows"], tries["gei"]) == (2, 1)


def test_only_the_protocols_named_are_withdrawn(filled):
    assert set(gaitbench.withdraw("gei", "*/unknown*")["protocol"]) == {
        "walkers/unknown-covariates-side"
    }
    assert not entry("gei").withdrawn


@pytest.mark.parametrize(
    ("move", "name", "words"),
    [
        (gaitbench.withdraw, "rows", r"(?s)Several submissions fit rows.*rows=12.*Give one's id"),
        (gaitbench.withdraw, "nobody", "No result has the name or id nobody"),
        (gaitbench.restore, "gei", "No withdrawn result .* results --withdrawn"),
    ],
)
def test_a_name_that_fits_none_or_several_changes_nothing(filled, move, name, words):
    with pytest.raises(GaitbenchError, match=words):
        move(name)
    assert gaitbench.results(withdrawn=True).empty
