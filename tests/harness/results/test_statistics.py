"""Scales and paired tests, from a scorecard to the terminal, exports, MLflow and the page."""

import csv
import io
import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from sqlmodel import select

import gaitbench
from gaitbench.cli.tables import Printer
from gaitbench.harness.metrics.scale import RATE, Scale
from gaitbench.harness.metrics.scorecard import Scorecard
from gaitbench.harness.metrics.statistics.intervals import Estimate
from gaitbench.harness.results.db.database import transaction
from gaitbench.harness.results.db.tables import Board, Result, Submission
from gaitbench.harness.results.entries import load_entries
from gaitbench.harness.results.legacy.results import legacy_scales
from gaitbench.harness.results.mlflow import run_content
from gaitbench.harness.results.ranking import rank
from gaitbench.harness.results.recording import RunInfo, record
from gaitbench.harness.results.report.board_tables import ranking_table
from gaitbench.harness.results.report.documents import result_document
from gaitbench.harness.results.report.formats import FORMATS
from gaitbench.harness.results.report.formatting import board_notes
from gaitbench.harness.results.report.overview import load_overview
from gaitbench.harness.results.training import TrainingHistory
from gaitbench.leaderboard.views import comparison, standings
from tests.harness.results.samples import store

pytestmark = pytest.mark.usefixtures("no_mlflow")

OLD_HOME = Path(__file__).parents[2] / "fixtures" / "home-0.1.0.tar.xz"


def printed(entries):
    file = io.StringIO()
    Printer(file).ranking(entries, cost=False)
    Printer(file).entry(entries[0])
    return file.getvalue()


def no_links(*_, **__):
    return ""


def page(entries):
    ranking = rank(entries)
    views = standings.introduction(ranking, no_links), standings.ranked_table(ranking, no_links)
    return " ".join(str(block) for view in views for block in view)


def winner(by=None):
    found = rank(load_entries(), by).winner
    return found and found.submission.name


def test_a_probe_sets_name_does_not_change_how_its_rate_is_shown(tmp_path):
    protocol = tmp_path / "mine.toml"
    protocol.write_text(
        'dataset = "casia-b"\n[protocols.mine]\nkind = "identification"\n'
        'gallery = { condition = "nm" }\nprobes.light-switches = { condition = "bg" }\n'
    )
    people = np.eye(8, dtype=np.float32)
    np.savez(
        tmp_path / "mine.npz",
        embeddings=np.concatenate([people, people[[0, 1, 2, 0, 0, 0, 0, 0]]]),
        subject=np.tile([f"{number:03}" for number in range(1, 9)], 2),
        condition=np.repeat(["nm", "bg"], 8),
        run=np.full(16, "01"),
        view=np.full(16, "090"),
    )
    scores = gaitbench.score(tmp_path / "mine.npz", str(protocol)).set_index("metric")
    assert scores.loc["rank1/light-switches", ["value", "unit"]].tolist() == [0.375, "fraction"]
    assert not scores.loc["eer/light-switches", "higher_is_better"]
    entries = load_entries()
    for text in (printed(entries), page(entries), FORMATS["md"](ranking_table(rank(entries)))):
        assert "37.5" in text
        assert "0.38" not in text


def test_a_metric_of_ones_own_is_ranked_and_shown_as_it_declares():
    store("template")
    board = Board(**load_entries()[0].board.model_dump() | {"id": "b" * 12, "key": "b" * 12})
    seconds = Scale("seconds", higher_is_better=False, maximum=None)
    for name, value in (("slow", 7.25), ("quick", 2.5)):
        card = Scorecard([], ["delay"])
        card.add("delay", Estimate(value, value - 1, value + 1), seconds)
        run = RunInfo("made-up/all", 0, TrainingHistory(), "", {}, {}, {})
        record(Submission(id=name * 4, name=name), board, run, card)
    entries = load_entries(board=board.id)
    ranking = rank(entries)
    assert [entry.submission.name for entry in ranking.entries] == ["quick", "slow"]
    assert ranking.winner is ranking.entries[0]
    assert "7.25 [6.25, 8.25]" in printed(entries)
    assert "quick is ahead of slow by 4.75 seconds" in page(entries)
    assert load_overview().scales[board.id] == seconds
    declared = {"unit": "seconds", "higher_is_better": False}
    assert result_document(entries[0])["scales"] == {"delay": declared}
    row = next(csv.DictReader(io.StringIO(FORMATS["csv"](ranking_table(ranking)))))
    assert (row["unit"], row["higher_is_better"]) == ("seconds", "False")
    tags = run_content.tags(entries[0])
    assert (tags["unit.delay"], tags["higher_is_better.delay"]) == ("seconds", "false")


