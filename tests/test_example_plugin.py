"""The example plug-in, installed with pip, adds a data set, a modality, a metric and a kind."""

import html
import json
import os
import re
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gaitbench.harness.results.mlflow.telemetry import QUIET
from gaitbench.harness.results.mlflow.tracking_store import local_uri
from tests.driving import run

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "plugin"
MODEL = """
from gaitbench import Recognizer

class MeanWidths(Recognizer):
    inputs = ["widths"]

    def embed(self, walk):
        return walk.widths.mean(axis=0)
"""
PEOPLE, WALKS, VIEWS = range(1, 13), ("normal-1", "normal-2", "bag-1"), ("front", "side")


def write_hallway(folder):
    """Write noisy figures, each with widths of their own. Return each walk's mean widths."""
    rng, means = np.random.default_rng(0), {}
    shapes = rng.uniform(0.3, 0.6, (len(PEOPLE) + 1, 64))
    for person, walk, view in product(PEOPLE, WALKS, VIEWS):
        widths = shapes[person] + rng.uniform(-0.25, 0.25, 64) + rng.uniform(0, 0.1, (6, 64))
        widths = widths.astype(np.float32)
        frames = folder / f"person-{person:02}" / walk / f"camera-{view}"
        frames.mkdir(parents=True)
        np.save(frames.with_name(f"widths-{view}.npy"), widths)
        for number, frame in enumerate(np.abs(np.linspace(-1, 1, 44)) < widths[..., None], 1):
            Image.fromarray(np.pad(frame, 8)).save(frames / f"{number:04}.png")
        means[person, walk, view] = widths.mean(axis=0)
    return means


class Lab:
    """A user's folder and home. `call` runs a command, with the plug-in or without it."""

    def __init__(self, folder):
        self.folder, self.home, self.packages = folder, folder / "home", folder / "packages"
        others = ("MLFLOW_TRACKING_URI", "GAITBENCH_DATABASE_URL")
        self._settings = {name: value for name, value in os.environ.items() if name not in others}
        self._settings["GAITBENCH_HOME"] = str(self.home)

    def install(self):
        source = shutil.copytree(EXAMPLE, self.folder / "source")
        pip = [sys.executable, "-m", "pip", "install", "--disable-pip-version-check"]
        offline = ["--no-index", "--no-deps", "--no-build-isolation"]
        subprocess.run([*pip, *offline, "--target", self.packages, source], check=True)
        shutil.rmtree(source)

    def call(self, *arguments, installed=True, fails=False):
        settings = dict(self._settings)
        if installed:
            paths = filter(None, [str(self.packages), settings.get("PYTHONPATH")])
            settings["PYTHONPATH"] = os.pathsep.join(paths)
        done = run(*arguments, cwd=self.folder, env=settings)
        assert bool(done.returncode) == fails, done.stderr
        assert "Traceback" not in done.stderr
        return done

    def site(self, name, **options):
        """Return the text of each page of the leaderboard's static site."""
        self.call("export", "--site", name, **options)
        pages = sorted((self.folder / name).rglob("*.html"))
        return [html.unescape(re.sub(r"<[^>]*>", " ", page.read_text())) for page in pages]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The plug-in's data set, scored through Ray with a model that reads its modality."""
    lab = Lab(tmp_path_factory.mktemp("lab"))
    lab.install()
    lab.means = write_hallway(lab.folder / "recordings")
    (lab.folder / "mean_widths.py").write_text(MODEL)
    lab.call("data", "add", "recordings")
    protocols = ["-p", "hallway/per-view", "-p", "hallway/one-shot"]
    lab.submitted = lab.call("submit", "mean_widths.py", *protocols, "--workers", "1", "--json")
    lab.scores = {
        (result["protocol"], name): metric["value"]
        for result in json.loads(lab.submitted.stdout)["results"]
        for name, metric in result["metrics"].items()
    }
    (lab.mrr,) = {name for _, name in lab.scores if re.fullmatch(r"mrr\.\w+/bag", name)}
    return lab


def rank_of_true_match(means, probe, gallery):
    """Return the rank, among one walk of each tested person, of the probe's own person."""
    nearest = sorted(gallery, key=lambda walk: np.linalg.norm(means[probe] - means[walk]))
    return 1 + [person for person, *_ in nearest].index(probe[0])


