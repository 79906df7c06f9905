import numpy as np
import pytest

from gaitbench.protocols.datasets.walkers import Walkers
from gaitbench.submissions.flow_imbo.optical_flow import horn_schunck, motion_crop
from tests.submissions.flow_imbo import reference


def blob(x, y, shape=(60, 90), radius=7):
    rows, columns = np.indices(shape)
    return (columns - x) ** 2 + (rows - y) ** 2 <= radius**2


def pairs():
    spec, rng = Walkers(subjects=1, views=(90,), frames=6), np.random.default_rng(0)
    walker = spec.render(spec.keys()[0]) > 0
    return {
        "walker": (walker[0], walker[1]),
        "top left": (blob(2, 1), blob(4, 2)),
        "bottom right": (blob(88, 59), blob(86, 57)),
        "appearing": (np.zeros((60, 90), bool), blob(40, 30)),
        "grey": rng.random((2, 23, 31)),
        "one row": rng.random((2, 1, 9)),
        "one column": rng.random((2, 9, 1)),
    }


PAIRS = pairs()


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize(("smoothness", "iterations"), [(1.0, 100), (0.3, 7), (1.0, 1)])
def test_the_flow_is_that_of_the_plain_iteration(name, smoothness, iterations):
    expected = reference.horn_schunck(*PAIRS[name], smoothness, iterations)
    found = horn_schunck(*PAIRS[name], smoothness, iterations)
    assert np.abs(expected).max() > 0.01
    np.testing.assert_allclose(found, expected, atol=1e-5)
    # The window cuts off nothing, however faint.
    assert found.any(axis=(0, 1))[np.abs(expected).max(axis=(0, 1)) > 1e-20].all()
    assert found.any(axis=(0, 2))[np.abs(expected).max(axis=(0, 2)) > 1e-20].all()


@pytest.mark.parametrize("frame", [blob(40, 30), np.zeros((60, 90), bool), np.ones((60, 90), bool)])
def test_identical_frames_give_no_flow_and_are_kept_whole(frame):
    flow = horn_schunck(frame, frame)
    assert not flow.any()
    np.testing.assert_array_equal(motion_crop(flow), np.full((60, 90, 3), (128, 128, 0)))


@pytest.mark.parametrize(("right", "down"), [(1, 0), (-1, 0), (0, 1), (0, -1)])
def test_the_flow_points_the_way_that_a_blob_moves(right, down):
    mean = horn_schunck(blob(40, 30), blob(40 + right, 30 + down)).mean(axis=(1, 2))
    np.testing.assert_allclose(mean / np.linalg.norm(mean), (right, down), atol=0.05)


def test_the_crop_bounds_what_moves_and_a_tenth_more():
    flow = np.full((2, 100, 100), 0.01, np.float32)
    flow[0, 30:70, 50:70], flow[1, 30:70, 50:70] = -3, 4
    crop = motion_crop(flow)
    assert crop.shape == (44, 22, 3)
    assert (crop[2:-2, 1:-1] == (52, 230, 255)).all()  # 128 + 127 * (-3 / 5, 4 / 5)
    assert (crop[0, :, :2] == 128).all()


def test_the_crop_stops_at_the_edge_of_the_frame():
    flow = np.zeros((2, 100, 100), np.float32)
    flow[0, :40, 80:] = 1
    assert motion_crop(flow).shape == (42, 21, 3)
