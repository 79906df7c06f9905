"""Taking entries, keeping what is private, and the reveal."""

import io
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.results.entries import load_entries
from gaitbench.harness.results.marks import mark_labels
from gaitbench.leaderboard.views import failures
from gaitbench.protocols.competition.predictions import most_bytes


def answered(cup, part):
    """Return gei's predictions, with the right answers for a part's probes."""
    key, table = cup.key, cup.table()
    subject = dict(zip(key.ids, key.walks["subject"], strict=True))
    chosen = table["probe"].isin([key.ids[row] for row in key.part(part).probes])
    table.loc[chosen, "rank2":] = ""
    table.loc[chosen, "rank1"] = [
        next(walk for walk in key.sides.galleries[gallery] if subject[walk] == subject[probe])
        for probe, gallery in table.loc[chosen, ["probe", "gallery"]].to_numpy()
    ]
    return table


def test_missing_repeated_and_unknown_ids_are_refused_by_name(cup, enter):
    table = cup.table()
    gone, twice, partly, doubled = table["probe"][:4]
    stray = table["rank1"].iloc[-1]
    table.loc[3, "rank2"] = walk = table.loc[3, "rank1"]
    table.loc[4, "rank1"], table.loc[5, "rank1"], table.loc[6, "rank1":] = stray, "*", ""
    extra = table.loc[[1, 7, 8]].copy()
    extra.loc[7, "probe"], extra.loc[8, "gallery"] = "pnobody", "\x1b[2j"
    with pytest.raises(GaitbenchError) as caught:
        enter(pd.concat([table[table["probe"] != gone].drop(2), extra]))
    lines = dict(line[4:].split(" (", 1) for line in str(caught.value).splitlines()[1:-1])
    expected = {
        "Missing probes": f"2): {gone}, {partly} (with {table['gallery'][2]})",
        "Repeated probes": f"1): {twice} (lines 2 and 322)",
        "Unknown probes": "1): pnobody (line 323)",
        "Unknown galleries": r"1): '\x1b[2j' (line 324)",
        "Unknown walks, or another gallery's": f"1): {stray} (line 4)",
        "Walks repeated in a row": f"1): {walk} (line 3)",
        "Rows that go on after *": f"1): {table['probe'][5]} (line 5)",
        "Rows that list no walk": f"1): {table['probe'][6]} (line 6)",
    }
    assert lines == expected
    assert doubled not in str(caught.value)
    assert gaitbench.list_competitions()["entries"].tolist() == [0]
    assert gaitbench.results().empty


def test_a_long_list_of_faults_is_kept_whole(cup, enter, home):
    table = cup.table()
    with pytest.raises(GaitbenchError, match=r"(?s)and 88 more.*another one's export.*refused.txt"):
        enter(table.assign(probe="x" + table["probe"]))
    listed = (home / "competitions/cup/refused.txt").read_text()
    assert all(f"Missing probes: {probe}" in listed for probe in table["probe"])


def test_a_spreadsheets_copy_scores_the_same(cup, enter):
    table = cup.table()
    shuffled = table.sample(frac=1, random_state=0)[table.columns[::-1]].assign(note="é, ok")
    table.to_excel(workbook := io.BytesIO(), index=False)
    copies = [
        workbook.getvalue(),
        b"\xef\xbb\xbf" + table.to_csv(index=False, lineterminator="\r\n", quoting=1).encode(),
        f"Our entry;;\n\n{shuffled.to_csv(index=False, sep=';')};;;\n".encode("cp1252"),
        table.to_csv(sep="\t").upper(),
    ]
    expected = enter(table)["value"]
    for copy in copies:
        pd.testing.assert_series_equal(enter(copy)["value"], expected)


def test_what_is_no_sheet_is_refused_with_the_cause(cup, enter):
    text = cup.predictions.read_text()
    for content, message in (
        (text.encode("utf-16"), "CSV UTF-8"),
        (b"", "no header"),
        ("videoID,label\na,1\n", "no header such as probe,gallery,rank1"),
        (text.replace("rank3", "rank2"), "repeats or skips a column"),
        (text.replace("\np", '\n"p', 1), "quote is never closed"),
        (text.ljust(most_bytes(108, 3, 5) + 1), "limit of 16.1 MB"),
    ):
        with pytest.raises(GaitbenchError, match=message):
            enter(content)


def stored(home):
    """Return every row of every table, less ids, times and the hash of the file."""
    rows = {}
    with closing(sqlite3.connect(home / "results.db")) as database:
        for (name,) in database.execute("select name from sqlite_master where type = 'table'"):
            table = pd.read_sql(f"select * from {name}", database)
            rows[name] = table.drop(columns=table.filter(regex="id$|created|files"))
    return rows


