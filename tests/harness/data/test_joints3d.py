import os
import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.data.modalities.registry import input_in
from gaitbench.harness.data.readers.skeletons.joint_lines import read_joint_lines
from gaitbench.harness.files.folders import file_at
from gaitbench.protocols.datasets import add, add_inputs
from gaitbench.protocols.datasets.walkers import Walkers
from gaitbench.protocols.datasets.walkers.pose_noise import JOINTS
from gaitbench.submissions.skeleton_lda import describe
from tests.harness.data.trees import figure, given, npy, walk_files, write

SPEC = Walkers(frames=12)
KEY = ("001", "nm", "01", "090")
SKELETON = SPEC.joints3d(KEY)
KINECT = ["-".join(name.title().split("_")[::-1]) for name in JOINTS.names]  # Knee-Left


def lines(frames, names=KINECT):
    rows = (zip(names, frame.tolist(), strict=True) for frame in frames)
    return "".join(f"{name};{x!r};{y!r};{z!r}\n" for row in rows for name, (x, y, z) in row)


def listed(root, column, data, suffix="npy", **options):
    files = {f"a.{suffix}": data, "manifest.csv": f"{column},subject\na.{suffix},ann".encode()}
    return " ".join(add(write(root / "lab", files), **options).info.notes())


TEXT = lines(SKELETON)


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n").replace(".", ","),
        "A walk\n\nJoint,X,Y,Z\n" + TEXT.replace(";", ",") + ",,,\n",
        TEXT.replace(";", "\t"),
        " " + TEXT.replace("\n", ";\n") + "  \n",
    ],
)
def test_lines_of_joints_are_read_with_their_names(tmp_path, text):
    values, names = read_joint_lines(file_at(write(tmp_path, {"a": text.encode()}) / "a"))
    np.testing.assert_array_equal(values, SKELETON)
    assert names == JOINTS.names


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT[: TEXT.rindex("Ankle")], f"Frame {len(SKELETON)} of"),
        (TEXT.replace("Knee-Left", "Knee-Right", 1), "Frame 1 of"),
        (TEXT + "Head;1;x;2", "not a joint's name with its x, y and z"),
        ("Head;x;1;2\n" + TEXT, "not a joint's name with its x, y and z"),
        ("Some notes", "has no 3D joints"),
    ],
)
def test_broken_lines_are_named(tmp_path, text, cause):
    with pytest.raises(GaitbenchError, match=cause):
        listed(tmp_path, "input.joints3d", text.encode(), "txt")


def test_3d_joints_and_2d_poses_are_never_confused(tmp_path):
    poses, near = SPEC.poses(KEY), SKELETON - (0, 0, 4.5)  # A Kinect sees people 2.5 m away.
    shares, centred = poses / (160, 120, 1), SKELETON - SKELETON[:, 11:12]
    upright_z = (SKELETON - SKELETON.min(axis=(0, 1)))[..., [0, 2, 1]]
    assert [input_in(each) for each in (poses, shares, poses * (1, 1, 5))] == ["pose"] * 3
    for joints in (near, centred, upright_z):
        assert input_in(joints) == "joints3d"
        with pytest.raises(GaitbenchError, match=r"no confidences.* joints3d"):
            listed(tmp_path, "pose", npy(joints))
    with pytest.raises(GaitbenchError, match="are 2D poses"):
        listed(tmp_path, "input.joints3d", npy(poses))
    assert "If they are x, y and a confidence" in listed(tmp_path, "input.joints3d", npy(shares))
    assert "to be in metres" in listed(tmp_path, "input.joints3d", npy(near * 1000))


def test_an_arrays_joints_are_named_by_the_option(tmp_path):
    assert "give --joints with 17 names" in listed(tmp_path, "input.joints3d", npy(SKELETON))
    assert given("lab", ["joints3d"]).joints3d_names[1] == "joint_1"
    assert not listed(tmp_path, "input.joints3d", pickle.dumps(SKELETON), "pkl", joints="coco-17")
    walk = given("lab", ["joints3d"])
    np.testing.assert_array_equal(walk.part(slice(2, 4)).joints3d, SKELETON[2:4])
    assert walk.joints3d_names == JOINTS.names


