"""Whole commands, as a team runs them."""

import os
import shutil
import sqlite3
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from gaitbench import export_results
from gaitbench.harness.results.entries import load_boards, load_entries
from gaitbench.protocols.datasets import add_walkers
from gaitbench.protocols.datasets.walkers import Walkers
from tests.driving import run, strays

SHIFTED = """
class Shifted(Recognizer):
    def __init__(self, rows=0, weights=""):
        self.rows = rows
    def embed(self, walk):
        return walk.gei[self.rows :].ravel()
"""
OPTIONS = ["-p", "walkers/unknown-covariates", "--workers", "0"]


@pytest.fixture
def tiny():
    add_walkers(Walkers(subjects=5, views=(90,), frames=4))


def submit_sixteen(file, homes):
    def submit(index):
        settings = os.environ | {"GAITBENCH_HOME": str(homes[index % len(homes)])}
        return run("submit", file, *OPTIONS, "--set", f"rows={index}", env=settings, timeout=900)

    with ThreadPoolExecutor(16) as threads:
        submits = list(threads.map(submit, range(16)))
    said = [submit.stderr for submit in submits]
    assert [submit.returncode for submit in submits] == [0] * 16, said
    assert not [text for text in said if "MLflow" in text]
    assert sorted(entry.submission.parameters["rows"] for entry in load_entries()) == [*range(16)]
    assert len(load_boards()) == 1
    assert not strays()


def test_sixteen_submits_into_one_new_sqlite_home(tiny, model, home, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    submit_sixteen(model(SHIFTED), [home])
    with sqlite3.connect(home / "mlflow" / "mlflow.db") as store:
        query = (
            "SELECT value, status FROM runs LEFT JOIN params USING (run_uuid) WHERE key = 'rows'"
        )
        assert sorted(store.execute(query)) == sorted((str(n), "FINISHED") for n in range(16))
        assert store.execute("SELECT count(*) FROM runs").fetchone() == (16,)


def test_sixteen_submits_from_four_homes_into_postgresql_and_a_server(
    tiny, model, home, tmp_path, postgres, mlflow
):
    before = len(mlflow.runs("ALL"))
    submit_sixteen(model(SHIFTED), [shutil.copytree(home, tmp_path / name) for name in "abcd"])
    found = sorted((int(run["params"]["rows"]), run["status"]) for run in mlflow.runs())
    assert found == [(rows, "FINISHED") for rows in range(16)]
    assert len(mlflow.runs("ALL")) == before + 16


def test_no_password_reaches_the_terminal_the_results_an_export_or_mlflow(
    tiny, model, tmp_path, postgres, mlflow, monkeypatch
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow.uri.replace("//", "//me:hush@1@"))
    file = model(SHIFTED + 'MIRROR = "ftp://me:hush2@files/x"')
    url = "s3://me:hush%403@bucket/w?password=hush4"
    done = run("submit", file, *OPTIONS, "--set", f"weights={url}", "--json")
    assert done.returncode == 0, done.stderr
    (mirrored,) = mlflow.runs()
    assert mirrored["params"]["weights"] == "s3://me:***@bucket/w?password=***"

    export_results(tmp_path / "results.zip")
    with zipfile.ZipFile(tmp_path / "results.zip") as archive:
        exported = [archive.read(name) for name in archive.namelist()]
    (entry,) = load_entries()
    places = {
        "terminal": (done.stdout, done.stderr),
        "database": (entry.submission, entry.first),
        "export": exported,
        "MLflow": (mirrored, [v for k, v in mlflow.artifacts(mirrored).items() if ".png" not in k]),
    }
    for place, content in places.items():
        assert "me:***@bucket" in str(content), place
        assert "hush" not in str(content), place
