"""Ranks, marks and published figures."""

import re

import numpy as np
import pytest
from markupsafe import Markup
from scipy.stats import ttest_rel

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.cli.tables import Printer
from gaitbench.harness.metrics.statistics.paired_test import Paired, behind, difference
from gaitbench.harness.results.db.database import transaction
from gaitbench.harness.results.db.tables import Mirrored
from gaitbench.harness.results.entries import load_boards, load_entries
from gaitbench.harness.results.mlflow.tracking_store import store_name
from gaitbench.harness.results.ranking import rank
from gaitbench.harness.results.recording import set_withdrawn
from gaitbench.harness.results.report.board_tables import ranking_table
from gaitbench.harness.results.report.formats import FORMATS
from gaitbench.harness.results.report.overview import load_overview, results_hash
from gaitbench.harness.results.report.verdict import verdict
from gaitbench.leaderboard.app.mlflow_links import mlflow_links
from gaitbench.leaderboard.views import standings
from gaitbench.leaderboard.views.frontier import frontier
from gaitbench.protocols.dataset_protocols import catalog
from gaitbench.runner.results.stored import stored_entries
from tests.driving import run
from tests.leaderboard.made_up import casia_b, store
from tests.postgres import postgres, postgres_server  # noqa: F401


@pytest.fixture(scope="module")
def board():
    return casia_b(80)


def text_of(view):
    return " ".join(block.striptags() for block in view if isinstance(block, Markup))


@pytest.mark.parametrize("seeds", [1, 3])
def test_gaps_to_the_leader_are_paired_tests_corrected_one_at_a_time(seeds):
    rng = np.random.default_rng(seeds)
    scores = rng.random(30) * 0.3 + rng.random((40, 1, 1)) * 0.2 + rng.random((40, seeds, 30)) * 0.2
    sums = [np.stack([each, np.ones_like(each)], axis=1) / 30 for each in scores]
    sides = list(map(Paired.from_sums, sums))

    def p(a, b):
        if seeds > 1:
            return difference(sides[a], sides[b]).p
        return ttest_rel(scores[a, 0], scores[b, 0]).pvalue

    leader, *others = np.argsort(-scores.mean(axis=(1, 2)))
    left, expected = sorted(others, key=lambda other: p(leader, other)), set()
    while p(leader, left[0]) * len(left) < 0.05:
        expected.add(left.pop(0))
    assert 5 < len(expected) < 38
    found = behind(sides[leader], [sides[other] for other in others])
    assert set(np.array(others)[found]) == expected


def test_an_error_rate_ranks_from_the_lowest(board):
    store(board, "a", {"rank1": 0.9, "missed": 0.5})
    store(board, "bb", {"rank1": 0.2, "missed": 0.1})
    ranking = rank(load_entries(), "missed")
    assert [(place, e.id) for e, place in ranking.places.items()] == [(1, "bb"), (2, "a")]
    text = text_of(standings.introduction(ranking, lambda *_, **__: None))
    ends = re.search(r"bb is ahead of a by 40\.0 points \(([\d.]+) to ([\d.]+)", text).groups()
    assert 30 < float(ends[0]) < 40 < float(ends[1]) < 60


def test_a_noisy_entry_keeps_its_place_and_never_looks_like_a_winner(board):
    store(board, "a", {"rank1": 0.9, "other": 0.1})
    store(board, "bb", {"rank1": 0.6, "other": 0.9})
    for seed, rate in enumerate([0.1, 0.9]):
        store(board, "noisy", {"rank1": rate, "other": 0.3 + seed / 100}, seed)
    ranking = rank(load_entries())
    marks = [[mark.label for mark in ranking.marks(entry)] for entry in ranking.entries]
    assert [ranking.rank_text(entry) for entry in ranking.entries] == ["1", "2", "3"]
    assert marks == [["lead not significant"], [], ["too noisy to tell"]]
    assert "can't tell a from noisy. a is ahead of noisy by 40.0" in verdict(ranking).text
    screen = "".join(standings.ranked_table(ranking, lambda *_, **__: None))
    assert 'class="first"' not in screen
    files = [write(ranking_table(ranking)) for write in FORMATS.values()]
    for text in (screen, run("results").stdout, *files):
        assert "lead not significant" in text.lower()
        assert "too noisy to tell" in text.lower()
    found = verdict(rank(ranking.entries, "other"))
    assert found.text.startswith("The lead on other is significant. bb is ahead of noisy by 59.5")


