import json
import pickle
import shutil

import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.data.modalities.skeletons.joints import LAYOUTS
from gaitbench.harness.data.store.dataset import dataset_names
from gaitbench.protocols.dataset_view import open_dataset_view
from gaitbench.protocols.datasets import add, add_inputs, load
from gaitbench.protocols.split import InapplicableError
from tests.harness.data.trees import (
    encode,
    figure,
    given,
    listing,
    npy,
    pose_line,
    skeletons,
    slow_align,
    under,
    walk_files,
    write,
    zipped,
)

POSES = skeletons(0)
PICKLE = pickle.dumps(POSES)
FRAMES = [figure(seed) for seed in range(6)]
ALIGNED = np.stack([slow_align(frame)[:, 10:54] for frame in FRAMES])
WALK, SHOPPER = "001/nm-01/090", "0002/camid3_videoid2/seq0"
BOTH = ["silhouettes", "pose"]


def texts(numbers, poses=POSES, name=SHOPPER + "/human_crop_f{}.txt"):
    return {name.format(n): pose_line(pose) for n, pose in zip(numbers, poses, strict=True)}


def openpose(*people):
    return json.dumps({"people": [{"pose_keypoints_2d": p.ravel().tolist()} for p in people]})


def notes(dataset):
    return " ".join(dataset.info.notes())


@pytest.mark.parametrize(
    ("name", "files", "labels"),
    [
        ("casia-b", {f"{WALK}/090.pkl": PICKLE, f"{WALK}/mapping.txt": b"0 7"}, "001 nm 01 090"),
        ("ou-mvlp", {"00012/01/195/195.pkl": PICKLE}, "00012 nm 01 195"),
        ("ccpg", {"006/U0_D0/07_1/07_1.pkl": PICKLE}, "006 U0_D0 1 07"),
        ("gait3d", {f"{SHOPPER}/seq0.pkl": PICKLE}, "0002  seq0 camid3_videoid2"),
        ("gait3d", texts([9998, 9999, 10000]), "0002  seq0 camid3_videoid2"),
        ("gait3d", {"poses.zip": zipped(texts([1, 2, 3]))}, "0002  seq0 camid3_videoid2"),
        ("sustech1k", {"0007/01-bg/090/03-090-Camera-Pose.pkl": PICKLE}, "0007 bg 01 090"),
    ],
)
def test_poses_alone_are_a_data_set(tmp_path, name, files, labels):
    dataset = add(write(tmp_path / "d", files))
    assert (dataset.name, " ".join(dataset.walks.iloc[0, :4])) == (f"{name}-pose", labels)
    walk = given(dataset.name, ["pose"])
    np.testing.assert_array_equal(walk.pose, POSES)
    assert (walk.joint_layout, walk.joints[13], len(walk)) == ("coco-17", "left_knee", 3)
    assert "taken for coco-17" in notes(dataset)
    with pytest.raises(AttributeError, match='List "silhouettes"'):
        _ = walk.gei
    with pytest.raises(InapplicableError, match="it has only poses"):
        given(dataset.name, ["silhouettes"])


def test_openpose_frames_with_nobody_leave_a_gap_and_a_crowd_is_reported(tmp_path):
    first, second, other = skeletons(1, joints=18)
    frames = {21: openpose(first), 22: openpose(), 23: openpose(second, other)}
    files = {f"00001/015_01/{n:04d}_keypoints.json": text.encode() for n, text in frames.items()}
    dataset = add(write(tmp_path / "d", files | {"00001/030_01/all.json": b"[]"}))
    assert "no poses that can be read in 1 folders" in notes(dataset)
    walk = given("ou-mvlp-pose", ["pose"])
    np.testing.assert_array_equal(walk.pose, [first, second])
    assert (walk.frame_numbers.tolist(), walk.joint_layout) == ([0, 2], "openpose-18")
    assert "several people" in notes(dataset)


def test_the_layouts_name_the_joints_that_fastposegait_converts_between():
    order = [LAYOUTS["openpose-18"].index(name) for name in LAYOUTS["coco-17"]]
    assert order == [0, 15, 14, 17, 16, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10]


def test_numbered_frames_are_matched_by_number_and_the_clock_is_hidden(tmp_path):
    shown = {11627: FRAMES[0], 11628: FRAMES[1], 11629: FRAMES[2] * 0, 11631: FRAMES[3]}
    files = {f"2D_Silhouettes/{SHOPPER}/human_crop_f{n}.png": encode(f) for n, f in shown.items()}
    poses = skeletons(2, frames=4)
    root = write(tmp_path / "d", files | under("2D_Poses", texts(range(11628, 11632), poses)))
    assert "It also holds poses" in notes(add(root))
    said = notes(add_inputs("gait3d", root))
    assert "numbered 11627 to 11631; poses: 4 frames, numbered 11628 to 11631" in said
    assert "It also holds poses" not in said
    for height in (64, 128):
        assert given("gait3d", BOTH, height=height).pixels.shape[:2] == (2, height)
    shutil.rmtree(root)

    both = given("gait3d", BOTH)
    np.testing.assert_array_equal(both.pixels, ALIGNED[[1, 3]])
    np.testing.assert_array_equal(both.pose, poses[[0, 3]])
    np.testing.assert_array_equal(both.part(slice(1, 2)).pose, poses[[3]])
    assert both.frame_numbers.tolist() == [0, 3]
    np.testing.assert_array_equal(given("gait3d", ["pose"]).pose, poses)
    np.testing.assert_array_equal(given("gait3d", ["silhouettes"]).pixels, ALIGNED[[0, 1, 3]])


