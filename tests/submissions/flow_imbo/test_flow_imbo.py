import itertools
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import gaitbench
from gaitbench import GaitbenchError, TrainingWalk
from gaitbench.protocols.protocol_file import read_protocols
from gaitbench.submissions.flow_imbo import FlowImboClassifier, FlowImboRecognizer, flow_imbo
from gaitbench.submissions.flow_imbo.classifiers import CLASSIFIERS, class_scores, fit_classifier
from gaitbench.submissions.flow_imbo.two_streams import StreamImages
from tests.driving import submit
from tests.submissions.fake_training import FakeTrainingSet, count, moved_by_a_step

SMALL = {"backbone": "lenet", "side": 32, "generations": 3, "butterflies": 6}
SUITES = Path(flow_imbo.__file__).parents[1] / "suites"
FEW = """
dataset = "walkers"
[protocols.views]
kind = "classification"
label = "view"
each = "frame"
frames_per_class = 100
train = { subject = "001..009", condition = "nm", run = "01" }
test = { subject = "010..015", condition = "nm", run = "01" }
[protocols.people]
kind = "identification"
train = { subject = "001..009", condition = "nm", run = "01" }
test = { subject = "010..015", condition = "nm", view = "090" }
gallery = { run = "01..02" }
probe = { run = "03..05" }
"""


def crossing(target, seed=0, frames=6):
    """A block that goes right in class 0 and left in class 1. Once aligned, they are the same."""
    width, start = np.random.default_rng(seed).integers((8, 20), (14, 30))
    masks, pixels = np.zeros((frames, 40, 64), bool), np.zeros((frames, 64, 44), np.uint8)
    for frame, mask in enumerate(masks):
        left = start + frame * (1 - 2 * target)
        mask[8:32, left : left + width] = True
    pixels[:, :, 22 - width : 22 + width] = 255
    walk = TrainingWalk(pixels, target, np.ones(frames, bool))
    walk.masks = masks
    return walk


def crossings(folder, each=6, frames=6):
    return FakeTrainingSet(
        [crossing(t, seed, frames) for t in range(2) for seed in range(each)], folder
    )


def fitted(train, kind=FlowImboClassifier, **changes):
    torch.manual_seed(0)
    np.random.seed(0)  # noqa: NPY002 (as the harness does)
    model = kind(**SMALL | changes)
    model.fit(train)
    return model


def test_the_paper_preset_has_two_mobilenets_and_takes_a_step(tmp_path):
    def paper(**changes):
        made.append(FlowImboClassifier("paper", pretrained=False, **changes))
        return made[-1]

    made, train = [], crossings(tmp_path, each=1, frames=2)
    assert moved_by_a_step(paper, train) > 0.9
    networks = made[-1].network.networks
    assert [count(network) for network in networks.values()] == [2_223_872] * 2
    assert made[-1].network(torch.zeros(1, 4, 224, 224)).shape == (1, 2560)


def test_the_two_layer_network_has_the_presets_size():
    rng = np.random.default_rng(0)
    head = fit_classifier("two-layer", rng.normal(size=(6, 870)), np.arange(6) % 3, 1)
    assert sum(weights.size for weights in head.coefs_ + head.intercepts_) == 8853


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("seen", [[0, 3], [0, 2, 3]])
def test_each_classifier_scores_every_class_in_order_seen_or_not(name, seen):
    np.random.seed(0)  # noqa: NPY002
    targets = np.repeat(seen, 20)
    features = 4 * np.eye(4)[targets] + np.random.default_rng(0).normal(0, 0.3, (len(targets), 4))
    scores = class_scores(fit_classifier(name, features, targets, 100), 4 * np.eye(4)[seen], 4)
    assert scores.argmax(axis=1).tolist() == seen
    assert (scores[:, 1] < scores[:, seen].min(axis=1)).all()


@pytest.mark.parametrize(("streams", "accuracy"), [("fused", 1), ("flow", 1), ("raw", 0.5)])
def test_only_the_flow_sees_what_alignment_removes(tmp_path, streams, accuracy):
    model = fitted(crossings(tmp_path), streams=streams)
    walks = [crossing(target, seed) for target in range(2) for seed in (10, 11, 12)]
    named = np.stack(model.classify_batch(walks)).argmax(axis=2)
    assert np.mean(named == [[walk.target] for walk in walks]) == accuracy


def test_each_stream_learns_from_its_own_picture(tmp_path):
    train = crossings(tmp_path)
    fitted(train, epochs=30, rate=0.02, generations=0)
    last = [report for report in train.reports if "flow loss" in report][-1]
    assert last["flow loss"] < 0.3
    assert last["raw loss"] > 0.6  # It can only guess, which costs log 2.


def test_a_small_training_set_is_used_whole(tmp_path):
    train = crossings(tmp_path, frames=25)
    model = fitted(train, streams="raw", epochs=0, generations=0)
    assert model.scaler.n_samples_seen_ == len(train) * 25 == 300


