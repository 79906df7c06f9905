import os
from pathlib import Path

import pytest

from gaitbench.harness.results.mlflow.telemetry import QUIET
from gaitbench.harness.results.mlflow.tracking_store import local_uri
from tests.driving import submit

pytestmark = pytest.mark.usefixtures("walkers")

TRAINED = """
    class Trained(Recognizer):
        name = "a_b & 50% $x^$"
        def __init__(self, depth=2):
            self.weights = np.load(pathlib.Path(__file__).with_name("weights.npy"))
        def fit(self, train):
            for loss in (3, float("nan"), 1):
                train.report(**{"loss@1": loss})
        def embed(self, walk):
            return walk.gei.ravel()
    """


@pytest.fixture
def runs(monkeypatch):
    """Returns a store's client and its runs."""
    for name, value in QUIET.items():
        monkeypatch.setenv(name, value)
    from mlflow import MlflowClient

    def read(uri):
        client = MlflowClient(uri)
        return client, client.search_runs([e.experiment_id for e in client.search_experiments()])

    return read


def test_a_run_holds_the_result_and_what_was_missed_is_caught_up(
    model, runs, monkeypatch, tmp_path, capsys
):
    import numpy as np

    monkeypatch.chdir(tmp_path)
    file = model(TRAINED)
    np.save(file.with_name("weights.npy"), 1)
    monkeypatch.setenv(
        "MLFLOW_TRACKING_URI", os.environ["MLFLOW_TRACKING_URI"].replace("//", "//me:hush@")
    )
    scores = submit(file)
    said = capsys.readouterr().err
    assert "was not updated" in said
    assert "hush" not in said

    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    submit("gei")
    submit("gei")
    client, found = runs(local_uri())
    assert sorted(run.info.run_name for run in found) == ["a_b & 50% $x^$", "gei"]
    run = min(found, key=lambda run: run.info.run_name)
    assert run.info.status == "FINISHED"
    assert run.data.params == {"depth": "2", "seed": "0"}
    assert run.data.tags["synthetic"] == "true"
    assert run.data.metrics["rank1/nm"] == scores.loc["rank1/nm", "value"]
    assert run.data.metrics["rank1/nm.low"] == scores.loc["rank1/nm", "low"]
    curve = client.get_metric_history(run.info.run_id, "train/loss_1")
    assert [(point.step, point.value) for point in curve] == [(1, 3), (3, 1)]
    folder = Path(client.download_artifacts(run.info.run_id, ""))
    assert (folder / "source" / "my_model.py").read_text() == file.read_text()
    assert (folder / "plots" / "rank1-nm.png").exists()
    assert {path.suffix for path in folder.rglob("*.*")} == {".py", ".png", ".json", ".txt"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "project"]