@pytest.fixture
def casia_b(tmp_path):
    """Three walks of three frames. The first has a blank one, which is not stored."""
    walks = [[FRAMES[0], FRAMES[0] * 0, FRAMES[1]], FRAMES[2:5], FRAMES[3:]]
    files = {}
    for subject, frames in enumerate(walks, 1):
        files |= walk_files(f"00{subject}/nm-01/090", frames)
    return add(write(tmp_path / "silhouettes", files))


def pickled(root, **lengths):
    files = {
        f"{subject[1:]}/nm-01/090/090.pkl": pickle.dumps(skeletons(int(subject[1:]), frames))
        for subject, frames in lengths.items()
    }
    return write(root, files)


def test_unnumbered_poses_are_paired_only_with_as_many_silhouettes(tmp_path, casia_b):
    dataset = add_inputs("casia-b", pickled(tmp_path / "poses", s001=3, s002=4, s009=3))
    assert dataset.walks.equals(casia_b.walks)
    for sentence in (
        "paired in order in 1 of the 3 walks, such as 001/",
        "can't be put in step in 1 of the 3 walks, such as 002/",
        "no poses for 1 of the 3 walks, such as 003/",
        "walks that have no silhouettes, such as 009/",
    ):
        assert sentence in notes(dataset)
    np.testing.assert_array_equal(given("casia-b", [*BOTH, "masks"]).pose, skeletons(1)[[0, 2]])
    assert len(given("casia-b", ["pose"], row=1)) == 4
    with pytest.raises(InapplicableError, match=r"can't be put in step in 1 .* 002/nm-01/090"):
        given("casia-b", BOTH, row=1)
    with pytest.raises(InapplicableError, match=r"missing from 1 .* 003/nm-01/090"):
        given("casia-b", ["pose"], row=2)
    assert gaitbench.list_data()["inputs"].tolist() == [
        "silhouettes, masks, pose (2), skeleton_maps (2)"
    ]
    assert gaitbench.show_data("casia-b", quiet=True).sheet.exists()


def test_new_poses_replace_the_old_and_a_failure_keeps_them(tmp_path, casia_b, home):
    def digest():
        return open_dataset_view("casia-b", print).walks_with(64, ("pose",)).digests([0])

    add_inputs("casia-b", pickled(tmp_path / "old", s001=3))
    old, stored = digest(), listing(home / "data/casia-b")
    with pytest.raises(GaitbenchError, match="Found no input to join"):
        add_inputs("casia-b", tmp_path / "silhouettes")
    broken = write(pickled(tmp_path / "new", s001=5), {"002/nm-01/090/090.pkl": PICKLE[:-9]})
    with pytest.raises(GaitbenchError, match=r"002/nm-01/090/090\.pkl is cut short"):
        add_inputs("casia-b", broken)
    assert listing(home / "data/casia-b") == stored
    add_inputs("casia-b", pickled(broken, s002=3))
    assert digest() != old
    assert len(list(home.rglob("poses-*"))) == 1
    assert f"gaitbench data add {broken} --to casia-b" in notes(add(tmp_path / "silhouettes"))


def test_a_manifest_joins_poses_by_labels_and_never_by_order(tmp_path, casia_b):
    def joined(text):
        files = {"m.csv": text.encode(), "a.npy": npy(POSES), "b.npy": npy(POSES + 1)}
        return add_inputs("casia-b", write(tmp_path / "poses", files) / "m.csv")

    with pytest.raises(GaitbenchError, match="line 3: it has the same labels as line 2"):
        joined("pose,subject\na.npy,002\nb.npy,002")
    with pytest.raises(GaitbenchError, match=r"labels like 2/nm-1/90, .* 001/nm-01/090"):
        joined("pose,subject,condition,run,view\na.npy,2,nm,1,90")
    joined("pose,subject,condition,run,view\na.npy,002,nm,01,090")
    np.testing.assert_array_equal(given("casia-b", BOTH, row=1).pose, POSES)


def test_sustech1ks_camera_poses_are_found_among_its_pickles(tmp_path):
    arrays = {
        "03-090-Camera-Pose": POSES,
        "06-090-Camera-Sils_aligned": ALIGNED[:3],
        "11-sync-090-Camera-Pose": POSES[:1],
    }
    files = {f"0007/01-bg/090/{name}.pkl": pickle.dumps(array) for name, array in arrays.items()}
    add_inputs(add(write(tmp_path / "d", files)).name, tmp_path / "d")
    np.testing.assert_array_equal(given("sustech1k", BOTH).pose, POSES)
    with pytest.raises(InapplicableError, match="its walks came aligned"):
        given("sustech1k", ["masks"])


