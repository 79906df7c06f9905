"""What pose estimators really write: YOLO's labels, AlphaPose's JSON, GaitGraph's CSV, crowds."""

import json

import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.data.modalities.skeletons.joints import LAYOUTS
from gaitbench.harness.data.readers.skeletons.pose_files import read_copies
from gaitbench.harness.files.folders import file_at, folder_at
from gaitbench.protocols.datasets import add, add_inputs
from tests.harness.data.trees import figure, given, npy, walk_files, write, zipped

COCO = LAYOUTS["coco-17"]
LEVELS = np.array([100, 96, 96, 98, 98, *np.repeat([140, 190, 235, 240, 315, 390], 2)])
SWINGS = np.array([0] * 7 + [-15, 15, -25, 25, 0, 0, 18, -18, 30, -30])
PICTURE = np.array([640, 480, 1])


def person(start, speed=4, frames=12, swing=1):
    """Return a figure of 300 pixels that moves to the right, in numbers that text holds exactly."""
    time = np.arange(frames)[:, None]
    x = start + speed * time + np.round(swing * SWINGS * np.sin(time / 3)) + np.arange(17) % 3
    return np.dstack([x, LEVELS + 0 * x, np.full(x.shape, 0.75)])


def standing(place, frames=12):
    return person(place, speed=0, frames=frames, swing=0)


def words(*numbers, separator=" "):
    return separator.join(f"{number:g}" for number in np.hstack([np.ravel(n) for n in numbers]))


def yolo_line(pose, width=3, extra=()):
    shares = pose / PICTURE
    low, high = shares[:, :2].min(axis=0), shares[:, :2].max(axis=0)
    return words(0, (low + high) / 2, high - low, shares[:, :width], extra) + "\n"


def table(walks, separator=","):
    header = ["image_name", *(f"{j}_{axis}" for j in COCO for axis in ("x", "y", "conf"))]
    rows = [
        f"./{folder}/{number:06d}.jpg{separator}{words(pose, separator=separator)}"
        for folder, frames in walks.items()
        for number, people in enumerate(frames, 1)
        for pose in people
    ]
    return "\n".join([separator.join(header), *rows, ""])


def alphapose(frames):
    people = [(n, pose) for n, people in enumerate(frames, 1) for pose in people]
    rows = [{"image_id": f"{n}.jpg", "keypoints": p.ravel().tolist()} for n, p in people]
    return json.dumps(rows)


def per_frame(suffix, text):
    return lambda frames: {f"a/c_{n}.{suffix}": text(each) for n, each in enumerate(frames, 1)}


def listing(outer, inner):
    return lambda people: json.dumps({outer: [{inner: p.ravel().tolist()} for p in people]})


FORMATS = {
    "openpose": per_frame("json", listing("people", "pose_keypoints_2d")),
    "cmu": per_frame("json", listing("bodies", "joints")),
    "yolo": per_frame("txt", lambda people: "".join(map(yolo_line, people))),
    "lines": per_frame("txt", lambda people: "\n".join(map(words, people))),
    "alphapose": lambda frames: {"a": alphapose(frames)},
    "alphapose's folder": lambda frames: {"a/alphapose-results.json": alphapose(frames)},
    "gaitgraph": lambda frames: {"a": table({"clip": frames})},
}


def saved(root, files):
    return write(root, {n: t.encode() if isinstance(t, str) else t for n, t in files.items()})


def read(root, files):
    path = saved(root, files) / "a"
    return read_copies([folder_at(path) if path.is_dir() else file_at(path)])


def added(root, files, **options):
    (name,) = {name.split("/")[0] for name in files}
    manifest = saved(root / "lab", files | {"manifest.csv": f"subject,pose\nann,{name}"})
    return " ".join(add(manifest, **options).info.notes())


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_follows_the_walker_past_a_bystander(tmp_path, name):
    walker, bystander = person(100, speed=10, frames=30), standing(250, 30)
    rng = np.random.default_rng(0)
    frames = [list(rng.permutation(people)) for people in zip(walker, bystander, strict=True)]
    frames[0] = frames[14] = frames[15] = [bystander[0]]  # The walker is late, and then hidden.
    frames[20].append(walker[20] + (9, 0, 0))  # A second detection of the walker.
    poses = read(tmp_path, FORMATS[name](frames))
    kept = np.delete(np.arange(30), [0, 14, 15])
    scale = PICTURE if name == "yolo" else 1
    np.testing.assert_allclose(poses.values, walker[kept] / scale, rtol=1e-5)
    assert poses.numbering.numbers[poses.numbering.kept].tolist() == (kept + 1).tolist()
    assert (poses.others, poses.unsure) == (31, False)