def test_before_the_reveal_the_database_holds_nothing_of_the_private_probes(cup, enter, home):
    enter(cup.table())
    enter(answered(cup, "private"))
    rows = stored(home)
    assert {name for name, table in rows.items() if len(table) == 2} == {
        *("submission", "result", "detail")
    }
    assert rows["board"]["protocol"].tolist() == ["competition-cup/public"]
    assert rows["board"]["intensities"].tolist() == [b""]
    for name, table in rows.items():
        assert len(table.drop_duplicates()) <= 1, name
    for blob in (rows["result"]["sums"][0], rows["detail"]["outcomes"][0]):
        assert not np.load(io.BytesIO(blob)).files
    first, second = load_entries()
    assert set(first.names) == {"rank1/mean", "rank1/nm", "rank1/bg", "rank1/cl"}
    assert all(value == round(value, 3) for value in gaitbench.results()["value"])
    assert (first.details[0].subjects, first.matrices, first.charts) == ([], [], [])
    assert gaitbench.compare(first.id, second.id).probes.empty

    finals = gaitbench.reveal_competition("cup").set_index(["protocol", "metric"])["value"]
    assert finals["competition-cup/private", "rank1/mean"] == 1
    assert finals["competition-cup/all", "rank1/mean"] < 1


def test_the_public_score_is_of_the_public_subjects_alone(cup, enter):
    key = cup.key
    sides = [set(key.table["subject"].iloc[key.part(p).probes]) for p in ("public", "private")]
    assert list(map(len, sides)) == [3, 3]
    assert not sides[0] & sides[1]
    assert enter(cup.table())["value"]["rank1/mean"] < 1
    assert enter(answered(cup, "public"))["value"]["rank1/mean"] == 1


def test_each_teams_last_entry_is_final_and_its_tries_are_counted(cup, enter):
    plain, right = cup.table(), answered(cup, "all")
    for content, team in ((right, "A b"), (plain, " a  B"), (right, "C"), (plain, "C")):
        enter(content, team)
    enter(right, "C")  # Sending an earlier file again picks it, and is no new try.
    enter(plain, "D")
    gaitbench.withdraw(enter(right, "D")["id"].iloc[0])
    for _ in range(2):
        gaitbench.reveal_competition("cup")
        finals = {
            entry.submission.name: (entry.estimate("rank1/mean").value == 1, entry.tries)
            for entry in load_entries()
            if entry.board.protocol == "competition-cup/private"
        }
        assert finals == {"A b": (False, 2), "C": (True, 2), "D": (False, 2)}
    with pytest.raises(GaitbenchError, match="takes no more entries"):
        enter(plain, "E")


def test_a_damaged_sheet_stops_the_reveal_before_anything_is_shown(cup, enter, home):
    with pytest.raises(GaitbenchError, match="no entries yet"):
        gaitbench.reveal_competition("cup")
    enter(cup.table())
    next((home / "competitions/cup/sheets").iterdir()).write_bytes(b"")
    with pytest.raises(GaitbenchError, match="is damaged"):
        gaitbench.reveal_competition("cup")
    assert set(gaitbench.results()["protocol"]) == {"competition-cup/public"}
    assert not gaitbench.list_competitions()["revealed"].any()


def test_a_teams_entries_can_be_limited(cup, enter, home):
    path = home / "competitions/cup/key.json"
    text = path.read_text().replace('"entries":null', '"entries":1')
    path.unlink()
    path.write_text(text)
    for team in ("A", "A", "B"):
        enter(cup.table(), team)
    with pytest.raises(GaitbenchError, match="A has used all its entries"):
        enter(answered(cup, "all"), "a")


def test_boards_are_marked_and_apart_and_team_names_stay_text(cup, enter, tmp_path):
    team = "=1+1 <b>x</b> ![x](y) 50%"
    assert set(enter(cup.table(), team)["submission"]) == {team}
    for name in ("", "a\x1b[2Jb", "x" * 101):
        with pytest.raises(GaitbenchError, match="can't name a team"):
            enter(cup.table(), name)
    gaitbench.submit("gei", "walkers/per-view", workers=0)
    ours, standard = load_entries()
    assert mark_labels(ours.board) == ["competition", "synthetic data", "self-reported"]
    assert set(gaitbench.results("walkers")["submission"]) == {"gei"}
    with pytest.raises(GaitbenchError, match="share no board"):
        gaitbench.compare(ours.id, standard.id)
    gaitbench.export(tmp_path / "site", "competition-cup", site=True)
    pages = "".join(page.read_text() for page in (tmp_path / "site").rglob("*.html"))
    assert "&lt;b&gt;x&lt;/b&gt;" in pages
    assert "<b>x" not in pages


def test_a_public_board_says_what_it_lacks_and_only_final_boards_travel(
    cup, enter, tmp_path, monkeypatch
):
    enter(cup.table(), "A")
    enter(answered(cup, "all"), "B")
    assert "is not kept by subject here" in str(gaitbench.compare("A", "B").verdicts)
    entry = load_entries()[0]
    page = "".join(failures.summary(entry, entry.outcomes(), [], lambda *_, **__: "#"))
    assert "keeps no outcomes" in page
    gaitbench.reveal_competition("cup")
    gaitbench.export_results(tmp_path / "results.zip")
    monkeypatch.setenv("GAITBENCH_HOME", str(tmp_path / "elsewhere"))
    boards = set(gaitbench.import_results(tmp_path / "results.zip")["protocol"])
    assert boards == {"competition-cup/private", "competition-cup/all"}
