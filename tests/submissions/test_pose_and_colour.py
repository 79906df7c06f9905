from types import SimpleNamespace

import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.data.modalities.skeletons.joints import LAYOUTS
from gaitbench.submissions.colour_net import ColourNet
from gaitbench.submissions.pose_net import bones
from tests.driving import submit
from tests.harness.data.trees import given, skeletons

COCO = LAYOUTS["coco-17"]


def posed(pose, joints=COCO):
    return SimpleNamespace(
        pose=pose, joints=joints, joint_layout="custom", frame_numbers=np.arange(len(pose))
    )


def test_bones_ignore_the_layout_the_place_and_the_scale():
    pose, names = skeletons(0, frames=5, joints=18), LAYOUTS["openpose-18"]
    moved = pose[:, [names.index(name) for name in COCO]] * (3, 3, 1) + (40, -7, 0)
    np.testing.assert_allclose(bones(posed(moved)), bones(posed(pose, names)), atol=1e-6)
    with pytest.raises(GaitbenchError, match="needs the joint nose"):
        bones(posed(pose[:, 1:], names[1:]))


def test_a_lost_joint_is_filled_in_and_a_walk_of_one_frame_or_of_none_found_is_finite():
    pose = skeletons(0, frames=3)
    pose[1, 9] = (pose[0, 9] + pose[2, 9]) / 2
    whole = bones(posed(pose))
    pose[1, 9] = 0
    np.testing.assert_allclose(bones(posed(pose)), whole, atol=1e-6)
    assert np.isfinite([bones(posed(pose[:1])), bones(posed(pose[:1] * 0))]).all()


def test_pose_net_learns_and_loses_less_to_coats_than_gei(walkers):
    def rank1(name, **parameters):
        return submit(name, parameters=parameters)["value"]

    trained, untrained = (rank1("pose-net", steps=steps) for steps in (300, 0))
    gei = rank1("gei")
    assert trained["rank1/mean"] > untrained["rank1/mean"] + 0.1
    assert trained["rank1/cl"] / trained["rank1/nm"] > gei["rank1/cl"] / gei["rank1/nm"]


def test_colour_net_sees_the_person_alone_and_passes_the_preflight(walkers):
    small = {"backbone": "lenet", "side": 32, "steps": 2, "images": 64}
    walk = given("walkers", ["rgb"])
    drawn, plain = (ColourNet(masked=masked, **small).to_images(walk) for masked in (True, False))
    assert 0.1 < drawn.any(axis=1).mean() < 0.5 < plain.any(axis=1).mean()
    checked = gaitbench.check("colour-net", parameters=small, workers=0, quiet=True)
    assert checked["data"].tolist() == ["walkers"]
