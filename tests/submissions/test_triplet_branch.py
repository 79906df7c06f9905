import numpy as np
import pytest
import torch

from gaitbench import GaitbenchError
from gaitbench.submissions.shared.classification import class_probabilities
from gaitbench.submissions.triplet_branch import (
    TripletBranchClassifier,
    TripletBranchRecognizer,
)
from gaitbench.submissions.triplet_branch.network import SoftAttention
from tests.driving import submit
from tests.submissions.fake_training import count, figure, figures, moved_by_a_step


@pytest.fixture(scope="module")
def network():
    return TripletBranchClassifier("paper").build(124).eval().requires_grad_(False)


@pytest.fixture
def image():
    return torch.rand(1, 1, 240, 240, generator=torch.Generator().manual_seed(0))


def test_the_branches_have_the_papers_shapes_and_sizes(network, image):
    shapes = [tuple(maps.shape[1:]) for maps in network.maps(image)]
    assert shapes == [(128, 5, 30), (128, 17, 30), (128, 7, 30)]
    assert [dense.in_features for dense in network.head] == [19_200, 65_280, 26_880]
    assert [(count(own[:-1]), count(own[-1])) for own in network.branches] == [(93_120, 18_449)] * 3
    assert count(network) == 14_143_719


def test_the_strips_restack_into_the_image(network, image):
    strips = network.strips(image)
    assert [strip.shape[2] for strip in strips] == [40, 137, 63]
    assert torch.equal(torch.cat(strips, dim=2), image)


def test_attention_sums_to_its_kernels_and_vanishes_with_gamma():
    attention, maps = SoftAttention(128).requires_grad_(False), torch.randn(2, 128, 5, 30)
    alpha = attention.alpha(maps)
    assert alpha.sum(dim=(1, 2, 3)).tolist() == pytest.approx([16, 16])
    assert torch.allclose(attention(maps), maps * (1 + 0.01 * alpha))
    attention.gamma.zero_()
    assert torch.equal(attention(maps), maps)


def test_a_change_to_the_body_reaches_no_other_branch(network, image):
    coated = image.clone()
    coated[:, :, 40:177] = 1
    same = (network(image) == network(coated)).all(dim=2)
    assert same.tolist() == [[True, False, True]]


def test_the_surest_branch_beats_the_majority():
    scores = class_probabilities(torch.tensor([[[0.6, 0.4], [0.6, 0.4], [0.1, 0.9]]]).log())
    assert scores[0].tolist() == pytest.approx([0.6, 0.9])


def test_the_embedding_has_unit_length_and_weighs_its_parts_alike(network, image):
    parts = network.embed(image)[0].split([640, 2176, 896])
    assert [part.square().sum().item() for part in parts] == pytest.approx([1 / 3] * 3, rel=1e-4)


def test_the_single_branch_sees_the_whole_image_without_attention(image):
    single = TripletBranchClassifier("paper", single=True).build(2)
    assert [maps.shape[1:] for maps in single.maps(image)] == [(128, 30, 30)]
    assert count(single.branches) == 93_120


def test_the_paper_preset_takes_a_training_step(tmp_path):
    assert moved_by_a_step(TripletBranchClassifier, figures(tmp_path, 240), preset="paper") > 0.9


def test_the_recognizer_drops_its_dense_layers(tmp_path):
    model = TripletBranchRecognizer(epochs=1)
    model.fit(figures(tmp_path))
    assert count(model.network) == 3 * (93_120 + 18_449)
    assert np.linalg.norm(model.embed_batch([figure(0)])[0]) == pytest.approx(1)


def test_an_image_too_small_for_a_head_is_refused():
    with pytest.raises(GaitbenchError, match=r"side can't be 32.*48"):
        TripletBranchClassifier(side=32)


@pytest.mark.usefixtures("walkers")
def test_it_learns_to_name_walkers():
    def accuracy(**changes):
        scores = submit("triplet-branch", "walkers/unknown-covariates-side", parameters=changes)
        return scores.loc["accuracy/nm", "value"]

    assert accuracy() > 0.6 > 0.25 > accuracy(epochs=0)
