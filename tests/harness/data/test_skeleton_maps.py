import pickle
import runpy

import numpy as np
import pytest
import yaml

import gaitbench
from gaitbench.harness.data.modalities.registry import input_in
from gaitbench.harness.data.modalities.skeletons.joints import LAYOUTS
from gaitbench.harness.data.modalities.skeletons.skeleton_maps import skeleton_maps
from gaitbench.protocols.dataset_view import open_dataset_view
from gaitbench.protocols.datasets import add
from gaitbench.protocols.datasets.walkers import Walkers
from gaitbench.protocols.split import InapplicableError
from tests.harness.data.trees import given, npy, write
from tests.peers import from_opengait


def walked(view):
    """Return poses in eighths of a pixel, which every processor rounds alike."""
    return np.round(Walkers(frames=6).poses(("001", "nm", "01", view)) * 8) / 8


def awkward_walks():
    lost, never, odd = walked("090"), walked("036"), walked("000")
    lost[1, 9] = lost[3, [4, 15]] = lost[4] = 0
    never[:, 3] = 0
    odd[0, 7, :2] = odd[0, 5, :2] + 0.125  # A bone shorter than a pixel.
    odd[1, 10, 0] += 300  # A hand outside the picture.
    odd[2, :, 2] *= 1.5
    odd[3, :7, 2] = 0
    return {"plain": walked("144"), "lost": lost, "never": never, "odd": odd}


def test_maps_equal_those_of_opengaits_script():
    walks = awkward_walks()

    def run(checkout):
        script = runpy.run_path(str(checkout / "datasets/pretreatment_heatmap.py"))
        file = checkout / "configs/skeletongait/pretreatment_heatmap.yaml"
        config = yaml.safe_load(file.read_text())
        draw = script["GenerateHeatmapTransform"](**script["replace_variables"](config, config))
        maps = {name: draw(poses.copy()) for name, poses in walks.items()}
        for name, poses in walks.items():
            np.testing.assert_array_equal(skeleton_maps(poses.astype(np.float32)), maps[name])
        return maps

    for name, expected in from_opengait("skeleton_maps", run).items():
        # The recording may be from a processor that rounds a few pixels the other way.
        errors = np.abs(skeleton_maps(walks[name].astype(np.float32)) - expected.astype(int))
        assert errors.max() <= 1
        assert errors.mean() < 0.01


def test_a_frame_with_no_height_is_blank():
    assert not skeleton_maps(np.ones((1, 17, 3))).any()


def listed(root, column, files, **options):
    rows = "".join(f"\n{name},{k}" for k, name in enumerate(files))
    return add(write(root, files | {"manifest.csv": f"{column},subject{rows}".encode()}), **options)


def content(name, inputs):
    found = open_dataset_view(name, print).content("walk", np.array([0]), inputs)
    return found.form, {key: value.tobytes() for key, value in found.fingerprints.items()}


def test_maps_are_derived_by_the_names_of_the_joints_and_share_the_poses_board(tmp_path):
    poses = walked("090")
    coco, other = LAYOUTS["coco-17"], LAYOUTS["openpose-18"]
    order = [coco.index(name) if name in coco else 0 for name in other]
    listed(tmp_path / "lab", "pose", {"a.npy": npy(poses[:, order])})
    maps = given("lab", ["skeleton_maps"]).skeleton_maps
    np.testing.assert_array_equal(maps, skeleton_maps(poses))
    assert content("lab", ("skeleton_maps",)) == content("lab", ("pose",))


def test_poses_without_cocos_joints_have_no_maps(tmp_path):
    listed(tmp_path / "lab", "pose", {"a.npy": npy(walked("090")[:, :3])}, joints="a,b,c")
    with pytest.raises(InapplicableError, match="lack some of the joints of coco-17"):
        given("lab", ["skeleton_maps"])
    assert gaitbench.show_data("lab", quiet=True).sheet.exists()


def test_pickled_maps_are_read_and_get_a_board_of_their_own(tmp_path):
    maps = skeleton_maps(walked("090"))
    assert input_in(maps) == "skeleton_maps"
    listed(tmp_path / "lab", "input.skeleton_maps", {"a.pkl": pickle.dumps(maps)})
    np.testing.assert_array_equal(given("lab", ["skeleton_maps"]).skeleton_maps, maps)
    assert content("lab", ("skeleton_maps",))[0] == ("skeleton_maps",)
    with pytest.raises(gaitbench.GaitbenchError, match="and not skeleton maps"):
        listed(tmp_path / "bad", "input.skeleton_maps", {"a.pkl": pickle.dumps(maps[:, 0])})
