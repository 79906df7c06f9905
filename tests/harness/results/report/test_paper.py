"""`table` and `plot` on made-up scores, and the LaTeX of every kind of table."""

import csv
import io
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from markdown_it import MarkdownIt

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.cli import app
from gaitbench.harness.hashing import fingerprint
from gaitbench.harness.metrics.scale import ERROR_RATE
from gaitbench.harness.metrics.scorecard import Chart, Scorecard
from gaitbench.harness.results.db.tables import Board, Submission
from gaitbench.harness.results.entries import load_boards, load_entries
from gaitbench.harness.results.ranking import rank
from gaitbench.harness.results.recording import RunInfo, record
from gaitbench.harness.results.report.board_tables import ranking_table, scorecard_table
from gaitbench.harness.results.report.formats import FORMATS
from gaitbench.harness.results.report.overview import load_overview
from gaitbench.harness.results.report.paper.table import TableOptions
from gaitbench.harness.results.training import TrainingHistory

AWKWARD = '[*] =1 <b>x</b> a_b & 50% $\\end{x} #^~|"` -- \n ß ą é α ± ° 步态 🚶 \x07'  # noqa: RUF001


def store(name, protocol, rate, *, seed=0, history=None, marks=(), **parameters):
    """Record a fit whose rank1/nm is `rate`. rank1/cl is half of it, and eer is one minus it."""
    card = Scorecard(list("abcdefgh"), ["rank1/mean", "rank1/nm", "rank1/cl"])
    trials = np.ones(8), np.arange(8)
    for metric, share in zip(card.headline, (0.75, 1, 0.5), strict=True):
        card.add_rate(metric, np.full(8, share * rate), *trials)
        card.chance[metric] = 0.125
    card.add_rate("eer/nm", np.full(8, 1 - rate), *trials, ERROR_RATE)
    card.add_table("By set", ["rank-1"], {AWKWARD: ["rank1/nm"]})
    card.charts.append(Chart("cmc", "CMC", "rank", "rate", {"nm": [(1, rate), (2, 1)]}))
    flags = {flag: flag in marks for flag in ("synthetic", "composed", "leaky", "self_reported")}
    key = fingerprint(protocol, list(marks))
    texts = {"protocol": protocol, "description": "", "definition": {"key": key}, "counts": {}}
    board = Board(id=key[:12], key=key, intensities=b"", audit=[], complete=True, **texts, **flags)
    model = fingerprint(name, parameters)
    submission = Submission(
        id=fingerprint(model, key),
        model_id=model,
        training_id=key,
        name=name,
        parameters=parameters,
    )
    run = RunInfo(protocol, seed, history or TrainingHistory(), "", {"parameters": 9}, {}, {})
    record(submission, board, run, card)


@pytest.fixture
def ablation():
    for protocol, step in (("two/all", 0.1), ("one/all", 0.2)):
        store("base", protocol, 0.3)
        for depth, height in ((10, 3), (2, 2)):
            for seed in (0, 1):
                store("net", protocol, step * height + 0.04 * seed, seed=seed, depth=depth)


def grid(**options):
    """Return the rows of the Markdown table, without its rule."""
    lines = gaitbench.table(**options).markdown.splitlines()
    return [line[2:-2].split(" | ") for line in lines if line.startswith("|") and "---" not in line]


def test_models_are_rows_and_protocols_are_columns_in_the_order_given(ablation, tmp_path):
    options = {"protocols": ["two", "one/all"], "metrics": "rank1/nm", "uncertainty": "spread"}
    assert grid(**options, chance=True) == [
        ["model", "two/all rank1/nm", "one/all rank1/nm"],
        ["base", "30.0", "30.0"],
        ["net (depth=2)<sup>a</sup>", "22.0 ± 2.8", "42.0 ± 2.8"],
        ["net (depth=10)<sup>a</sup>", "**32.0** ± 2.8", "**62.0** ± 2.8"],
        ["chance", "12.5", "12.5"],
    ]
    gaitbench.table(tmp_path / "table.csv", **options)
    *_, last = csv.DictReader(io.StringIO((tmp_path / "table.csv").read_text()))
    assert (last["model"], last["marks"]) == ("net (depth=10)", "mean of 2 seeds")
    assert float(last["one/all rank1/nm"]) == pytest.approx(0.62)
    assert float(last["one/all rank1/nm spread"]) == pytest.approx(0.04 / 2**0.5)


def test_the_command_chooses_orders_and_renames(ablation, tmp_path, capsys):
    words = ["table", "-p", "one", "--conditions", "--uncertainty", "none", "--digits", "0"]
    words += ["--model", "net(depth=10)", "--model", "base", "--parameter", "depth"]
    words += ["--label", "net (depth=10)=Ours, k=1", "--label", "one/all=One"]
    app([*words, str(tmp_path / "new" / "table.md")], standalone_mode=False)
    text = (tmp_path / "new" / "table.md").read_text()
    assert "| model | depth | One rank1/nm | One rank1/cl | One rank1/mean |" in text
    assert text.index("| Ours, k=1<sup>a</sup> | 10 | **62** | **31** |") < text.index("| base |")
    app(words, standalone_mode=False)
    assert "*62" in capsys.readouterr().out
    by_score = [row[0][:12] for row in grid(protocols="two", sort="score")[1:]]
    assert by_score == ["net (depth=1", "base", "net (depth=2"]


