"""What stands beside a score that could mislead: a fit that never ran, or unenrolled probes."""

import copy
import warnings

import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.runner.results.stored import stored_entries

pytestmark = pytest.mark.usefixtures("walkers")
TEST, VALIDATION = "walkers/per-view", "walkers/per-view-validation"


class Centring:
    centre = 0.0

    def fit(self, train):
        self.centre = np.mean([walk.gei for walk in train], axis=0)


class Inherited(Centring, gaitbench.Recognizer):
    def embed(self, walk):
        return (walk.gei - self.centre).ravel()


class Own(Inherited):
    def fit(self, train):
        super().fit(train)


def quietly(model, protocol):
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        return gaitbench.evaluate(model, protocol)


@pytest.mark.parametrize("cls", [Inherited, Own])
def test_a_fit_that_never_ran_is_stated_beside_the_score(cls):
    model = cls()
    with pytest.warns(UserWarning, match=r"fit\(\) never ran"):
        (note,) = gaitbench.evaluate(model, VALIDATION).attrs["notes"]
    assert "untrained" in note
    model.fit(gaitbench.training_walks(VALIDATION))
    assert model.centre.any()
    assert quietly(copy.deepcopy(model), VALIDATION).attrs["notes"] == []


def test_a_model_that_was_trained_in_another_way_is_scored_without_a_warning():
    looped, fitted = Own(), Own()
    looped.trainable = False
    fitted.fit(list(gaitbench.training_walks(VALIDATION))[:3])
    assert not quietly(looped, VALIDATION).empty
    assert not quietly(fitted, VALIDATION).empty


def test_evaluate_refuses_the_subjects_that_fit_was_given():
    model = Own()
    model.fit(train=gaitbench.training_walks(TEST))
    assert not quietly(model, TEST).empty
    with pytest.raises(GaitbenchError, match=f"overlap the test subjects of {VALIDATION}: 2"):
        gaitbench.evaluate(model, VALIDATION)


def score(tmp_path, gallery, probes, **more):
    subjects = [*gallery, *probes]
    roles = ["gallery"] * len(gallery) + ["probe"] * len(probes)
    embeddings = np.array([[ord(subject), 1.0] for subject in subjects])
    np.savez(tmp_path / "e.npz", embeddings=embeddings, subject=subjects, role=roles, **more)
    return gaitbench.score(tmp_path / "e.npz").set_index("metric").loc["rank1", "value"]


def test_probes_of_whom_nobody_is_enrolled_are_an_error(tmp_path):
    with pytest.raises(GaitbenchError, match="no probe's subject has a walk in the gallery"):
        score(tmp_path, "ab", "xyz")
    with pytest.raises(GaitbenchError, match="same subject from another camera"):
        score(tmp_path, "ab", "ab", camera=["1"] * 4)


def test_unenrolled_probes_are_counted_beside_the_score(tmp_path):
    assert score(tmp_path, "ab", "abxy") == 0.5
    assert score(tmp_path, "ab", "aab", camera=list("11212")) == 1
    missed, skipped = (" ".join(entry.first.notes) for entry in stored_entries())
    assert "2 of the 4 probes have no gallery walk of the same subject. They count as" in missed
    assert "1 of the 3 probes have no gallery walk of the same subject from another" in skipped
