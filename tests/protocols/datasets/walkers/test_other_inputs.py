import pickle

import cv2
import numpy as np
import pytest

from gaitbench.harness.data.modalities.body_parts import PART_NAMES, Part
from gaitbench.harness.data.modalities.registry import input_in
from gaitbench.protocols.dataset_view import open_dataset_view
from gaitbench.protocols.datasets.walkers import Walkers, sensors
from gaitbench.protocols.datasets.walkers.bones import SIDES
from gaitbench.protocols.datasets.walkers.colours import clothes
from tests.harness.data.trees import given


@pytest.mark.parametrize("view", ["000", "054", "090"])
def test_joints_lie_on_the_silhouette_and_the_left_is_the_walkers_own(view):
    spec, key = Walkers(height=240), ("003", "nm", "01", view)
    inside, poses = [], spec.poses(key)
    for frame, pose in zip(spec.render(key), poses, strict=True):
        x, y = pose[pose[:, 2] > 0, :2].round().astype(int).T
        inside += list(cv2.distanceTransform(255 - frame, cv2.DIST_L2, 3)[y, x] < 4)
    assert np.mean(inside) > 0.95
    left_shoulder, right_shoulder = np.median(poses[:, 5:7, 0], axis=0)
    assert view == "090" or left_shoulder > right_shoulder + 10  # It faces the camera.


def test_confidence_does_not_tell_a_coat():
    def confidence(condition):
        poses = [Walkers().poses((f"{s:03d}", condition, "01", "018")) for s in range(1, 9)]
        return np.mean([np.median(pose[:, [5, 6, 11, 12], 2]) for pose in poses])

    assert confidence("cl") == pytest.approx(confidence("nm"), abs=0.01)


def test_a_coat_changes_the_top_alone_and_has_no_colour_of_its_own():
    def palettes(condition):
        drawn = [clothes(0, f"{subject:03d}", condition) for subject in range(200)]
        return np.frombuffer(b"".join(drawn), "<f4").reshape(200, -1, 3)

    normal, bag, coat = map(palettes, ("nm", "bg", "cl"))
    np.testing.assert_array_equal(normal, bag)
    np.testing.assert_array_equal(normal[:, Part.TROUSERS], coat[:, Part.TROUSERS])
    assert np.linalg.norm(normal[:, Part.TOP] - coat[:, Part.TOP], axis=1).min() > 50
    tops = np.vstack([normal[:, Part.TOP], coat[:, Part.TOP]])
    nearest = np.linalg.norm(tops[:, None] - tops, axis=2).argsort(axis=1)[:, 1]
    assert np.mean(nearest // 200 == np.arange(400) // 200) < 0.62


def test_all_inputs_are_in_step_and_a_frame_is_the_same_alone(walkers):
    inputs = ["masks", "rgb", "pose"]
    whole, some = given("walkers", inputs, 7), given("walkers", inputs, 7).part(np.array([9, 2]))
    for name in ("pixels", "masks", "boxes", "rgb", "pose", "frame_numbers"):
        np.testing.assert_array_equal(getattr(some, name), getattr(whole, name)[[9, 2]])
    assert (some.frame_numbers.tolist(), some.joints) == ([9, 2], whole.joints)
    hips = np.median(whole.pose[:, [5, 6, 11, 12], 0], axis=1)
    assert ((whole.boxes[:, 0] < hips) & (hips < whole.boxes[:, 2])).all()


def test_what_is_sent_is_small_and_holds_no_label(walkers):
    walks = open_dataset_view("walkers", print).walks_with(64, ("rgb", "pose"))
    (packed,) = walks.packed([7])
    sent = pickle.dumps(packed)
    assert packed.nbytes < len(sent) < packed.nbytes + 1500 < packed.frames * 128 * 88 * 3 / 10
    bare = sent.replace(packed.data, b"").replace(packed.inputs["pose"].data, b"")
    labels = walks.walks.loc[7, ["subject", "condition", "view"]]
    assert not any(pickle.dumps(label)[11:-2] in bare for label in labels)


def test_parsing_and_lidar_show_the_moment_of_the_silhouette(walkers):
    whole = given("walkers", ["silhouettes", "parsing"], 7)
    walk = given("walkers", ["silhouettes", "parsing", "points", "depth"], 7)
    assert walk.frame_numbers.tolist() == list(range(0, len(whole), 3))
    np.testing.assert_array_equal(walk.parsing, whole.parsing[::3])
    for shown in (walk.parsing > 0, walk.depth.any(axis=1)[..., 10:54]):
        overlap = (shown[:, None] == (walk.pixels > 127)).mean(axis=(2, 3))
        assert overlap.diagonal().mean() > max(overlap.mean(), 0.92)
    assert input_in(whole.parsing) == "parsing"
    assert (input_in(walk.depth), input_in(list(walk.points))) == ("depth", "points")


@pytest.mark.parametrize("view", ["000", "090"])
def test_lidar_points_lie_on_the_body_and_face_the_sensor(view):
    solid, camera = Walkers().scene(("003", "nm", "01", view))
    # Where the body's ellipsoids are, in the LiDAR's own axes.
    centres = solid.centres[::3][2, np.unique(solid.links[solid.labels > 0])]
    body = camera.level_points(camera.project(centres)[0], camera.depths(centres - (0, 0, 0.8)))
    assert np.ptp(body[:, 2] - centres[:, 2]) < 1e-6  # The floor is level.
    points = sensors.lidar_points(solid, camera)[2]
    offsets = points[:, None] - body
    nearest = offsets[np.arange(len(points)), np.linalg.norm(offsets, axis=2).argmin(axis=1)]
    assert np.linalg.norm(nearest, axis=1).max() < 0.3
    assert nearest[:, 0].mean() < -0.02
    assert np.ptp(points[:, 2]) == pytest.approx(np.ptp(centres[:, 2]), abs=0.15)


def test_the_left_of_a_parsing_map_is_the_walkers_own():
    maps = sensors.parse(*Walkers().scene(("003", "nm", "01", "000")))
    for part in ("arm", "hand", "leg", "foot"):
        left, right = ((maps == PART_NAMES.index(f"{s} {part}")).nonzero()[2] for s in SIDES)
        assert left.mean() > right.mean() + 3  # It faces the camera.