def test_a_walker_on_a_treadmill_is_told_from_a_restless_bystander(tmp_path):
    walker = person(100, speed=0, frames=40)
    bystander = standing(400, 40) + np.random.default_rng(0).normal(0, 1, (40, 17, 3)) * (1, 1, 0)
    poses = read(tmp_path, FORMATS["openpose"](zip(bystander, walker, strict=True)))
    np.testing.assert_array_equal(poses.values, walker)


def test_a_distant_passer_by_is_not_taken_for_a_walker_who_stays_in_the_middle(tmp_path):
    walker, passer = person(300, speed=0, frames=20), person(0, 12, 20) / (4, 4, 1)
    poses = read(tmp_path, FORMATS["openpose"](zip(passer, walker, strict=True)))
    np.testing.assert_array_equal(poses.values, walker)


def test_two_who_cross_are_not_swapped_and_the_doubt_is_reported(tmp_path):
    faster, slower = person(100, speed=12, frames=24), person(360, speed=-10, frames=24)
    said = added(tmp_path, FORMATS["openpose"](zip(slower, faster, strict=True)))
    np.testing.assert_array_equal(given("lab", ["pose"]).pose, faster)
    assert "24 poses of others were left out" in said
    assert "Check who the walker is in 1 walk" in said


def test_ou_mvlps_walker_is_followed_when_the_order_of_people_changes(tmp_path):
    walker, bystander = (each[:, [*range(17), 0]] for each in (person(100), standing(560)))
    pairs = enumerate(zip(walker, bystander, strict=True))
    text = listing("people", "pose_keypoints_2d")
    files = {f"00001/090_00/{n:04d}_keypoints.json": text(p[:: (-1) ** n]) for n, p in pairs}
    assert "12 poses of others were left out" in " ".join(add(saved(tmp_path, files)).info.notes())
    np.testing.assert_array_equal(given("ou-mvlp-pose", ["pose"]).pose, walker)


def test_yolos_box_is_not_taken_for_a_joint(tmp_path):
    said = added(tmp_path, FORMATS["yolo"](person(100)[:, None]))
    walk = given("lab", ["pose"])
    assert walk.joint_layout == "coco-17"
    assert walk.pose[0, walk.joints.index("left_ankle"), 1] == 0.8125
    assert "The coordinates run from 0 to 1" in said


@pytest.mark.parametrize("joints", [13, 17])
@pytest.mark.parametrize(
    ("width", "extra"), [(3, []), (3, [0.9]), (3, [0.9, 7]), (2, []), (2, [0.9])]
)
def test_yolos_scores_and_track_ids_are_no_joints(tmp_path, joints, width, extra):
    poses = person(100)[:, -joints:]
    files = per_frame("txt", lambda pose: yolo_line(pose, width, extra))(poses)
    found = read(tmp_path, files).values
    np.testing.assert_allclose(found[..., :width], (poses / PICTURE)[..., :width], rtol=1e-5)


def test_as_many_numbers_as_yolo_writes_can_be_a_size_and_eighteen_joints(tmp_path):
    poses = person(100)[:, [*range(17), 0]]
    files = per_frame("txt", lambda pose: words(640, 480, pose, separator=","))(poses)
    np.testing.assert_array_equal(read(tmp_path, files).values, poses)


def test_alphaposes_results_are_added_by_themselves(tmp_path):
    poses = person(100, frames=5)
    root = saved(tmp_path / "d", {"alphapose-results.json": alphapose(poses[:, None])})
    row = gaitbench.add_data(root / "alphapose-results.json", quiet=True).iloc[0]
    assert (row["name"], row["count"], row["frames"]) == ("alphapose", 1, 5)
    np.testing.assert_array_equal(given("alphapose", ["pose"]).pose, poses)


