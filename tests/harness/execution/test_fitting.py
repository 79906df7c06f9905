import sys

import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.protocols.datasets import add_walkers
from gaitbench.protocols.datasets.walkers import Walkers
from gaitbench.runner.results.stored import stored_entries
from tests.driving import MEAN, submit

pytestmark = pytest.mark.usefixtures("walkers")


def fitted(body):
    return f"""
    class Fitted(Recognizer):
        def fit(self, train):
            {body}
            self.weights = np.random.rand(2816) < 0.02
        def embed(self, walk):
            return walk.gei.ravel() * self.weights
    """


def test_fit_sees_only_training_subjects_and_works_in_a_loader_with_subprocesses(model):
    file = model("""
        import torch
        def collate(walks):
            return [(walk.target, walk.rng.random(), walk.silhouettes.shape[1:]) for walk in walks]
        class Loaded(Recognizer):
            def fit(self, train):
                assert train.classes == [f"{n:03}" for n in range(1, 10)] and len(train) == 270
                loader = torch.utils.data.DataLoader(train, 90, num_workers=2, collate_fn=collate)
                first, second = ([row for batch in loader for row in batch] for _ in range(2))
                assert [row[0] for row in first] == train.targets.tolist()
                assert len({row[1] for row in first + second}) == 540  # New draws each epoch.
                self.shape = first[0][2]
            def embed(self, walk):
                return walk.gei.reshape(self.shape)
        """)
    assert submit(file)["training"].iloc[0] == "fitted on walkers/per-view"


def test_fit_runs_once_for_each_training_set_and_seed(model, tmp_path):
    log = tmp_path / "fits"
    file = model(fitted(f"open('{log}', 'a').write('x')"))
    submit(file)
    submit(file, ["walkers/per-view", "walkers/robustness"])
    assert log.read_text() == "x"
    submit(file, seeds=2)
    assert log.read_text() == "xx"
    submit(file, "walkers/unknown-covariates")
    assert log.read_text() == "xxx"


def test_a_file_that_only_fit_reads_is_part_of_its_key(model):
    file = model("""
        class Reading(Recognizer):
            def fit(self, train):
                self.rows = int(pathlib.Path(__file__).with_name("rows.txt").read_text())
            def embed(self, walk):
                return walk.gei[: self.rows].ravel()
        """)
    scores = []
    for rows in ("64", "4", "4"):
        file.with_name("rows.txt").write_text(rows)
        scores.append(tuple(submit(file).loc["rank1/nm", ["value", "id"]]))
    assert scores[0][0] != scores[1][0]
    assert scores[1] == scores[2]


def test_checkpoints_outlive_a_failed_fit(model):
    file = model(
        fitted("mark = train.folder / 'epoch'; seen = mark.exists(); mark.touch(); assert seen")
    )
    with pytest.raises(GaitbenchError, match=r"fit\(\) raised AssertionError"):
        submit(file)
    assert not submit(file).empty


def test_a_state_that_cannot_be_pickled_needs_save_and_load(model):
    body = fitted("self.lock = __import__('threading').Lock()")
    with pytest.raises(GaitbenchError, match=r"define save\(folder\) and load\(folder\)"):
        submit(model(body))
    body += """
        def save(self, folder):
            np.save(folder / "weights.npy", self.weights)
        def load(self, folder):
            self.weights = np.load(folder / "weights.npy")
    """
    assert submit(model(body))["training"].iloc[0] == "fitted on walkers/per-view"


def test_seeds_give_their_mean_and_spread_as_one_entry(model):
    scores = submit(model(fitted("pass")), seeds=3).loc["rank1/nm"]
    (entry,) = stored_entries()
    values = [result.metrics["rank1/nm"][0] for result in entry.results]
    assert len(set(values)) > 1
    assert scores["value"] == pytest.approx(sum(values) / 3)
    assert scores["spread"] > 0
    assert scores["high"] - scores["low"] > min(
        result.metrics["rank1/nm"][2] - result.metrics["rank1/nm"][1] for result in entry.results
    )


def test_the_small_network_learns():
    untrained = submit("small-net", parameters={"steps": 0}).loc["rank1/mean", "value"]
    trained = submit("small-net", parameters={"steps": 50}).loc["rank1/mean", "value"]
    assert trained > max(untrained, submit("gei").loc["rank1/mean", "value"]) + 0.05
    losses = [loss for _, loss in stored_entries()[1].details[0].curves["loss"]]
    assert len(losses) == 50
    assert losses[-1] < losses[0]


@pytest.mark.parametrize(
    "declared", ["walkers/unknown-covariates", "Walkers", "walkers/a-split-of-my-own"]
)
def test_weights_that_saw_the_test_subjects_are_refused(model, declared):
    with pytest.raises(GaitbenchError, match="overlap the test subjects of walkers/per-view: 6"):
        submit(model(MEAN + f"    trained_on = ['{declared}']"))


def test_weights_from_other_people_are_scored_and_say_so(model):
    scores = submit(model(MEAN + "    trained_on = ['walkers/per-view', 'casia-b/lt', 'ImageNet']"))
    assert scores["training"].iloc[0] == "trained on walkers/per-view, casia-b/lt, ImageNet"


def test_a_misspelt_training_protocol_is_refused(model):
    with pytest.raises(GaitbenchError, match="close to walkers/per-view"):
        submit(model(MEAN + "    trained_on = ['walker/per-view']"))


def test_train_on_fits_elsewhere_unless_the_subjects_overlap(model):
    add_walkers(Walkers(subjects=5, views=(0, 90), frames=4), name="few")
    file = model(fitted("assert len(train.classes) == 3"))
    scores = submit(file, train_on="few/per-view")
    assert scores["training"].iloc[0] == "fitted on few/per-view"
    with pytest.raises(GaitbenchError, match=r"--train-on walkers/per-view .* overlap"):
        submit(file, "few/per-view", train_on="walkers/per-view")
    with pytest.raises(GaitbenchError, match="no fit"):
        submit("gei", train_on="few/per-view")
    assert gaitbench.results()["id"].nunique() == 1


def test_a_library_that_only_fit_imports_does_not_cost_the_cached_outputs(
    model, home, tmp_path, monkeypatch
):
    libraries = tmp_path / "libraries"
    libraries.mkdir()
    (libraries / "for_fits.py").write_text("__version__ = '1.0'")
    monkeypatch.syspath_prepend(libraries)
    file = model(fitted("import for_fits"))
    for _ in range(2):
        submit(file)
        sys.modules.pop("for_fits", None)  # As in the next command's process.
    assert len(list((home / "cache" / "outputs").glob("*/"))) == 1
