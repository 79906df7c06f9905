from dataclasses import replace

import numpy as np
import pytest

from gaitbench.protocols.datasets.walkers.body import dress
from gaitbench.protocols.datasets.walkers.clothing import draw_outfit
from gaitbench.protocols.datasets.walkers.motion import FRAME_RATE, soles, walk
from gaitbench.protocols.datasets.walkers.person import Gait, draw_build
from gaitbench.protocols.datasets.walkers.seeded_random import stream
from gaitbench.protocols.datasets.walkers.solid import Material

CYCLE = 50  # frames


@pytest.fixture(params=range(6))
def person(request):
    rng = stream(request.param, "test")
    return draw_build(rng), Gait().varied(rng, "between")


@pytest.fixture
def build(person):
    return person[0]


@pytest.fixture
def bones(person):
    """Two cycles from a left heel strike."""
    build, gait = person
    return walk(build, replace(gait, cadence=FRAME_RATE / CYCLE), 2 * CYCLE, start=0.0)


def forward_angle(bone):
    return np.degrees(np.arctan2(-bone.axes[:, 0, 2], bone.axes[:, 2, 2]))


def test_each_cycle_repeats_the_last_one_stride_on(bones):
    joints = np.stack([bone.joint for bone in bones.values()])
    moved = joints[:, CYCLE:] - joints[:, :CYCLE]
    stride = moved[0, 0, 0]
    assert 0.65 < stride < 1.0  # statures
    assert np.allclose(moved, (stride, 0, 0))


def test_the_planted_foot_stays_on_its_spot(bones, build):
    paths = soles(bones, build, "left")[:, 5 : CYCLE // 2] * build.stature
    assert np.abs(paths[..., 2].min(axis=0)).max() < 0.01
    assert np.ptp(paths[1, :, :2], axis=0).max() < 0.04  # while the body goes some 0.6 m


def test_the_swinging_foot_clears_the_ground(bones, build):
    lowest = soles(bones, build, "left")[:, 33:48, 2].min(axis=0) * build.stature
    assert 0.015 < lowest.mean() < 0.06


def test_the_knee_gives_in_stance_and_folds_in_swing(bones):
    knee = (forward_angle(bones["left thigh"]) - forward_angle(bones["left shank"]))[:CYCLE]
    assert knee[7] > knee[18] + 3
    assert 55 < knee.max() < 80
    assert 0.68 < knee.argmax() / CYCLE < 0.78
    assert knee.min() > -5


def test_an_arm_swings_with_the_opposite_leg(bones):
    arm = forward_angle(bones["left arm"])
    assert np.corrcoef(arm, forward_angle(bones["right thigh"]))[0, 1] > 0.6
    assert np.corrcoef(arm, forward_angle(bones["left thigh"]))[0, 1] < -0.6


def test_the_body_bobs_at_each_step_and_sways_at_each_stride(bones, build):
    _, sideways, up = bones["pelvis"].joint[:CYCLE].T * build.stature
    assert np.abs(np.fft.rfft(up - up.mean())).argmax() == 2
    assert np.abs(np.fft.rfft(sideways - sideways.mean())).argmax() == 1
    assert 0.015 < np.ptp(up) < 0.08


def test_a_hand_that_holds_a_bag_swings_less(person):
    free, busy = (walk(*person, 40, 0.0, arm)["left arm"] for arm in (None, "left"))
    assert np.ptp(forward_angle(busy)) < np.ptp(forward_angle(free)) / 2


def test_a_dressed_body_reaches_from_the_floor_to_its_stature(bones, build):
    solid = dress(bones, build, draw_outfit(stream(0, "test"), "nm"))
    body = np.unique(solid.links[solid.materials != Material.SHADOW])
    level = solid.centres[:, body, 2]
    reach = np.linalg.norm(solid.radii[:, body, 2], axis=-1)
    assert (level + reach).max() == pytest.approx(build.stature, abs=0.04)
    assert np.abs((level - reach).min(axis=1)).max() < 0.025