def test_bold_follows_the_direction_and_the_printed_digits():
    for name, rate in (("a", 0.8002), ("b", 0.7998), ("c", 0.5)):
        store(name, "one/all", rate)
    store("c", "two/all", 0.5)
    options = {"metrics": ["eer", "rank1/nm"], "uncertainty": "none"}
    header, a, b, c = grid(**options)
    assert header[1] == "one/all eer/nm ↓"
    assert a[1:] == b[1:] == ["**20.0**", "**80.0**", "\N{EN DASH}", "\N{EN DASH}"]
    assert c[1:] == ["50.0"] * 4
    assert grid(**options, digits=2)[2][1:3] == ["20.02", "79.98"]


def test_boards_never_share_a_column_and_every_format_keeps_their_marks():
    store("a", "one/all", 0.5, history=TrainingHistory(undeclared=True))
    store("b", "one/all", 0.9, marks=["leaky"], history=TrainingHistory(trained_on=("Other",)))
    table = gaitbench.table(labels={"a": "A", "b": "B", "one/all": "One"}, caption="Mine.")
    assert table.frame.filter(regex=r"mean( \(.*\))?$").notna().to_numpy().sum(0).tolist() == [1, 1]
    for text in (table.latex, table.markdown, table.frame.to_csv()):
        for mark in ("leaky split", "training data undeclared", "trained on other"):
            assert mark in text.lower()


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"protocols": ["one", "typo"]}, "no results on typo"),
        ({"models": "net (depth=3)"}, r"(?s)No model.*net \(depth=2\)"),
        ({"metrics": "map"}, "no metric 'map'"),
        ({"labels": {"bass": "B"}}, "no 'bass' here to label"),
        ({"labels": {"base": "A", "net (depth=2)": "A"}}, "2 models have the label 'A'"),
        ({"parameters": "width"}, "parameter 'width'"),
        ({"file": "table.docx"}, "End it in .csv or .md or .tex"),
    ],
)
def test_a_name_that_fits_nothing_is_refused(ablation, options, error):
    with pytest.raises(GaitbenchError, match=error):
        gaitbench.table(**options)


def test_only_an_unedited_table_is_replaced(ablation, tmp_path):
    file = tmp_path / "table.tex"
    gaitbench.table(file, "one")
    gaitbench.table(file, "two")
    file.write_text(edited := file.read_text() + "% mine")
    with pytest.raises(GaitbenchError, match="edited"):
        gaitbench.table(file)
    assert "two/all" in edited == file.read_text()


def test_a_page_of_the_overview_is_part_of_the_same_table(ablation):
    overview, boards, whole = load_overview(), load_boards(), grid()
    rows = overview.rows(boards)
    for start in range(3):
        page = overview.table(boards, rows, TableOptions(), slice(start, start + 1))
        assert f"| {' | '.join(whole[1 + start])} |" in FORMATS["md"](page)


def test_a_plot_comes_with_its_data(ablation, tmp_path):
    points = gaitbench.plot(tmp_path / "cmc.svg", "one").query("rank == 1")
    assert points["rate"].tolist() == pytest.approx([0.3, 0.42, 0.62])
    assert "net (depth=10)" in (tmp_path / "cmc.svg").read_text()
    assert len((tmp_path / "cmc.csv").read_text().splitlines()) == 7
    points = gaitbench.plot(tmp_path / "depth.png", "two", along="depth", metrics="rank1/nm")
    assert points["model"].tolist() == ["base", "net", "net"]
    assert points["param_depth"].tolist()[1:] == [2, 10]
    assert points["value"].tolist() == pytest.approx([0.3, 0.22, 0.32])
    with pytest.raises(GaitbenchError, match=r"(?s)no curve 'det'.*cmc"):
        gaitbench.plot(tmp_path / "det.pdf", curve="det")


def test_every_kind_of_table_compiles_and_keeps_awkward_text_as_text(ablation, tmp_path):
    history = TrainingHistory(trained_on=(AWKWARD,), undeclared=True)
    store(AWKWARD, "one/all", 0.6, history=history, option=AWKWARD)
    store(AWKWARD, f"{AWKWARD}/a_b", 0.6, marks=["leaky"], option=AWKWARD)
    for index, uncertainty in enumerate(["interval", "spread", "both", "none"]):
        options = {"caption": AWKWARD, "parameters": ["option"], "chance": True}
        made = gaitbench.table(tmp_path / f"a_{index}.tex", uncertainty=uncertainty, **options)
    html = MarkdownIt("commonmark").enable("table").render(made.markdown)
    assert "<b>" not in html
    assert html.count("<td") == 5 * 5
    ranking = rank(load_entries(board=gaitbench.list_entries("one")[0].board.id))
    ranked = ranking_table(ranking)
    long = replace(ranked, rows=ranked.rows * 20)
    for index, table in enumerate(
        [ranked, long, scorecard_table(ranking.leader.tables[0], ranking)]
    ):
        (tmp_path / f"b_{index}.tex").write_text(FORMATS["tex"](table))
    inputs = "".join(rf"\input{{{path.name}}}" for path in sorted(tmp_path.glob("?_?.tex")))
    start = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(start + r"\ref{tab:a-0}" + inputs + r"\end{document}")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert "Float too large" not in done.stdout
    assert "Missing character" not in (tmp_path / "paper.log").read_text(errors="replace")
    assert "tab:a-0" in (tmp_path / "paper.aux").read_text(errors="replace")
