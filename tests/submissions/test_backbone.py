import numpy as np
import pytest
import timm
import torch

from gaitbench import GaitbenchError
from gaitbench.submissions.backbone import BackboneClassifier, BackboneRecognizer
from gaitbench.submissions.shared.backbones import Backbone
from tests.driving import submit
from tests.submissions.fake_training import figure, figures, moved_by_a_step

LENET = {"backbone": "lenet", "side": 32}


@pytest.mark.parametrize(
    ("name", "side", "expected"),
    [
        ("lenet", None, (32, 84)),
        ("alexnet", None, (227, 4096)),
        ("mobilenetv1_100", None, (224, 1024)),
        ("vit_tiny_patch16_224", 64, (64, 192)),
    ],
)
def test_a_backbone_takes_grey_or_colour_of_any_size(name, side, expected):
    backbone, grey = Backbone(name, side, pretrained=False), torch.rand(1, 1, 64, 44)
    assert (backbone.side, backbone(grey).shape[1]) == expected
    assert torch.allclose(backbone(grey), backbone(grey.repeat(1, 3, 1, 1)), atol=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"backbone": "resnet81"}, "no backbone resnet81.*resnet18"),
        ({"backbone": "resnet18.best"}, "no weights called.*resnet18.a1_in1k"),
        ({"on": "video", "epochs": -1}, "epochs can't be -1.*\non can't be 'video'"),
        ({"backbone": "lenet", "side": 8, "frozen": True}, "can't take images of 8 pixels"),
    ],
)
def test_bad_parameters_are_explained(changes, message):
    with pytest.raises(GaitbenchError, match=message):
        BackboneRecognizer(**changes)


def test_weights_that_cannot_be_fetched_are_explained(monkeypatch):
    def offline(*arguments, **options):
        raise ConnectionError("No route")

    monkeypatch.setattr(timm, "create_model", offline)
    with pytest.raises(GaitbenchError, match=r"weights of resnet18: No route\n.*pretrained=False"):
        Backbone("resnet18")


def test_it_declares_what_its_weights_have_seen():
    assert BackboneClassifier().trained_on == ["ImageNet"]
    assert BackboneClassifier(pretrained=False).trained_on == []
    assert BackboneClassifier(**LENET).trained_on == []
    assert "ImageNet" not in BackboneClassifier(backbone="resnet50_clip.openai").trained_on


def test_the_paper_preset_takes_a_training_step(tmp_path):
    train = figures(tmp_path, 128)
    assert moved_by_a_step(BackboneClassifier, train, preset="paper", pretrained=False) > 0.3


def test_a_frozen_backbone_trains_only_its_head(tmp_path):
    moved = moved_by_a_step(BackboneClassifier, figures(tmp_path), frozen=True, **LENET)
    assert moved == 4 / 12
    assert not BackboneRecognizer(frozen=True, **LENET).trainable


@pytest.mark.parametrize("on", ["gei", "frames", "masks", "rgb"])
def test_it_learns_from_each_input(tmp_path, on):
    torch.manual_seed(0)
    model = BackboneClassifier(on=on, epochs=40, **LENET)
    model.fit(figures(tmp_path))
    for target, scores in enumerate(model.classify_batch([figure(0, seed=9), figure(1, seed=9)])):
        assert scores.shape == ((2,) if on == "gei" else (3, 2))
        assert (scores[..., target] > 0.7).all()


def test_only_the_wanted_frames_are_classified_and_they_keep_their_places(tmp_path):
    model, walk = BackboneClassifier(on="frames", epochs=0, **LENET), figure(0, frames=4)
    model.fit(figures(tmp_path))
    (every,) = model.classify_batch([walk])
    walk.wanted = np.array([False, True, False, True])
    (some,) = model.classify_batch([walk])
    assert torch.allclose(some, every * torch.tensor([[0], [1], [0], [1]]))


@pytest.mark.usefixtures("walkers")
def test_it_is_scored_as_a_recognizer_and_as_a_classifier():
    scores = submit("backbone", ["walkers/per-view", "walkers/view"], parameters=LENET)["value"]
    assert scores["rank1-same-view/nm"] > 2 / 6
    assert scores["accuracy"] > 0.8