@pytest.mark.parametrize("imported", [False, True])
def test_results_of_the_first_release_get_their_scales(imported, tmp_path, monkeypatch):
    with tarfile.open(OLD_HOME) as archive:
        archive.extractall(tmp_path, filter="data")
    if imported:
        monkeypatch.setenv("GAITBENCH_HOME", str(tmp_path / "elsewhere"))
        gaitbench.import_results(tmp_path / "results.zip")
    entries = load_entries()
    scales = {name.partition("/")[0]: e.scale(name) for e in entries for name in e.names}
    assert scales["rank1"] == RATE
    assert not scales["eer"].higher_is_better
    assert any("gaitbench 0.1.0" in note for note in board_notes(entries))


def test_an_old_metric_is_known_by_its_own_name_and_not_by_its_probe_sets():
    names = ["rank1/light-switches", "accuracy/mae", "rank1/eer", "eer/nm", "switches", "count/mae"]
    units = {name: scale["unit"] for name, scale in legacy_scales(names).items()}
    assert units == {"eer/nm": "fraction", "switches": "switches", "count/mae": "instances"}


def score_detectors(folder):
    """Of 60 images of ten people, "good" finds one more person than "fair" in every second one."""
    found = np.random.default_rng(0).integers(0, 10, 60)

    def boxes(counts):
        return [
            {"image_id": image, "category_id": 1, "bbox": [20 * person, 0, 10, 30], "score": 0.9}
            for image, count in enumerate(counts)
            for person in range(count)
        ]

    people = [box | {"id": n + 1, "area": 300} for n, box in enumerate(boxes([10] * 60))]
    images = [{"id": n, "file_name": f"{n}.png", "height": 40, "width": 200} for n in range(60)]
    truth = {"images": images, "annotations": people, "categories": [{"id": 1, "name": "person"}]}
    (folder / "truth.json").write_text(json.dumps(truth))
    for name, counts in (("fair", found), ("good", found + np.arange(60) % 2)):
        (folder / f"{name}.json").write_text(json.dumps(boxes(counts)))
        gaitbench.score(folder / f"{name}.json", truth=folder / "truth.json", name=name)
    return "box/ap"


def score_trackers(folder):
    """Of 20 people in 100 frames, "good" follows each for a few frames longer than "fair"."""
    followed = np.random.default_rng(0).integers(5, 90, 20)
    lengths = {"truth": [100] * 20, "fair": followed, "good": followed + 3 + np.arange(20) % 3}
    for name, frames in lengths.items():
        rest = "1,1,1" if name == "truth" else "1,-1,-1,-1"
        rows = (
            f"{frame + 1},{person + 1},{20 * person},0,10,30,{rest}\n"
            for person, count in enumerate(frames)
            for frame in range(count)
        )
        (folder / f"{name}.txt").write_text("".join(rows))
        if name != "truth":
            gaitbench.score(folder / f"{name}.txt", truth=folder / "truth.txt", name=name)
    return "hota"


@pytest.fixture(params=[score_detectors, score_trackers])
def metric(request, tmp_path):
    return request.param(tmp_path)


def test_a_paired_test_separates_models_whose_own_intervals_overlap(metric, tmp_path, monkeypatch):
    fair, good = entries = load_entries()
    assert good.estimate(metric).low < fair.estimate(metric).value
    assert len(good.first.draws) < 25_000
    found = gaitbench.compare("good", "fair")
    row = found.differences.set_index("metric").loc[metric]
    assert row["difference"] == pytest.approx(row["first"] - row["second"])
    assert 0 < row["low"] < row["difference"] < row["high"]
    assert "good is better" in found.verdicts[0]
    assert winner() == "good"
    assert "▲ +" in " ".join(map(str, comparison.comparison(entries, no_links)))
    # What the kinds declare today is what the migration gives to old results.
    assert good.first.scales == legacy_scales(good.names)

    gaitbench.export_results(tmp_path / "results.zip")
    monkeypatch.setenv("GAITBENCH_HOME", str(tmp_path / "elsewhere"))
    gaitbench.import_results(tmp_path / "results.zip")
    assert winner() == "good"


def test_a_result_without_draws_ties_by_its_interval_and_says_why(metric):
    with transaction(write=True) as session:
        session.exec(select(Result).join(Submission).filter_by(name="fair")).one().draws = b""
    assert winner() is None
    (verdict,) = gaitbench.compare("good", "fair").verdicts
    assert f"{metric} has no paired test until you submit" in verdict
    assert "update the statistics (fair)." in printed(load_entries())


def test_fewer_errors_rank_first(tmp_path):
    score_detectors(tmp_path)
    assert winner("count/mae") == "good"
