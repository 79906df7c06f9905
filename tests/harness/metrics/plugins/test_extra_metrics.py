"""Metrics from a local file, as users add them."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from sqlmodel import select

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.identity.plugin_code import plugin_digest
from gaitbench.harness.metrics.plugins import loading
from gaitbench.harness.metrics.plugins.loading import load_metrics
from gaitbench.harness.results.db.database import transaction
from gaitbench.harness.results.db.tables import Result

ROOT = Path(__file__).parents[4]
HEAD = "import numpy as np\nfrom gaitbench.extend import *\n"
CLASS = "class Mine(Metric):\n    unit, higher_is_better = 'fraction', True\n"


@pytest.fixture(autouse=True)
def only_built_in_metrics(monkeypatch):
    """The example plug-in may be installed."""
    monkeypatch.setattr(loading.METRICS, "names", lambda: ["rank1"])


@pytest.fixture
def write(tmp_path):
    def run(measure="trials.found_by(1)", more="", name="mine.py"):
        text = f"{HEAD}{CLASS}    def measure(self, trials):\n        return {measure}\n{more}"
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return run


@pytest.fixture
def score(tmp_path, no_mlflow):
    """Scores one set of embeddings, in which subject 11 is not enrolled, and returns its entry."""
    subjects = np.append(np.arange(22) % 11, np.arange(48) % 12)
    random = np.random.default_rng(0)
    embeddings = random.normal(size=(12, 4))[subjects] + random.normal(size=(70, 4))
    roles = ["gallery"] * 22 + ["probe"] * 48
    np.savez(tmp_path / "e.npz", embeddings=embeddings, subject=subjects, role=roles)

    def run(*files, **options):
        gaitbench.score(tmp_path / "e.npz", extra_metrics=files, **options)
        (entry,) = gaitbench.list_entries()
        return entry

    return run


def extras(entry):
    return [name for name in entry.names if re.search(r"\.[0-9a-f]{6}(/|$)", name)]


def revisions():
    with transaction() as session:
        return sorted(result.revision for result in session.exec(select(Result)))


def test_a_copy_of_rank_1_has_its_value_interval_and_paired_test_in_every_set(walkers, write):
    gaitbench.submit("gei", "walkers/per-view", workers=0)
    (before,) = gaitbench.list_entries()
    gaitbench.submit("gei", "walkers/per-view", workers=0, extra_metrics=[write()])
    (entry,) = gaitbench.list_entries()
    assert (entry.id, entry.board.id) == (before.id, before.board.id)
    assert entry.headline == before.headline
    assert len(extras(entry)) == 3
    for name in extras(entry):
        built_in = "rank1/" + name.partition("/")[2]
        assert entry.estimate(name) == entry.estimate(built_in)
        np.testing.assert_equal(entry.paired(name).residuals, entry.paired(built_in).residuals)
    assert set(extras(entry)) <= set(gaitbench.results()["metric"])


def test_a_classifier_s_trials_give_its_accuracy(walkers, write):
    file = write("trials.correct", "    reads = ClassificationTrials")
    gaitbench.submit("gei", "walkers/view", workers=0, extra_metrics=[file])
    (entry,) = gaitbench.list_entries()
    assert extras(entry)
    for name in extras(entry):
        assert entry.estimate(name) == entry.estimate(re.sub("^[^/]+", "accuracy", name))


def test_the_manual_s_metrics_work(score, tmp_path):
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/extending/metric.md").read_text(), re.S
    )
    (tmp_path / "manual.py").write_text("\n".join(blocks))
    entry = score(tmp_path / "manual.py")
    got = {name.partition(".")[0]: name for name in extras(entry)}
    assert list(got) == ["mrr", "mean-rank", "median-rank", "relative-distance"]
    embeddings = np.load(tmp_path / "e.npz")["embeddings"]
    order = np.linalg.norm(embeddings[22:, None] - embeddings[:22], axis=2).argsort(axis=1)
    hits = order % 11 == (np.arange(48) % 12)[:, None]
    ranks = hits.argmax(axis=1)[hits.any(axis=1)] + 1
    assert entry.estimate(got["mrr"]).value == pytest.approx((1 / ranks).sum() / 48)
    assert entry.estimate(got["mean-rank"]).value == pytest.approx(ranks.mean())
    assert entry.estimate(got["median-rank"]).value in np.sort(ranks)[21:23]
    assert not entry.scale(got["mean-rank"]).higher_is_better
    for name in got.values():
        assert entry.estimate(name).low < entry.estimate(name).high
        assert entry.paired(name)


def test_ranks_are_found_where_the_protocol_keeps_only_the_first(walkers, write, tmp_path):
    (tmp_path / "p.toml").write_text(
        'dataset = "walkers"\n[protocols.whole]\nkind = "identification"\nper = "view"\n'
        'gallery = {condition = "nm"}\nprobes.bg = {condition = "bg"}\n'
        '[protocols.first]\nlike = "whole"\nretrieval = false\n'
    )
    file = write("trials.average_precision")
    gaitbench.submit("gei", str(tmp_path / "p.toml"), workers=0, extra_metrics=[file])
    whole, first = sorted(gaitbench.list_entries(), key=lambda entry: not entry.has("map/bg"))
    assert not first.has("map/bg")
    assert first.estimate(extras(first)[0]) == whole.estimate("map/bg")


def test_a_rerun_adds_keeps_or_replaces_a_metric_in_a_revision(score, write):
    assert not extras(score())
    (old,) = extras(score(write()))
    assert extras(score()) == extras(score(write(more="# A comment."))) == [old]
    assert revisions() == [0, 1]

    other = write(more="    name = 'other'", name="other.py")
    entry = score(other)
    assert old in extras(entry)
    assert entry.paired(old)
    assert len([table for table in entry.tables if table.title.startswith(("mine", "other"))]) == 2

    entry = score(write("trials.found_by(2)"))
    assert old not in extras(entry)
    assert sorted(name[:4] for name in extras(entry)) == ["mine", "othe"]
    assert revisions() == [0, 1, 2, 3]


def test_a_metric_that_varies_does_not_make_the_model_another_one(score, write):
    file = write("np.random.default_rng().random(len(trials))")
    assert score(file).id == score(file).id


@pytest.mark.parametrize(
    ("measure", "more", "note"),
    [
        ("1 / 0", "", "ZeroDivisionError in mine.py, line 6"),
        ("exit(1)", "", "SystemExit"),
        ("0.5", "", "one number for each of the 48 trials"),
        ("trials.expected(lambda rank: rank)", "", "infinity for 4 of the 48"),
        ("100 * trials.found_by(1)", "", "returned 100, but"),
        ("trials.found_by(1)", "    combine = lambda *_: np.nan", "The score is nan"),
        ("0", "    select = lambda _, trials: trials.enrolled", "must return trials"),
        ("0", "    select = lambda _, trials: trials[trials.subjects < 0]", "selects no trial"),
        ("0", "    reads = DetectionTrials", "reads DetectionTrials"),
    ],
)
def test_a_failing_metric_gets_a_note_and_loses_no_score(score, write, measure, more, note):
    names = score().names
    entry = score(write(measure, more))
    assert entry.names == names
    assert note in " ".join(entry.notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1", "defines no metric"),
        ("x = (", "SyntaxError"),
        ("\nimport absent", "in bad.py, line 4: No module named 'absent'"),
        (CLASS, "abstract .*measure"),
        ("class A(Metric):\n    measure = len", "a `unit`.* and `higher_is_better`"),
        (CLASS + "    measure, name = len, 'a/b'", "needs a name"),
        (CLASS + "    measure, name = len, 'a'\nb, c = Mine(), Mine()", "Two metrics are named a"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "bad.py").write_text(HEAD + text)
    with pytest.raises(GaitbenchError, match=message):
        load_metrics([tmp_path / "bad.py"])
    with pytest.raises(GaitbenchError, match="not a Python file"):
        load_metrics([tmp_path / "absent.py"])


def test_the_name_follows_imports_data_and_settings(write, tmp_path, monkeypatch):
    more = "import os, helper\nmine = Mine()\nmine.k = os.environ['K']\n"
    file, names = write(more=more + f"COSTS = np.loadtxt({str(tmp_path / 'costs')!r})"), []
    for helper, costs, k in ["111", "111", "211", "221", "222"]:
        (tmp_path / "helper.py").write_text(f"x = {helper}")
        (tmp_path / "costs").write_text(costs)
        monkeypatch.setenv("K", k)
        names += [extra.stored_name for extra in load_metrics([file]).metrics]
    assert names[0] == names[1]
    assert len(set(names)) == 4
    assert "helper" not in sys.modules


def test_a_package_s_hash_covers_only_what_its_metric_imports(tmp_path, monkeypatch):
    package = tmp_path / "digested"
    package.mkdir()
    files = {"__init__": "", "a": "from .b import x\nclass A: ...", "b": "x = 1", "c": ""}
    for name, text in files.items():
        (package / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    from digested.a import A

    before = plugin_digest(A)
    (package / "c.py").write_text("y = 2")
    assert plugin_digest(A) == before
    (package / "b.py").write_text("x = 2")
    assert plugin_digest(A) != before


def test_a_broken_installed_metric_only_gets_a_note(score, monkeypatch):
    monkeypatch.setattr(loading.METRICS, "names", lambda: ["gone"])
    entry = score()
    assert entry.has("rank1")
    assert "The extra metric gone is left out" in " ".join(entry.notes)
