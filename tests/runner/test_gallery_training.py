"""Models that learn from the labelled gallery."""

import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.results.marks import mark_labels
from tests.driving import submit

pytestmark = pytest.mark.usefixtures("walkers")

COUNTING = """
class Counting(Recognizer):
    def __init__(self, gallery=True):
        self.trains_on_gallery = gallery
    def fit(self, train):
        rest, _ = train.split()
        print("fit on", len(train), len(train.classes), len(rest))
    def embed(self, walk):
        return walk.gei.ravel()
"""


def test_fit_gets_the_gallery_and_the_result_gets_a_marked_board(model, capfd):
    file, entries = model(COUNTING), []
    submit(file, parameters={"gallery": False}, on_result=entries.append)
    assert "fit on 270 9 210" in capfd.readouterr().out
    submit(file, on_result=entries.append)
    # The six test subjects have four gallery walks from each of three views, and no probe is added.
    assert f"fit on {270 + 72} 15 {210 + 72}" in capfd.readouterr().out
    plain, trained = (entry.board for entry in entries)
    assert plain.id != trained.id
    assert "trained on the gallery" in set(mark_labels(trained)) - set(mark_labels(plain))


def test_it_is_refused_where_it_would_see_probes(model, tmp_path):
    (protocol := tmp_path / "both.toml").write_text("""
        dataset = "walkers"
        [protocols.both]
        kind = "identification"
        shares = ["walks"]
        gallery = { condition = "nm" }
        probe = { run = "01" }
        """)
    with pytest.raises(GaitbenchError, match="gallery walks are probes too"):
        submit(model(COUNTING), str(protocol))


def test_it_is_refused_on_a_blind_export_and_with_other_training_data(model, tmp_path):
    file = model(COUNTING)
    gaitbench.create_competition("cup", "walkers/per-view", tmp_path / "cup.zip")
    with pytest.raises(GaitbenchError, match="whose subjects are hidden"):
        gaitbench.predict(file, tmp_path / "cup.zip", tmp_path / "out.csv", workers=0)
    with pytest.raises(GaitbenchError, match="can't use --train-on"):
        submit(file, train_on="walkers/per-view-validation")


def test_outputs_made_elsewhere_are_marked_too():
    labels = {"subject": ["a", "b", "a", "b"], "role": ["gallery", "gallery", "probe", "probe"]}
    embeddings, reports = np.eye(2)[[0, 1, 0, 1]], []
    for flag in (False, True):
        gaitbench.score(
            embeddings, labels=labels, trained_on_gallery=flag, on_report=reports.append
        )
    plain, trained = (report.entries[0] for report in reports)
    assert set(mark_labels(trained.board)) - set(mark_labels(plain.board)) == {
        "trained on the gallery"
    }
    assert "--trained-on-gallery" in trained.first.command
