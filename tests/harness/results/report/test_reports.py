"""`results`, `compare` and `export`, with names that try to be markup."""

import csv
import json
import re
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.results.report import export
from tests.driving import MEAN, run, submit

HOSTILE = "=1+1 <b>x</b> ![x](y) a_b & 50% [red] $\\x{ |"


@pytest.fixture
def scored(walkers, model):
    head = MEAN.replace("mean(axis=0)", "mean(axis=0)[:2]") + f"    name = {HOSTILE!r}"
    return submit("gei"), submit(model(head))


def test_results_lists_each_submission_as_submit_printed_it(scored):
    listed = json.loads(run("results", "--json").stdout)
    assert [entry["submission"] for entry in listed] == ["gei", HOSTILE]
    assert (
        listed[0]["results"][0]["metrics"]["rank1/nm"]["value"]
        == scored[0].loc["rank1/nm", "value"]
    )
    table = run("results").stdout
    assert "walkers/per-view (synthetic data)" in table
    assert table.index("gei") < table.index(HOSTILE)
    assert gaitbench.results("casia-*").empty


def test_compare_gives_differences_by_condition_and_view_and_the_probes_behind_them(scored):
    found = gaitbench.compare("gei", scored[1]["id"].iloc[0])
    differences = found.differences.set_index("metric")
    for metric in ("rank1/mean", "rank1/cl", "rank1/bg/090"):
        expected = scored[0].loc[metric, "value"] - scored[1].loc[metric, "value"]
        assert differences.loc[metric, "difference"] == pytest.approx(expected)
        assert differences.loc[metric, "low"] <= expected + 1e-12
    coats = found.probes[found.probes["set"] == "cl"]
    assert coats["probe"].str.contains("/cl-0").all()
    assert coats["difference"].sum() / 36 == pytest.approx(
        differences.loc["rank1/cl", "difference"]
    )
    assert "these weights" not in found.verdicts[0]  # Neither has any.
    assert "earns more on" in run("compare", "gei", HOSTILE).stdout
    itself = gaitbench.compare("gei", "gei")
    assert itself.probes.empty
    assert itself.verdicts == ["walkers/per-view: Both are the same entry, gei."]


def test_compare_refuses_entries_that_share_no_board(walkers, model):
    submit("gei")
    submit(model(MEAN), "walkers/unknown-covariates")
    with pytest.raises(GaitbenchError, match="share no board"):
        gaitbench.compare("gei", "MeanSilhouette")


def test_exports_hold_the_figures_and_keep_names_as_text(scored, tmp_path):
    files = {path.name: path for path in gaitbench.export(tmp_path / "out")["file"]}
    assert {path.suffix for path in files.values()} == {".tex", ".md", ".csv", ".png", ".pdf"}
    assert files["table.md"].read_text() == gaitbench.table().markdown
    assert {"cmc-plot.pdf", "cmc-plot.csv"} <= files.keys()
    assert "synthetic" in files["ranking.csv"].parent.name
    with files["ranking.csv"].open() as file:
        rows = {(row["submission"], row["metric"]): row for row in csv.DictReader(file)}
    assert float(rows[f"'{HOSTILE}", "rank1/nm"]["value"]) == scored[1].loc["rank1/nm", "value"]
    html = MarkdownIt("commonmark").enable("table").render(files["ranking.md"].read_text())
    ours = {"p", "table", "thead", "tbody", "tr", "th", "td", "sup", "strong"}
    assert set(re.findall(r"<(\w+)", html)) <= ours
    assert HOSTILE.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;") in html
    latex = files["rank-1-by-probe-view-identical-views-excluded.tex"].read_text()
    assert r"a\_b \& 50\% {[}red{]} \ensuremath{\$}\textbackslash{}x\{ \textbar{}" in latex
    assert f"{100 * scored[0].loc['rank1/bg/054', 'value']:.1f}" in latex


def test_plots_are_the_same_when_other_processes_draw_them(walkers, tmp_path, monkeypatch):
    def pictures(name):
        files = gaitbench.export(tmp_path / name, each_entry=True)["file"]
        return {path.name: path.read_bytes() for path in files if path.suffix == ".png"}

    submit("gei")
    alone = pictures("alone")
    monkeypatch.setattr(export, "PARALLEL_ENTRIES", 1)
    assert "cmc.png" in alone
    assert pictures("apart") == alone


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("gaitbench.cli", {"numpy", "pandas", "sqlalchemy"}),
        ("gaitbench.leaderboard.server", {"torch", "ray", "mlflow", "matplotlib"}),
        ("gaitbench.harness.execution.worker.worker", {"torch", "ray", "pandas", "sqlalchemy"}),
        ("gaitbench.harness.data.packing", {"pandas", "pydantic"}),
        ("gaitbench.runner.runs.run_submissions", {"torch", "numba", "mlflow", "matplotlib"}),
    ],
)
def test_each_part_imports_only_what_it_needs(module, absent):
    code = f"import sys, {module}; print(*sys.modules)"
    assert not absent & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )
