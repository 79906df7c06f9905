"""The parts that train a classifier on images."""

import numpy as np
import pytest
import torch
from torch import nn

from gaitbench import TrainingWalk
from gaitbench.submissions.shared import images, training_loop
from gaitbench.submissions.shared.classification import Schedule, train_classifier, validation_split
from tests.submissions.fake_training import FakeTrainingSet, figures


def numbered(folder):
    """Each frame's pixels are its number. Only even ones are trained on."""
    frames = np.arange(24, dtype=np.uint8).reshape(4, 6, 1, 1)
    walks = [TrainingWalk(own, k, own.ravel() % 2 == 0) for k, own in enumerate(frames)]
    return FakeTrainingSet(walks, folder)


@pytest.mark.parametrize("held", [1, 2**30])
@pytest.mark.parametrize("most", [None, 7])
def test_only_training_frames_are_drawn_whether_held_or_not(tmp_path, monkeypatch, held, most):
    monkeypatch.setattr(images, "CACHE_BYTES", held)
    drawn = images.TrainingImages(numbered(tmp_path), lambda walk: walk.pixels, True, most)
    numbers = (255 * drawn[np.arange(len(drawn))]).round().int().ravel().numpy()
    assert len(set(numbers)) == (most or 12)
    assert not (numbers % 2).any()
    assert np.array_equal(drawn.targets, numbers // 6)


def test_an_energy_image_is_drawn_from_training_frames_alone(tmp_path):
    drawn = images.TrainingImages(numbered(tmp_path), lambda walk: walk.gei[None], False)
    assert (255 * drawn[np.arange(4)]).ravel().tolist() == pytest.approx([2, 8, 14, 20])


def test_validation_takes_a_share_of_each_class_and_empties_none():
    targets = np.repeat([0, 1, 2], [1, 10, 20])
    taught, held = validation_split(targets, 0.2, np.random.default_rng(0))
    assert np.bincount(targets[held]).tolist() == [0, 2, 4]
    assert sorted([*taught, *held]) == list(range(31))


class Spoiling(nn.Linear):
    """Its answers are right for two steps, and then reversed."""

    def __init__(self):
        super().__init__(1, 1)
        self.register_buffer("steps", torch.tensor(0))
        self.seen = {True: set(), False: set()}

    def forward(self, points):
        self.steps += self.training
        self.seen[self.training] |= set(points.ravel().tolist())
        points = points if self.steps <= 2 else -points
        return torch.cat([-points, points], dim=1) + super().forward(points)


POINTS = torch.arange(-9.5, 10)[:, None]
TARGETS = np.repeat([0, 1], 10)


@pytest.mark.parametrize(("validation", "kept"), [(0.2, 2), (0, 5)])
def test_the_best_validation_epoch_is_kept_or_else_the_last(tmp_path, validation, kept):
    network, schedule = Spoiling(), Schedule(epochs=5, validation=validation)
    train_classifier(figures(tmp_path), network, POINTS, TARGETS, schedule)
    assert network.steps == kept
    assert len(network.seen[False]) == 20 * validation
    assert not network.seen[True] & network.seen[False]


def test_the_best_epoch_outlasts_an_interruption(tmp_path, monkeypatch):
    monkeypatch.setattr(training_loop, "CHECKPOINT_SECONDS", -1)
    train_classifier(figures(tmp_path), Spoiling(), POINTS, TARGETS, Schedule(4, validation=0.2))
    network, train = Spoiling(), figures(tmp_path)
    train_classifier(train, network, POINTS, TARGETS, Schedule(6, validation=0.2))
    assert train.reports[0]["step"] == 5
    assert network.steps == 2


def test_the_rate_decays_as_in_keras(tmp_path, monkeypatch):
    rates, step = [], torch.optim.Adam.step

    def spy(self):
        rates.append(self.param_groups[0]["lr"])
        return step(self)

    monkeypatch.setattr(torch.optim.Adam, "step", spy)
    train_classifier(figures(tmp_path), nn.Linear(1, 2), POINTS, TARGETS, Schedule(3, decay=0.5))
    assert rates == pytest.approx([1e-3, 1e-3 / 1.5, 1e-3 / 2])
