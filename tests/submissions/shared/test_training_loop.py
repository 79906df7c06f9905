import random
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from gaitbench import GaitbenchError
from gaitbench.submissions.shared import training_loop


class Interrupted(Exception):
    pass


def batch(step, rng):
    """Draws from every source of chance that a submission might use."""
    noise = random.random() + np.random.rand() + rng.random()  # noqa: NPY002
    return {"x": torch.randn(8, 3) + noise}


def fit(folder, *, steps=6, seed=0, stop=None, stages=("",), lr=0.1, **options):
    """Return the weights, and what was reported."""
    folder.mkdir(exist_ok=True)
    reports = []

    def report(**figures):
        reports.append(figures)
        if len(reports) == stop:
            raise Interrupted

    torch.manual_seed(seed)
    network = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 1))
    for stage in stages:
        training_loop.run_training(
            SimpleNamespace(folder=folder, report=report),
            network,
            torch.optim.Adam(network.parameters(), lr),
            steps=steps,
            batch=batch,
            losses=lambda b: {"error": (network(b["x"]) - b["x"][:, :1]).square().mean()},
            stage=stage,
            **{"rate": lambda step: np.cos(step / steps), **options},
        )
    assert not network.training
    state = [value.flatten().float() for value in network.state_dict().values()]
    return torch.cat([*state, torch.rand(1), torch.tensor([random.random()])]), reports


@pytest.mark.parametrize("stop", [1, 4, 7, 10])
def test_a_resumed_fit_ends_with_the_same_weights(tmp_path, monkeypatch, stop):
    monkeypatch.setattr(training_loop, "CHECKPOINT_SECONDS", 0)
    whole, _ = fit(tmp_path / "whole", stages="ab")
    with pytest.raises(Interrupted):
        fit(tmp_path / "broken", stages="ab", stop=stop)
    resumed, reports = fit(tmp_path / "broken", stages="ab")
    assert len(reports) == 12 - (stop - 1)
    assert torch.equal(resumed, whole)


def test_a_finished_fit_takes_no_more_steps(tmp_path):
    first, _ = fit(tmp_path)
    again, reports = fit(tmp_path)
    assert torch.equal(again, first)
    assert not reports


def test_seeds_differ(tmp_path):
    assert not torch.equal(fit(tmp_path / "a")[0], fit(tmp_path / "b", seed=1)[0])


def test_the_loss_falls_and_is_reported_under_its_stage(tmp_path):
    done = []
    _, reports = fit(tmp_path, steps=60, stages=["warm"], clip=1.0, after=done.append)
    errors = [report["warm error"].item() for report in reports]
    assert np.mean(errors[-10:]) < errors[0] / 2
    assert [report["step"] for report in reports] == done == list(range(1, 61))


def test_no_steps_or_no_rate_leave_the_weights_alone(tmp_path):
    untrained, reports = fit(tmp_path / "none", steps=0)
    frozen, _ = fit(tmp_path / "frozen", rate=lambda step: 0)
    assert not reports
    assert torch.equal(untrained[:32], frozen[:32])  # The first layer.
    assert not torch.equal(untrained[:32], fit(tmp_path / "trained")[0][:32])


def test_divergence_stops_the_fit(tmp_path):
    with pytest.raises(GaitbenchError, match=r"diverged.* step 2\. Set a lower learning rate"):
        fit(tmp_path, lr=1e30)


def test_each_epoch_takes_every_example_once_in_a_new_order():
    first, second = (
        np.concatenate([training_loop.batch_indices(12, 4, step, seed=0) for step in steps])
        for steps in (range(3), range(3, 6))
    )
    assert sorted(first) == sorted(second) == list(range(12))
    assert first.tolist() != second.tolist()
    assert sorted(training_loop.batch_indices(3, 4, 5, seed=0)) == [0, 1, 2]