def test_the_raw_stream_sees_the_whole_frame_unless_it_is_aligned():
    for aligned in (True, False):
        right, left = (
            StreamImages("raw", 32, aligned, 1, 9)(crossing(target)) for target in (0, 1)
        )
        assert np.array_equal(right, left) == aligned


def test_the_last_frame_has_the_motion_before_it_and_a_lone_frame_has_none():
    draw, walk = StreamImages("flow", 32, True, 1, 9), crossing(0)
    assert draw(walk)[-1, 0].mean() > 140
    assert not draw(walk.part(slice(1)))[0, 2].any()


def test_a_frames_scores_are_the_same_whichever_frames_are_wanted(tmp_path):
    model, walk = fitted(crossings(tmp_path), classifier="cubic-svm"), crossing(1, seed=9)
    (whole,) = model.classify_batch([walk])
    walk.wanted = np.isin(np.arange(6), [1, 5])
    _, some = model.classify_batch([crossing(0), walk])
    np.testing.assert_allclose(some[[1, 5]], whole[[1, 5]], atol=1e-4)
    assert not some[~walk.wanted].any()


def test_test_data_changes_neither_mask(tmp_path):
    def fit(name, blanked):
        train = crossings(tmp_path / name)
        for walk in train:
            walk.train_frames[2:] = False
            walk.masks[blanked] = walk.pixels[blanked] = 0
        return fitted(train)

    # Frame 2 ends the motion of the last training frame, so it is the only test frame that's read.
    plain, other, spoilt = fit("a", []), fit("b", [3, 4, 5]), fit("c", [1])
    other.classify_batch([crossing(0, seed=20)])
    assert 0 < len(plain.chosen) < len(plain.fused)
    np.testing.assert_array_equal(plain.fused, other.fused)
    np.testing.assert_array_equal(plain.chosen, other.chosen)
    np.testing.assert_array_equal(plain.scaler.mean_, other.scaler.mean_)
    assert not np.array_equal(plain.scaler.mean_, spoilt.scaler.mean_)


def test_the_search_chooses_among_the_features_that_fusion_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(flow_imbo, "fusion_mask", lambda rows: np.arange(rows.shape[1]) % 2 == 1)
    searched, unsearched = (
        fitted(crossings(tmp_path / str(generations)), generations=generations)
        for generations in (3, 0)
    )
    assert unsearched.chosen.tolist() == list(range(1, 168, 2))
    assert set(searched.chosen) < set(unsearched.chosen)


def test_an_embedding_is_the_unit_mean_of_a_walks_standardised_features(tmp_path):
    model, walk = fitted(crossings(tmp_path), FlowImboRecognizer, stride=2), crossing(0, seed=7)
    mean = model.features([walk])[0][::2].mean(axis=0)
    embeddings = model.embed_batch([crossing(1, frames=1), walk])
    np.testing.assert_allclose(embeddings[1], mean / np.linalg.norm(mean), atol=1e-4)


@pytest.mark.parametrize(
    "change", [{"classifier": "tree"}, {"streams": "both"}, {"butterflies": 1}, {"backbone": "x"}]
)
def test_a_bad_parameter_is_named_before_any_work(change):
    with pytest.raises(GaitbenchError, match=next(iter(change))):
        FlowImboClassifier(**change)


@pytest.mark.usefixtures("walkers")
def test_it_names_views_and_people_through_the_harness(tmp_path):
    (tmp_path / "few.toml").write_text(FEW)
    scores = submit("flow-imbo", str(tmp_path / "few.toml"), parameters=SMALL)
    assert scores.loc["accuracy", "value"] > 2 / 3  # Twice chance, as below.
    assert scores.loc["rank1", "value"] > 2 / 6


def test_the_suite_names_real_parameters_and_protocols():
    for run in tomllib.loads((SUITES / "flow-imbo-paper.toml").read_text())["runs"]:
        for values in itertools.product(*run["grid"].values()):
            FlowImboClassifier(**run["set"], **dict(zip(run["grid"], values, strict=True)))
        known = set(gaitbench.list_protocols()["protocol"])
        assert all(name in known or (SUITES / name).is_file() for name in run["protocols"])


def test_each_of_the_papers_casia_b_protocols_keeps_to_its_view():
    views = [f"{view:03}" for view in range(0, 181, 18)]
    walks = pd.DataFrame(itertools.product(["001", "075"], views), columns=["subject", "view"])
    file = read_protocols(SUITES / "protocols/casia-b-conditions-by-view.toml", own=True)
    assert len(file.protocols) == 22
    for view, ending in itertools.product(views, ["", "-paper"]):
        split = file.protocols[f"condition-{view}{ending}"].split(walks)
        assert set(walks["view"][[*split.train, *split.probes]]) == {view}
        assert bool(set(split.train) & set(split.probes)) == bool(ending)
