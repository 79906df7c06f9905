"""The example notebook, and how results look in a notebook."""

import re
from pathlib import Path

import nbformat
import pandas as pd
from nbclient import NotebookClient
from traitlets.config import Config

import gaitbench
from tests.harness.results.samples import store

EXAMPLE = Path(__file__).parents[1] / "examples" / "notebook.ipynb"
HOSTILE = '"><script src=//x>'


def test_the_example_runs_in_a_kernel_and_shows_tables_and_plots(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    notebook = nbformat.read(EXAMPLE, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    sockets = Config(KernelManager={"transport": "ipc", "ip": str(tmp_path / "k")})
    NotebookClient(notebook, config=sockets, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    one, board, plain, compared, arrays = (o.data["text/html"] for o in outputs if "data" in o)
    for html in (one, board, compared, arrays):
        assert "<table" in html
        assert set(re.findall(r'(?:src|href)="([^,"]*)', html)) == {"data:image/png;base64"}
    assert "synthetic data" in one
    assert "RowWidths (motion=1.0)" in board
    assert "param_motion" in plain
    assert "The paired test" in compared
    assert "self-reported" in arrays


def test_a_users_text_stays_text_and_a_changed_table_is_shown_as_it_is(monkeypatch):
    monkeypatch.setattr("gaitbench.leaderboard.notebook.MOST_PLOTTED_BOARDS", 0)
    store(HOSTILE)
    store("other", hits=12)
    table = gaitbench.results()
    for html in (table._repr_html_(), gaitbench.compare(HOSTILE, "other")._repr_html_()):
        assert "&gt;&lt;script" in html
        assert "<script" not in html
    assert "Ranking by" in table._repr_html_()
    assert type(table.head()) is pd.DataFrame
    withdrawn = gaitbench.results()
    table["value"] *= 2
    assert "Ranking by" not in table._repr_html_()
    gaitbench.withdraw("other")
    assert "Ranking by" not in withdrawn._repr_html_()
