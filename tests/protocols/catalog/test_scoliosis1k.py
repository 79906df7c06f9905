"""Scoliosis1K: its tree, its split, and its scores beside OpenGait's."""

import json
import pickle

import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from tests.driving import submit
from tests.protocols.test_opengait_agreement import evaluated

pytestmark = pytest.mark.usefixtures("no_mlflow")

CLASSES = ["negative", "neutral", "positive"]
METRICS = ["accuracy", "precision", "recall", "f1"]


def split_file(folder, train, test):
    path = folder / "Scoliosis1K_118.json"
    path.write_text(json.dumps({"TRAIN_SET": train, "TEST_SET": test}))
    return path


def test_each_listed_person_is_classified(tmp_path, model):
    subjects, rng = [f"{number:05}" for number in range(9)], np.random.default_rng(0)
    for number, subject in enumerate(subjects):
        frames = np.zeros((6, 64, 64), np.uint8)
        frames[:, :, 28 : 34 + 4 * (number % 3)] = 255
        frames[range(6), rng.integers(64, size=6), 27] = 255
        folder = tmp_path / "pkl" / subject / CLASSES[number % 3].title() / "000_180"
        folder.mkdir(parents=True)
        (folder / "000_180.pkl").write_bytes(pickle.dumps(frames))
    gaitbench.add_data(tmp_path / "pkl", split=split_file(tmp_path, subjects[:3], subjects[3:]))
    file = model("""
        class NeverNeutral(Classifier):
            def fit(self, train):
                assert list(train.classes) == ["negative", "neutral", "positive"]
            def classify(self, walk):
                return [8, 0, walk.gei[32].sum()]
        """)
    scores = submit(file, "scoliosis1k/screening")["value"][METRICS]
    assert scores.tolist() == pytest.approx([2 / 3, 1 / 2, 2 / 3, 5 / 9])


@pytest.mark.parametrize("neutral", ["predicted", "never"])
def test_logits_score_as_in_opengait(tmp_path, neutral):
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 200, p=[0.6, 0.15, 0.25])
    logits = np.float32(rng.normal(size=(200, 3, 16)) + 0.3 * np.eye(3)[truth, :, None])
    logits[:, 1] -= 9 if neutral == "never" else 0
    labels = {"labels": [f"{n:05}" for n in range(200)], "types": [CLASSES[k] for k in truth]}
    labels["views"] = ["000_180"] * 200
    theirs = evaluated(
        f"scoliosis1k-neutral-{neutral}",
        lambda peer: peer.evaluate_scoliosis({"embeddings": logits, **labels}, "Scoliosis1K"),
    )
    options = {"split": split_file(tmp_path, ["00999"], labels["labels"]), "parts_last": True}
    ours = gaitbench.score({"logits": logits, **labels}, "scoliosis1k/screening", **options)
    expected = [float(theirs[f"scalar/test_{metric}/"]) for metric in METRICS]
    assert ours.set_index("metric")["value"][METRICS].tolist() == pytest.approx(expected, abs=1e-12)
    for arrays, message in [
        ({"embeddings": logits}, "name that array `logits`"),
        ({"logits": logits.swapaxes(1, 2)}, "16 scores a walk, but its walks are of 3 conditions"),
    ]:
        with pytest.raises(GaitbenchError, match=message):
            gaitbench.score(arrays | labels, "scoliosis1k/screening", **options)