def test_the_scores_are_those_that_the_files_give(lab):
    tested = PEOPLE[4:]
    ranks = np.array(
        [
            rank_of_true_match(lab.means, (p, "bag-1", one), [(g, "normal-1", two) for g in tested])
            for p, (one, two) in product(tested, [VIEWS, VIEWS[::-1]])
        ]
    )
    assert 0 < (ranks == 1).mean() < 1
    assert lab.scores["hallway/per-view", "rank1/bag"] == pytest.approx((ranks == 1).mean())
    assert lab.scores["hallway/per-view", lab.mrr] == pytest.approx((1 / ranks).mean())

    # The example draws one of each person's two views. These are the best and the worst draws.
    def hit(probe, own, other):
        def distance(person, choose):
            walks = [lab.means[person, "normal-1", view] for view in VIEWS]
            return choose(np.linalg.norm(lab.means[probe] - walk) for walk in walks)

        return all(distance(probe[0], own) < distance(p, other) for p in tested if p != probe[0])

    probes = list(product(tested, ["bag-1"], VIEWS))
    low, high = (np.mean([hit(p, *way) for p in probes]) for way in ((max, min), (min, max)))
    assert low < lab.scores["hallway/one-shot", "rank1/bag"] < high


def test_the_results_are_on_the_leaderboard_and_stay_when_it_is_uninstalled(lab):
    def shown(protocol, metric):
        return f"{100 * lab.scores[protocol, metric]:.1f}"

    for name, installed in (("site", True), ("site-after", False)):
        pages = lab.site(name, installed=installed)
        for words in (
            ["hallway/per-view", "widths", "Mean reciprocal rank"],
            ["hallway/per-view", "MeanWidths", shown("hallway/per-view", lab.mrr)],
            ["hallway/one-shot", "MeanWidths", shown("hallway/one-shot", "rank1/mean")],
        ):
            assert any(all(word in page for word in words) for page in pages), (name, words)


def test_the_results_are_in_mlflow(lab, monkeypatch):
    for name, value in (QUIET | {"GAITBENCH_HOME": str(lab.home)}).items():
        monkeypatch.setenv(name, value)
    from mlflow import MlflowClient

    client = MlflowClient(local_uri())
    logged = {
        (experiment.name, name): value
        for experiment in client.search_experiments()
        for each in client.search_runs([experiment.experiment_id])
        for name, value in each.data.metrics.items()
    }
    for protocol, metric in (("hallway/per-view", lab.mrr), ("hallway/one-shot", "rank1/mean")):
        assert logged[f"{protocol} (widths)", metric] == pytest.approx(lab.scores[protocol, metric])


def test_without_the_plug_in_other_commands_work_and_its_protocols_name_what_is_missing(lab):
    assert "hallway/one-shot" in lab.call("results", installed=False).stdout
    assert "walkers/per-view" in lab.call("protocols", installed=False).stdout
    refused = lab.call("submit", "gei", "-p", "hallway/one-shot", installed=False, fails=True)
    assert "plug-in that is no longer installed" in refused.stderr


def test_the_manual_shows_the_example_kind_and_a_protocol_that_it_accepts(lab):
    page = (ROOT / "docs" / "extending" / "kind.md").read_text()
    code, entry_point, protocol = re.findall(r"```(?:python|toml)\n(.*?)```", page, re.S)
    assert code in (EXAMPLE / "gaitbench_example" / "kind.py").read_text()
    assert entry_point in (EXAMPLE / "pyproject.toml").read_text()
    (lab.folder / "one-shot.toml").write_text(protocol)
    labels = product(range(1, 11), ["nm-01", "nm-05", "cl-01"])
    subject, condition, number = zip(*[(f"{s:03}", *w.split("-")) for s, w in labels], strict=True)
    columns = {"subject": subject, "condition": condition, "run": number, "view": ["090"] * 30}
    np.savez(lab.folder / "perfect.npz", embeddings=np.eye(10).repeat(3, axis=0), **columns)
    done = lab.call("score", "perfect.npz", "-p", "one-shot.toml", "--json")
    (result,) = json.loads(done.stdout)["results"]
    assert result["metrics"]["rank1/mean"]["value"] == 1