def test_any_inputs_are_joined_together_or_not_at_all(tmp_path):
    add(write(tmp_path / "s", walk_files("001/nm-01/090", [figure(n) for n in range(3)])))
    arrays = {"joints3d": SKELETON[:3], "smpl": np.ones((3, 85)), "steps": np.arange(3)}
    header = ",".join(f"input.{name}" for name in arrays)
    text = f"subject,condition,run,view,{header}\n001,nm,01,090,{','.join(arrays)}".encode()
    files = {name: npy(array) for name, array in arrays.items()} | {"manifest.csv": text}
    with pytest.raises(GaitbenchError, match="steps"):
        add_inputs("casia-b", write(tmp_path / "more", files | {"steps": b"broken"}))
    assert gaitbench.list_data()["inputs"].tolist() == ["silhouettes, masks"]
    add_inputs("casia-b", write(tmp_path / "more", files))
    walk = given("casia-b", ["silhouettes", *arrays])
    for name, array in arrays.items():
        np.testing.assert_array_equal(getattr(walk, name), array)


def test_the_walkers_joints_are_in_metres_and_upright():
    gaitbench.add_walkers("few", subjects=1, frames=12, views=[90], runs=(1, 0, 0), quiet=True)
    walk = given("few", ["joints3d", "pose", "silhouettes"])
    nose, ankle = (walk.joints3d_names.index(name) for name in ("nose", "left_ankle"))
    assert 1.2 < (walk.joints3d[:, nose, 1] - walk.joints3d[:, ankle, 1]).mean() < 1.8
    found = walk.pose[..., 2] > 0
    assert np.corrcoef(walk.joints3d[found, 0], walk.pose[found, 0])[0, 1] > 0.9
    assert gaitbench.show_data("few", quiet=True).sheet.exists()


@pytest.mark.usefixtures("no_mlflow")
def test_kgbd_drops_a_probe_that_copies_a_gallery_walk_and_its_baseline_scores(tmp_path):
    walks = {
        (subject, run): lines(Walkers().joints3d((f"{subject:03d}", "nm", f"0{run}", "090")))
        for subject in (*range(1, 7), *range(83, 87))
        for run in (1, 2, 3)
    }
    walks[83, 4] = walks[83, 1]
    files = {f"Data/Person{s:03d}/{run}.txt": text.encode() for (s, run), text in walks.items()}
    dataset = add(write(tmp_path / "d", files))
    assert (dataset.name, len(dataset.walks), len(dataset.duplicates)) == ("kgbd", 31, 1)
    scores = gaitbench.submit("skeleton-lda", "kgbd/gallery-probe", workers=0, quiet=True)
    assert scores.set_index("metric")["value"]["rank1/nm"] > 0.5
    assert "so the test copy is dropped" in str(gaitbench.show_protocol("kgbd/gallery-probe"))


def test_the_baseline_keeps_lengths_and_angles_apart_and_ignores_the_direction():
    def numbers(joints, features):
        return describe(SimpleNamespace(joints3d=joints, joints3d_names=JOINTS.names), features)

    turned = 2 * SKELETON[..., ::-1] * (1, 1, -1) + 3
    lengths, angles = numbers(SKELETON, "lengths"), numbers(SKELETON, "angles")
    np.testing.assert_allclose(numbers(turned, "both"), [*(2 * lengths), *angles], atol=1e-3)
    shank = np.linalg.norm(SKELETON[:, 13] - SKELETON[:, 15], axis=1)
    assert lengths[4] == pytest.approx(np.median(shank))


def test_the_real_kgbd_adds_whole_and_has_one_duplicate():
    folder = Path(os.environ.get("GAITBENCH_TEST_DATA", os.devnull)) / "KGBD"
    if not folder.exists():
        pytest.skip("GAITBENCH_TEST_DATA has no KGBD.")
    dataset = add(folder)
    walks = dataset.walks
    assert (walks["subject"].nunique(), len(walks), walks["frames"].sum()) == (164, 822, 491_747)
    (pair,) = dataset.duplicates[["first", "second"]].to_numpy()
    assert walks.iloc[pair][["subject", "run"]].to_numpy().tolist() == [["064", "4"], ["064", "5"]]