def test_inputs_own_distances_and_ties_survive_a_filter(board):
    store(board, "a", {"rank1": 0.9})
    store(board, "bb", {"rank1": 0.5})
    store(board, "ccc", {"rank1": 0.5}, inputs=["pose", "rgb"], own_distances=True)
    shown = rank(load_entries()).only(standings.Filters(reads="rgb"))
    page = text_of(standings.ranked_table(shown, lambda *_, **__: None))
    assert "2=ccc own distances" in page
    assert "pose, rgb" in page
    (row,) = [line for line in run("results", "--input", "rgb").stdout.splitlines() if "[" in line]
    assert row.split()[:2] == ["2=", "ccc"]
    assert "own distances  pose, rgb" in row
    assert gaitbench.results().set_index("submission")["inputs"]["a"] == "silhouettes"


def test_the_overview_takes_the_mean_of_seeds_on_a_metric_that_all_share(board):
    store(board, "a", {"mask/ap": 0.1, "box/ap": 0.2})
    store(board, "a", {"mask/ap": 0.3, "box/ap": 0.6}, seed=1)
    assert load_overview().models[0].scores[board.id] == pytest.approx(0.2, abs=1e-3)
    store(board, "bb", {"box/ap": 0.7})
    held = load_overview()
    assert held.metrics == {board.id: "box/ap"}
    assert [m.scores[board.id] for m in held.models] == pytest.approx([0.4, 0.7], abs=1e-3)


def test_postgresql_withdraws_and_counts_tries_too(postgres, board):  # noqa: F811
    store(board, "a", {"rank1": 0.5})
    store(board, "bb", {"rank1": 0.7})
    before = results_hash()
    set_withdrawn(load_entries()[:1], True)
    assert results_hash() != before
    assert [(e.id, e.tries) for e in stored_entries("casia-b")] == [("bb", 1)]
    assert [model.name for model in load_overview().models] == ["bb"]
    assert [held.published[0]["model"] for held in load_boards()] == ["GaitSet"]


def test_the_frontier_holds_what_nothing_cheaper_on_its_hardware_beats(board):
    made_up = {
        "a": (0.3, 1, {"hardware": "x", "threads": 1}),
        "b": (0.2, 2, {"hardware": "x, 2 threads"}),  # As 0.1.0 stored it.
        "c": (0.8, 3, {"hardware": "x", "threads": 4}),
        "d": (0.1, 9, {"hardware": "y"}),
    }
    for name, (rate, cost, machine) in made_up.items():
        store(board, name, {"rank1": rate}, seconds_a_walk=cost, parameters=cost, **machine)
    for cost, expected in (("seconds_a_walk", "acd"), ("parameters", "ac")):
        assert "".join(e.id for e in frontier(load_entries(), "rank1", cost)) == expected


@pytest.mark.parametrize(
    ("marks", "shown"),
    [
        ({}, True),
        ({"subjects": 100}, False),
        ({"synthetic": True}, False),
        ({"self_reported": True}, False),
    ],
)
def test_published_figures_stand_unranked_beside_a_standard_board_only(marks, shown, capsys):
    store(casia_b(**marks), "a", {"rank1/nm": 0.5})
    ranking = rank(load_entries())
    assert list(ranking.places.values()) == [1]
    assert ("GaitSet95.890.075.4" in text_of(standings.appendix(ranking))) == shown
    Printer().ranking(ranking.entries, cost=False)
    assert ("not measured here" in capsys.readouterr().out) == shown


def test_each_published_figure_names_a_protocol_and_one_of_its_probe_sets():
    listed = [(f, name, rows) for f in catalog().values() for name, rows in f.published.items()]
    assert len(listed) > 5
    for file, name, rows in listed:
        sets = {*file.protocols[name].probe_sets(), "mean"}
        assert {metric.partition("/")[2] for row in rows for metric in row.percent} <= sets


def test_a_user_s_file_can_claim_no_published_figures(tmp_path):
    own = 'dataset = "walkers"\npublished = {}\n[protocols.a]\nkind = "tracking"\n'
    (tmp_path / "own.toml").write_text(own)
    with pytest.raises(GaitbenchError, match="only built-in protocols have published"):
        gaitbench.show_protocol(str(tmp_path / "own.toml"))


def test_a_link_to_mlflow_names_the_run_and_no_password(board, monkeypatch):
    uri = "http://ann:secret@127.0.0.1:5001"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    store(board, "a", {"rank1": 0.5})
    (entry,) = load_entries()
    assert "Not copied yet" in mlflow_links(entry)
    with transaction(write=True) as session:
        session.add(Mirrored(result_id=entry.first.id, store=store_name(uri), run_id="r1"))
    assert mlflow_links(entry) == '<a href="http://127.0.0.1:5001/#/runs/r1">seed 0</a>'
