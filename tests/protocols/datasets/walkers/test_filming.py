import cv2
import numpy as np
import pytest

from gaitbench.protocols.datasets.walkers import Walkers
from gaitbench.protocols.datasets.walkers.bones import upright_bone
from gaitbench.protocols.datasets.walkers.camera import Camera
from gaitbench.protocols.datasets.walkers.noise import segment
from gaitbench.protocols.datasets.walkers.raster import SPILL, Windows, paint, paste
from gaitbench.protocols.datasets.walkers.seeded_random import stream
from gaitbench.protocols.datasets.walkers.solid import Blob, Material, Tube, assemble


def film(view, subject="001", **spec):
    return Walkers(**spec).render((subject, "nm", "01", view)) > 0


def columns(frames):
    """The mean column of each frame's foreground."""
    weights = frames.sum(axis=1)
    return weights @ np.arange(frames.shape[2]) / weights.sum(axis=1)


def leg_spread(frames):
    """The standard deviation of the foreground's columns, from the knees down."""
    below_knees = frames[:, int(0.64 * frames.shape[1]) :]
    return np.array([np.nonzero(frame)[1].std() for frame in below_knees])


def test_a_point_twice_as_far_is_half_as_far_from_the_middle():
    camera = Camera(view=0, height=120, distance=5, elevation=0, aim=1, field=3)
    pixels, scale = camera.project(np.array([[0, 0.5, 2], [-5, 0.5, 2]]))
    assert scale == pytest.approx([40, 20])
    assert np.allclose(pixels - (79.5, 59.5), [[20, -40], [10, -20]])


def test_a_capsule_is_painted_with_its_true_area():
    camera = Camera(view=0, height=240, elevation=0, aim=0, field=2.4)  # 100 pixels a metre
    bone = upright_bone(stream(0, "test").uniform(-0.01, 0.01, (50, 3)))
    ends = [Blob(bone, (0, y, z), (0.1, 0.1, 0.1)) for y, z in [(0, 0), (0.3, 0.4)]]
    outlines = camera.outlines(assemble([Tube(Material.TOP, ends)], stature=1), SPILL)
    frames = paste(paint(outlines, np.array([1]), margin=2), camera.shape)
    assert frames.sum() / 50 == pytest.approx(np.pi * 10**2 + 20 * 50, rel=0.03)


@pytest.mark.parametrize("corner", [(1, 1), (-2, -1), (4, 3), (-9, 0), (0, 9)])
def test_pasting_cuts_off_what_is_outside_the_frame(corner):
    window = np.arange(1, 13, dtype=np.uint8).reshape(3, 4)
    x, y = np.add(corner, 20)
    wide = np.zeros((50, 50), np.uint8)
    wide[y : y + 3, x : x + 4] = window
    frames = paste(Windows(window[None], np.array([corner])), (5, 6))
    assert np.array_equal(frames[0], wide[20:25, 20:26])


def test_weak_contrast_gives_holes_and_strong_contrast_only_ragged_edges():
    def found(contrast):
        slab = np.zeros((40, 60, 40), np.uint8)
        slab[:, 10:50, 10:30] = contrast
        corners = np.arange(80).reshape(40, 2)
        return segment(Windows(slab, corners), 120, stream(0, "test")).pixels > 0

    assert 0.5 < found(100)[:, 12:48, 12:28].mean() < 0.95
    assert found(240)[:, 12:48, 12:28].mean() > 0.99
    assert 0.05 < found(240)[:, 12:48, 9].mean() < 0.95


def test_views_face_the_way_casia_b_has_them():
    assert np.all(np.diff(columns(film("090"))[::3]) < 0)
    assert np.all(np.diff(columns(film("270"))[::3]) > 0)
    coming, going = (film(view).sum(axis=(1, 2)) for view in ("000", "180"))
    assert coming[-5:].sum() > 1.3 * coming[:5].sum()
    assert going[:5].sum() > 1.3 * going[-5:].sum()


@pytest.mark.parametrize("subject", ["001", "002", "003"])
def test_the_legs_open_about_twice_a_second(subject):
    spread = leg_spread(film("090", subject, frames=100))
    hertz = np.abs(np.fft.rfft(spread - spread.mean(), 1000)).argmax() * 25 / 1000
    assert 1.6 < hertz < 2.3
    assert spread.max() > 2 * spread.min()


def test_the_views_of_a_run_film_the_same_steps():
    assert np.corrcoef(leg_spread(film("072")), leg_spread(film("090")))[0, 1] > 0.85


@pytest.mark.parametrize("view", ["000", "090", "144"])
def test_a_long_walk_stays_in_sight_and_mostly_in_one_piece(view):
    shares = []
    for frame in film(view, frames=200).astype(np.uint8):
        pieces = cv2.connectedComponentsWithStats(frame)[2][1:]
        shares.append(pieces[:, cv2.CC_STAT_AREA].max() / frame.sum())
        assert 55 < np.ptp(np.nonzero(frame)[0]) < 110
    assert np.median(shares) > 0.95
