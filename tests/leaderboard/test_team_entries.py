"""A board that mixes the owner's whole results with the rounded ones of outside teams."""

import json

import pytest

import gaitbench
from gaitbench.cli import app
from gaitbench.harness.results.entries import load_entries
from gaitbench.harness.results.ranking import rank
from tests.leaderboard.filling import entry
from tests.leaderboard.made_up import store_team_entry

TEAM = "<b>Osaka</b>"


@pytest.fixture
def sent(filled):
    return [store_team_entry(entry("gei"), TEAM, name) for name in ("first", "second")]


def test_a_team_is_marked_and_ties_with_the_model_that_it_copied(sent):
    gei = entry("gei")
    ranking = rank(load_entries(board=gei.board.id))
    by_label = {one.label: one for one in ranking.entries}
    theirs, ours, metric = by_label[sent[0]], by_label[gei.label], ranking.metrics[0]
    assert theirs.estimate(metric).value != ours.estimate(metric).value
    assert ranking.places[theirs] == ranking.places[ours]
    assert {f"team {TEAM}", "run by the owner", "2 tries"} <= {
        mark.label for mark in ranking.marks(theirs)
    }
    assert not [mark for mark in ranking.marks(ours) if "owner" in mark.label]
    assert "not kept by subject" in gaitbench.compare(sent[0], "gei").verdicts[0]


def test_every_output_shows_it(sent, tmp_path, capsys):
    protocol = entry("gei").board.protocol
    table = gaitbench.results(protocol)
    assert set(table["submission"][table["run_by_owner"] & (table["team"] == TEAM)]) == set(sent)
    app(["results", "-p", protocol, "--json"], standalone_mode=False)
    listed = {one["submission"]: one["results"][0] for one in json.loads(capsys.readouterr().out)}
    assert [listed[name]["team"] for name in (sent[0], "gei")] == [TEAM, None]
    for words in (["results", "-p", protocol], ["compare", "gei", sent[0]]):
        app(words, standalone_mode=False)
    printed = capsys.readouterr().out
    assert "Run by the owner." in printed
    assert "earns more" not in printed

    for path in (tmp_path / f"table.{suffix}" for suffix in ("tex", "md", "csv")):
        gaitbench.table(path, protocol)
        assert "run by the owner" in path.read_text().lower(), path
    gaitbench.export(tmp_path / "site", protocol, site=True)
    (page,) = (tmp_path / "site").glob(f"entry-*-{entry(sent[0]).id}.html")
    text = page.read_text()
    assert "private, at the team" in text
    assert "To redo it" not in text
    assert TEAM not in text
