import numpy as np
import pytest
import torch
from scipy import ndimage

from gaitbench import GaitbenchError, Walk
from gaitbench.harness.metrics.classification import precision_recall
from gaitbench.submissions.msdcs_phga import (
    MsdcsClassifier,
    MsdcsRecognizer,
    MsdcsSegmenter,
    preprocessing,
)
from tests.driving import submit
from tests.submissions.fake_training import count, figure, figures, moved_by_a_step


def test_the_branches_have_the_papers_shapes_and_sizes():
    network = MsdcsClassifier("paper").build(11)
    pairs = zip(network.branches, (50, 100, 150), strict=True)
    shapes = [own.convolutions(torch.zeros(1, 1, side, side)).shape[1:] for own, side in pairs]
    assert shapes == [(64, 1, 1), (64, 1, 1), (64, 2, 2)]
    assert [count(own.convolutions) for own in network.branches] == [64_992] * 3
    assert [count(own) for own in network.branches] == [787_680, 787_680, 984_288]
    assert count(network) == 2_637_659


@pytest.mark.parametrize("scale", [44, 50, 100, 150])
def test_a_scale_runs_alone(scale):
    model = MsdcsClassifier("paper", scales=[scale])
    rows = torch.from_numpy(model.to_images(figure(0))) / 255
    assert rows.shape == (3, scale**2)
    assert model.build(5)(rows).shape == (3, 5)


@pytest.mark.parametrize("scales", [[43], [], 50])
def test_scales_that_cannot_work_are_refused(scales):
    with pytest.raises(GaitbenchError, match="scales can't be"):
        MsdcsClassifier(scales=scales)


def test_a_pixel_dilates_to_a_cross():
    dot = np.zeros((5, 5), np.uint8)
    dot[2, 2] = 255
    assert np.argwhere(preprocessing.dilate(dot)).tolist() == [
        [1, 2],
        [2, 1],
        [2, 2],
        [2, 3],
        [3, 2],
    ]


def test_a_ring_fills_in_and_a_speck_disappears():
    solid = np.zeros((50, 50), np.uint8)
    solid[10:30, 10:30] = 255
    ring, speck = solid.copy(), np.zeros_like(solid)
    ring[12:28, 12:28], speck[40, 40] = 0, 255
    assert np.array_equal(preprocessing.clean(ring | speck), preprocessing.dilate(solid))
    assert not preprocessing.clean(speck).any()


@pytest.mark.parametrize("seed", range(5))
def test_cleaning_agrees_with_scipy(seed):
    mask = np.random.default_rng(seed).random((60, 60)) < 0.1
    filled = ndimage.binary_fill_holes(ndimage.binary_dilation(mask))
    pieces, _ = ndimage.label(filled, np.ones((3, 3)))
    expected = filled & (np.bincount(pieces.ravel()) >= 18)[pieces]
    assert np.array_equal(preprocessing.clean(mask * np.uint8(255)), expected * 255)


@pytest.mark.parametrize("levels", [(0, 1), (90, 100), (3, 255)])
def test_otsu_separates_two_levels_exactly(levels):
    light = np.random.default_rng(0).random((20, 20)) < 0.2
    assert np.array_equal(preprocessing.binarise(np.uint8(levels)[light * 1]), light * 255)


def test_stretching_fills_the_range_and_zeroes_a_constant():
    assert preprocessing.min_max_scale(np.uint8([[10, 20, 60]])).tolist() == [[0, 51, 255]]
    assert not preprocessing.min_max_scale(np.full((4, 4), 200, np.uint8)).any()


def test_an_energy_image_keeps_its_grey_levels_and_a_silhouette_has_none():
    walk = figure(0, frames=8)
    assert len(np.unique(MsdcsClassifier(on="gei", scales=[64]).to_images(walk))) > 4
    assert np.unique(MsdcsClassifier(scales=[50]).to_images(walk)).tolist() == [0, 255]


