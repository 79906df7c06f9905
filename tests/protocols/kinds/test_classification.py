import tracemalloc

import numpy as np
import pandas as pd
import pytest

from gaitbench import GaitbenchError
from gaitbench.harness.data.store.dataset import open_dataset
from gaitbench.harness.execution.messages import Outputs
from gaitbench.harness.metrics.classification import precision_recall, predictions
from gaitbench.protocols.kinds.walks.classification import Classification
from gaitbench.protocols.kinds.walks.samples import draw_frames
from gaitbench.protocols.protocol import one_protocol
from gaitbench.runner.results.stored import stored_entries
from tests.driving import submit

NEIGHBOUR = """
    class Neighbour(Classifier):
        def fit(self, train):
            self.images = np.stack([walk.gei.ravel() for walk in train]).astype(float)
            self.targets = train.targets
        def classify(self, walk):
            distances = np.linalg.norm(self.images - walk.gei.ravel(), axis=1)
            return [-distances[self.targets == c].min() for c in np.unique(self.targets)]
    """


def test_a_recognizer_classifies_as_a_nearest_neighbour_classifier_does(walkers, model):
    protocol = "walkers/known-covariates"
    by_hand, by_harness = submit(model(NEIGHBOUR), protocol), submit("gei", protocol)
    np.testing.assert_allclose(by_hand["value"], by_harness["value"])


def test_the_gap_is_between_known_and_unknown_on_the_same_walks(walkers):
    known = submit("gei", "walkers/known-covariates")["value"]
    unknown = submit("gei", "walkers/unknown-covariates")["value"]
    assert known["accuracy-unknown/nm"] == unknown["accuracy/nm"]
    assert known["gap/cl"] == pytest.approx(known["accuracy/cl"] - known["accuracy-unknown/cl"])
    assert known["gap/cl"] > 0.1


def test_the_leaky_split_flatters_and_has_a_board_of_its_own(walkers):
    sound, leaky = (submit("gei", f"walkers/{n}") for n in ("condition", "condition-paper"))
    assert leaky.loc["accuracy", "value"] > sound.loc["accuracy", "value"] + 0.1
    assert (sound["leaky"].any(), leaky["leaky"].all()) == (False, True)
    (confusion,) = stored_entries()[0].matrices
    assert confusion.rows == ["bg", "cl", "nm"]
    assert np.trace(confusion.values) / 3 == pytest.approx(sound.loc["recall", "value"])


def test_a_frame_split_masks_the_training_frames_and_tests_the_others(walkers, model):
    file = model("""
        class Remembering(Classifier):
            def fit(self, train):
                self.seen = {f.tobytes(): w.target for w in train for f in w.pixels[w.train_frames]}
                assert 0 < len(self.seen) < sum(map(len, train))
            def classify(self, walk):
                return np.eye(4)[[self.seen.get(frame.tobytes(), 3) for frame in walk.pixels], :3]
        """)
    assert submit(file, "walkers/view-paper").loc["accuracy", "value"] == pytest.approx(1 / 3)


def test_frames_are_drawn_apart_and_capped_by_class():
    rows, lengths, classes = np.arange(4), np.array([50, 1, 30, 40]), np.array([0, 1, 1, 0])
    train, test = draw_frames((rows, rows), lengths, classes, 0.5, 25)
    assert not set(train.names([str(r) for r in train.rows])) & set(
        test.names([str(r) for r in test.rows])
    )
    counts = [np.bincount(classes[side.each_row()]) for side in (train, test)]
    assert [counts[0][0], counts[1][0], counts[0][1] + counts[1][1]] == [25, 25, 31]


def test_scores_of_the_wrong_shape_say_what_is_wanted(walkers, model):
    with pytest.raises(GaitbenchError, match=r"(?s)shape \[14\].*train\.classes has 15"):
        submit(model(NEIGHBOUR.replace("targets)]", "targets)][1:]")), "walkers/unknown-covariates")


def test_robustness_starts_from_the_clean_score_and_falls(walkers):
    scores = submit("gei", "walkers/robustness")["value"]
    assert scores["rank1/clean"] == pytest.approx(submit("gei").loc["rank1/mean", "value"])
    assert scores["rank1/occluded/50"] < scores["rank1/clean"]
    levels = scores[scores.index.str.count("/") == 2]
    assert len(levels) == 15
    assert scores["rank1/mean"] == pytest.approx(levels.mean())


def test_each_damage_grows_with_its_level(walkers):
    protocol, dataset = one_protocol("walkers/robustness"), open_dataset("walkers")
    split = protocol.kind.split(dataset.walks)
    pixels = dataset.packed([2])[0].unpack(44)
    changes = {}
    for request in protocol.kind.plan("walkers", dataset.walks, split, "recognizer", None)[2:]:
        damaged, again = (request.transform(pixels, np.random.default_rng(1)) for _ in range(2))
        np.testing.assert_array_equal(damaged, again)
        lost = len(pixels) - len(damaged) or np.abs(damaged.astype(int) - pixels).sum()
        changes.setdefault(request.transform.damage, []).append(lost)
    assert len(changes) == 5
    assert all(0 < mild < medium < severe for mild, medium, severe in changes.values())


def many_classes(count):
    """Score two walks of each of many people, against one training walk of each."""
    rng = np.random.default_rng(0)
    walks = pd.DataFrame({"subject": np.arange(count).repeat(3).astype(str), "condition": ""})
    walks = walks.assign(run=["1", "2", "3"] * count, view="")
    points = rng.normal(size=(count, 1, 8)).repeat(3, axis=0) + rng.normal(
        0, 0.4, (3 * count, 1, 8)
    )
    sides = {"train": {"run": "1"}, "test": {"run": "2..3"}}
    kind = Classification(kind="classification", label="subject", **sides)
    requests = kind.plan("many", walks, split := kind.split(walks), "recognizer", None)
    return kind.score(walks, split, [Outputs(points, r.rows, "euclidean") for r in requests])


def test_memory_grows_no_faster_than_the_classes_and_blocks_change_no_score(monkeypatch):
    whole = many_classes(400)
    monkeypatch.setattr(predictions, "_SCORES_AT_ONCE", 2**16)
    monkeypatch.setattr(precision_recall, "_COUNTS_AT_ONCE", 2**14)
    cards, peaks = [], []
    for count in (400, 1600):
        tracemalloc.start()
        cards.append(many_classes(count))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 4 * peaks[0]
    assert cards[0].metrics == whole.metrics
    trials = cards[0].trials[""][np.arange(5, 800, 7)]
    assert ((trials.scores.argmax(axis=1) == trials.truth) == trials.correct).all()
    assert (cards[1].matrices, len(cards[1].charts[0].lines)) == ([], 1)