CASIA = [f"{subject}-nm-{run}-090" for subject in ("075", "076") for run in ("01", "05")]
WALKS = {name: person(100 + 9 * k, frames=3)[:, None] for k, name in enumerate(CASIA)}
CSV = table(WALKS)
HEADER, *ROWS = CSV.splitlines()
SEMICOLONS = table(WALKS, ";").replace("0.75", "0,75")
REVERSED = "\n".join(",".join(line.split(",")[::-1]) for line in [HEADER, *ROWS[::2], *ROWS[1::2]])


@pytest.mark.parametrize(
    ("path", "files"),
    [
        ("t.csv", {"t.csv": CSV, "other.csv": table({"077-nm-01-090": WALKS[CASIA[0]]})}),
        ("t.csv", {"t.csv": "\ufeffPoses\r\n\r\n" + SEMICOLONS.replace("\n", "\r\n")}),
        ("t.csv", {"t.csv": REVERSED}),
        ("", {"all.csv": CSV, "some.csv": "\n".join([HEADER, *ROWS[:3]])}),
        ("d.zip", {"d.zip": zipped({"t.csv": CSV.strip().encode(), "u.txt": b"after it"})}),
    ],
)
def test_gaitgraphs_table_is_casia_bs_poses(tmp_path, path, files):
    dataset = add(saved(tmp_path / "d", files) / path)
    assert (dataset.name, len(dataset.walks), dataset.info.notes()) == ("casia-b-pose", 4, [])
    assert dataset.walks.iloc[3, :4].tolist() == ["076", "nm", "05", "090"]
    walk = given(dataset.name, ["pose"], row=3)
    np.testing.assert_array_equal(walk.pose, WALKS[CASIA[3]][:, 0])
    assert walk.joint_layout == "coco-17"


def test_gaitgraphs_table_joins_silhouettes_by_frame_number(tmp_path):
    add(write(tmp_path / "s", walk_files("075/nm-01/090", [figure(n) for n in range(3)])))
    empty = ROWS[1].partition(",")[0]
    root = saved(tmp_path / "p", {"t.csv": CSV.replace(ROWS[1], empty)})
    add_inputs("casia-b", root / "t.csv")
    walk = given("casia-b", ["silhouettes", "pose"])
    np.testing.assert_array_equal(walk.pose, WALKS[CASIA[0]][[0, 2], 0])


def test_a_table_of_unknown_walks_is_refused_for_its_names(tmp_path):
    with pytest.raises(GaitbenchError, match="fit no known data set"):
        add(saved(tmp_path, {"t.csv": table({"clip": WALKS[CASIA[0]]})}) / "t.csv")


ONE = person(100)[0]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a/1.txt": "0 0.5 0.5 0.2 0.6"}, "no joints inside its boxes"),
        ({"a/1.txt": yolo_line(ONE), "a/2.txt": yolo_line(ONE)[:90]}, r"2\.txt is cut short"),
        ({"a/1.txt": words(ONE).encode("utf-16")}, "not UTF-8"),
        ({"a": alphapose([[ONE]] * 2)[:-9]}, "cut short, or holds no pose"),
        ({"a": alphapose([[ONE]] * 2).replace("2.jpg", "b_1.jpg")}, "both frame 1"),
        ({"a": alphapose([[ONE]]).replace("1.jpg", "ann.jpg")}, "order of its frames is unknown"),
        ({"a": CSV}, "the images of 4 folders"),
        ({"a": "\n".join([HEADER, ROWS[0][:-9]])}, r"the row of \./075-nm-01-090/000001\.jpg"),
        ({"a": "\n".join([HEADER.replace("nose_y", "n"), ROWS[0]])}, "no column `nose_y`"),
    ],
)
def test_the_true_cause_is_given(tmp_path, files, cause):
    with pytest.raises(GaitbenchError, match=cause):
        read(tmp_path, files)


def test_joints_that_a_file_names_are_not_renamed(tmp_path):
    with pytest.raises(GaitbenchError, match=r"the joints nose, .* but --joints names others"):
        added(tmp_path, {"a": table({"c": [[ONE]]})}, joints=",".join("abcdefghijklmnopq"))


def test_seventeen_joints_in_another_order_are_reported(tmp_path):
    assert "another order" not in added(tmp_path, {"a.npy": npy(person(100))})
    human36m = [11, 12, 14, 16, 11, 13, 15, 11, 5, 0, 1, 5, 7, 9, 6, 8, 10]
    assert "another order" in added(tmp_path, {"a.npy": npy(person(100)[:, human36m])})