def test_parsing_and_smpl_are_joined_to_gait3d_as_poses_are(tmp_path):
    add(write(tmp_path / "sils", {f"{SHOPPER}/seq0.pkl": pickle.dumps(ALIGNED)}))
    labels = (ALIGNED > 127) * (np.arange(64, dtype=np.uint8)[:, None] // 6 + 1)
    arrays = {"parsing": labels, "smpl": np.random.default_rng(0).random((6, 85), np.float32)}
    for name, array in arrays.items():
        add_inputs("gait3d", write(tmp_path / name, {f"{SHOPPER}/seq0.pkl": pickle.dumps(array)}))
    walk = given("gait3d", ["silhouettes", *arrays])
    for name, array in arrays.items():
        np.testing.assert_array_equal(getattr(walk, name), array)


def test_pickles_of_both_kinds_side_by_side_are_told_apart(tmp_path):
    files = {f"a/{WALK}/090.pkl": PICKLE, f"b/{WALK}/090.pkl": pickle.dumps(ALIGNED)}
    root = write(tmp_path / "d", files)
    assert (add(root).info.frames, add(root, layout="casia-b-pose").info.frames) == (6, 3)


@pytest.fixture
def listed(tmp_path):
    def listed(files, header="pose,subject", **options):
        rows = "".join(
            f"\n{name},{k}" for k, name in enumerate({n.split("/")[0]: 0 for n in files})
        )
        return add(
            write(tmp_path / "lab", files | {"m.csv": (header + rows).encode()}) / "m.csv",
            **options,
        )

    return listed


def test_a_manifest_may_list_both_and_leave_a_pose_out(tmp_path):
    files = walk_files("a", FRAMES[:3]) | walk_files("b", FRAMES[3:]) | {"a.npy": npy(POSES)}
    text = b"path,subject,pose\na,ann,a.npy\nb,bob,"
    dataset = add(write(tmp_path / "lab", files | {"manifest.csv": text}))
    np.testing.assert_array_equal(given("lab", BOTH).pose, POSES)
    assert "no poses for 1 of the 2 walks, such as bob" in notes(dataset)
    assert "pose" not in dataset.walks


def test_poses_without_confidences_and_with_lost_joints(listed):
    places = POSES[..., :2].copy()
    places[1, 4] = np.nan
    listed({"a.npy": npy(places[:, None])})
    pose = given("m", ["pose"]).pose
    assert not pose[1, 4].any()
    assert pose[..., 2].sum() == 3 * 17 - 1
    np.testing.assert_array_equal(pose[0, :, :2], places[0])


def test_other_joints_must_be_named(listed):
    files = {"a.npy": npy(POSES[:, :3])}
    with pytest.raises(GaitbenchError, match="3 joints, as no known layout does"):
        listed(files)
    with pytest.raises(GaitbenchError, match="have 3 joints, but --joints names 17"):
        listed(files, joints="coco-17")
    listed(files, joints="Head, left foot,right_foot")
    walk = given("m", ["pose"])
    assert (walk.joint_layout, walk.joints) == ("custom", ("head", "left_foot", "right_foot"))


def test_copied_poses_are_duplicates(listed):
    dataset = listed({"a.npy": npy(POSES), "b.pkl": PICKLE, "c.npy": npy(skeletons(5))})
    assert dataset.duplicates.to_numpy().tolist() == [[0, 1, 3]]
    with pytest.raises(GaitbenchError, match="has only poses"):
        load("m", height=128)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.npy": npy(POSES * (1, 1, 900))}, "no confidences"),
        ({"a.npy": npy(POSES.transpose(2, 0, 1))}, r"shape \[3, 3, 17\]"),
        ({"a.npy": npy(POSES * 0)}, "has a joint that was found"),
        ({"a.npy": npy(POSES), "b.npy": npy(skeletons(0, joints=18))}, r"18 joints, but .*a\.npy"),
        ({"a.pkl": pickle.dumps({"keypoints": POSES})}, "holds a dict"),
        ({"a.json": b"[]"}, r"a\.json holds no poses of a known kind"),
        ({"a/1.json": b'{"people": [{}]}'}, r"1\.json is cut short, or holds no pose"),
        ({"a/1.txt": b"1,2,x"}, r"1\.txt is cut short, or holds no pose"),
        ({"a/1.txt": pose_line(POSES[0]), "a/2.txt": pose_line(POSES[0, :9])}, "from 9 to 17"),
        ({"a/1.txt": pose_line(POSES[0]), "a/01.txt": pose_line(POSES[1])}, "both frame 1"),
    ],
)
def test_what_is_no_pose_is_named_and_nothing_is_added(listed, files, cause):
    with pytest.raises(GaitbenchError, match=cause):
        listed(files)
    assert not dataset_names()
