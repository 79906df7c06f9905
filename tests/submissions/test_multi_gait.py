"""The parts of `multi-gait` on inputs with known answers, and the whole on a tiny protocol."""

import numpy as np
import pytest
import torch

from gaitbench.submissions.multi_gait import filling, instances
from tests.driving import submit


def two_people():
    """Return their owners, and the outputs of a network that points each pixel at its person."""
    owners = torch.zeros(1, 60, 40, dtype=torch.long)
    owners[0, 5:55, 5:20], owners[0, 5:55, 20:30] = 1, 2
    outputs = torch.zeros(1, instances.OUTPUTS, 60, 40)
    outputs[:, 1:] = -instances.points_of(outputs)
    outputs[:, 0], outputs[:, 3] = 20.0 * (owners > 0) - 10, 3.0 * owners
    return owners, outputs


def test_people_who_touch_are_split_and_a_speck_is_dropped():
    owners, outputs = two_people()
    outputs[0, :, 0, 0] = outputs[0, :, 0, 0] + torch.tensor([20, 0, 0, 3, 0])
    points = instances.points_of(outputs)[0].movedim(0, -1).numpy()
    masks = instances.group_pixels(outputs[0, 0].numpy() > 0, points, 100)
    np.testing.assert_array_equal(masks, [owners[0] == 1, owners[0] == 2])
    assert instances.group_pixels(np.zeros((60, 40), bool), points, 100).shape == (0, 60, 40)


def test_the_loss_is_low_only_if_the_people_are_apart():
    owners, outputs = two_people()
    assert sum(instances.instance_losses(outputs, owners).values()) < 0.03
    outputs[:, 3] = 0
    assert instances.instance_losses(outputs, owners)["grouping"] > 3


def test_a_perfect_filling_gives_the_energy_image_of_the_whole_walk():
    frames = np.zeros((6, 64, 64), np.float32)
    frames[:, :, 26:39] = 1
    visible, hidden, whole = filling.beside(frames, frames, np.random.default_rng(2))
    assert np.abs(visible - frames).sum() > 500
    assert not (hidden * visible).any()

    def oracle(given):
        return torch.from_numpy(100 * whole[hidden.any(axis=(1, 2))] - 50)[:, None]

    energy = filling.filled_energy(oracle, visible, hidden, "cpu")
    np.testing.assert_allclose(energy, frames[0], atol=1e-6)


@pytest.mark.usefixtures("walkers", "no_mlflow")
def test_it_trains_and_runs_from_end_to_end(tmp_path):
    path = tmp_path / "tiny.toml"
    path.write_text("""
        dataset = "walkers"
        [protocols.tiny]
        kind = "single-to-multi"
        train = { subject = "001..002", view = "090", condition = "nm", run = "1..2" }
        test = { subject = "010..011", view = "090", condition = "nm" }
        gallery = { run = "1" }
        probe = { run = "2" }
        """)
    scores = submit("multi-gait", str(path), parameters={"segmenter_steps": 3, "filling_steps": 3})
    assert scores.loc["rank1-whole", "value"] == 1
    assert "missed-gallery" in scores.index