class Street:
    """A clip in which a figure, half dark and half light, crosses a patterned background."""

    height, width = 160, 160

    def __len__(self):
        return 7

    def truth(self, number):
        inside = np.zeros((160, 160), bool)
        inside[40:120, 20 * number + 10 : 20 * number + 30] = True
        return inside

    def frames(self, numbers):
        for number in numbers:
            image = np.random.default_rng(0).integers(90, 160, (160, 160, 3), np.uint8)
            image[self.truth(number)] = np.repeat([0, 255], 800)[:, None]
            yield image


@pytest.mark.parametrize("equalise", [True, False])
def test_the_background_is_subtracted_from_raw_frames(equalise):
    (found,) = MsdcsSegmenter("paper", equalise=equalise).find(Street(), [3])
    (mask,), truth = found.masks, Street().truth(3)
    assert (mask & truth).sum() / (mask | truth).sum() > 0.8


def test_equalising_stretches_a_faint_difference():
    background = np.full((8, 8, 3), 100, np.uint8)
    frame = background.copy()
    frame[2:4] = 98
    assert preprocessing.subtract(frame, background, equalise=False).max() == 2
    assert preprocessing.subtract(frame, background).max() == 255


@pytest.mark.parametrize("frames", [None, 4])
def test_the_embedding_ignores_frame_order(tmp_path, frames):
    model, walk = MsdcsRecognizer(epochs=0, frames=frames), figure(0, frames=12)
    model.fit(figures(tmp_path))
    shuffled = Walk(np.random.default_rng(0).permutation(walk.pixels))
    first, second, other = model.embed_batch([walk, shuffled, figure(1)])
    assert first.shape == (100,)
    assert first.norm().item() == pytest.approx(1)
    assert first.min() < 0  # It is taken before the ReLU.
    assert torch.allclose(first, second, atol=1e-5)
    assert not torch.allclose(first, other, atol=1e-2)


@pytest.mark.parametrize(
    ("kind", "inputs"), [(MsdcsClassifier, ["masks"]), (MsdcsRecognizer, ["silhouettes"])]
)
def test_the_paper_preset_takes_a_training_step(tmp_path, kind, inputs):
    assert kind("paper").inputs == inputs
    assert moved_by_a_step(kind, figures(tmp_path, 150), preset="paper") == 1


def one_versus_rest(shares, truth):
    figures = precision_recall.macro_estimates(shares, truth, np.arange(len(truth)) % 8)
    return figures["one-vs-rest-accuracy"].value


@pytest.mark.parametrize("classes", [2, 4, 11])
def test_one_versus_rest_accuracy_follows_from_the_error_rate(classes):
    truth, guesses = np.random.default_rng(0).integers(classes, size=(2, 200))
    expected = 1 - 2 * np.mean(truth != guesses) / classes
    assert one_versus_rest(np.eye(classes)[guesses], truth) == pytest.approx(expected)


def test_guessing_among_eleven_classes_looks_good_one_versus_rest():
    guessed = one_versus_rest(np.full((88, 11), 1 / 11), np.arange(88) % 11)
    assert guessed == pytest.approx(0.835, abs=5e-4)


@pytest.mark.usefixtures("walkers")
def test_the_papers_split_is_marked_leaky_and_a_split_by_subject_is_not():
    changes = {"scales": [44], "filters": [2] * 4, "epochs": 0, "on": "gei"}
    scores = submit("msdcs-phga", ["walkers/view", "walkers/view-paper"], parameters=changes)
    leaky = scores.groupby("protocol")["leaky"].all().to_dict()
    assert leaky == {"walkers/view": False, "walkers/view-paper": True}


@pytest.mark.usefixtures("walkers")
def test_it_learns_views_and_one_versus_rest_accuracy_flatters_it():
    changes = {"scales": [48], "images": 1500}
    scores = submit("msdcs-phga", "walkers/view", parameters=changes)["value"]
    assert scores["accuracy"] > 0.7
    assert scores["one-vs-rest-accuracy"] == pytest.approx(1 - 2 * (1 - scores["accuracy"]) / 3)
