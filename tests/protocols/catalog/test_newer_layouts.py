"""The data sets with several inputs, on generated trees that have the releases' names."""

import json
import pickle
import subprocess
import sys
from itertools import product

import cv2
import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.protocols.datasets import add
from tests.driving import MEAN
from tests.harness.data.trees import (
    encode,
    figure,
    frames_of,
    given,
    skeletons,
    slow_align,
    tarred,
    under,
    walk_files,
    write,
    zipped,
)
from tests.protocols.entries import entries_of

LABELS = ["subject", "condition", "run", "view"]
RNG = np.random.default_rng(0)


def silhouettes(seed=0, frames=3):
    return np.stack([slow_align(figure(10 * seed + frame)) for frame in range(frames)])


def body_parts(masks):
    """Give each band of rows a label from 1 to 11."""
    bands = 1 + np.arange(masks.shape[-2]) * 11 // masks.shape[-2]
    return np.uint8((masks > 127) * bands[:, None])


def depths(frames):
    pictures = np.zeros((frames, 3, 64, 64), np.uint8)
    pictures[:, 2] = silhouettes(5, frames)
    return pictures


def clouds(frames):
    return [RNG.normal(size=(200 + frame, 3)) for frame in range(frames)]


def photographs(frames, side=64):
    return RNG.integers(40, 255, (frames, 3, side, side), np.uint8)


def pickled(arrays):
    return {f"{path}.pkl": pickle.dumps(array) for path, array in arrays.items()}


def labels_of(dataset):
    return dataset.walks[LABELS].to_numpy().tolist()


def sustech1k_walk(camera, lidar):
    return {
        "LiDAR-PCDs": clouds(lidar),
        "LiDAR-PCDs_depths": depths(lidar),
        "LiDAR-PCDs_sils": silhouettes(1, lidar),
        "Camera-Pose": skeletons(0, camera),
        "Camera-Ratios-HW": np.tile([200, 80], (camera, 1)),
        "Camera-RGB_raw": photographs(camera),
        "Camera-Sils_aligned": silhouettes(2, camera),
        "Camera-Sils_raw": silhouettes(3, camera),
    }


@pytest.mark.parametrize(("layout", "sync"), [(None, ""), ("sustech1k-sync", "sync-")])
def test_sustech1k_gives_its_five_inputs_of_sixteen_pickles(tmp_path, layout, sync):
    copies = {"": sustech1k_walk(6, 3), "sync-": sustech1k_walk(2, 2)}
    named = [(f"{key}000-{name}", array) for key in copies for name, array in copies[key].items()]
    arrays = {f"0007/00-nm/000/{n:02d}-{name}": array for n, (name, array) in enumerate(named)}
    dataset = add(write(tmp_path, {"d.zip": zipped(pickled(arrays))}) / "d.zip", layout=layout)
    name, held = dataset.name, copies[sync]
    assert name == (layout or "sustech1k")
    assert (dataset.info.form == "silhouettes") == (not sync)
    np.testing.assert_array_equal(frames_of(dataset), held["Camera-Sils_aligned"])
    np.testing.assert_array_equal(given(name, ["depth"]).depth, held["LiDAR-PCDs_depths"])
    np.testing.assert_array_equal(given(name, ["pose"]).pose, held["Camera-Pose"])
    np.testing.assert_allclose(given(name, ["points"]).points[1], held["LiDAR-PCDs"][1], 1e-6)
    colour = given(name, ["rgb"]).raw_rgb
    np.testing.assert_array_equal(colour, held["Camera-RGB_raw"].transpose(0, 2, 3, 1))
    assert "Left out 10 pickles" in " ".join(dataset.info.notes())
    assert "also holds poses" not in " ".join(dataset.info.notes())


def test_ccgr_mini_has_silhouettes_parsing_and_poses(tmp_path):
    arrays = {"sil": silhouettes(), "par": body_parts(silhouettes()), "pose": skeletons(0)}
    walks = ["601/BGCRCLSU1/45_1.avi", "7/NM2/112_5_3.avi", "1000/CL1/over.avi"]
    files = {f"{w}/{w.split('/')[2]}{key}-1": arrays[key] for w, key in product(walks, arrays)}
    dataset = add(write(tmp_path / "d", pickled(files)))
    assert dataset.name == "ccgr-mini"
    assert ["7", "NM2", "", "112_5_3.avi"] in labels_of(dataset)
    walk = given("ccgr-mini", ["silhouettes", "parsing", "pose"], row=2)
    np.testing.assert_array_equal(walk.pixels, arrays["sil"][..., 10:54])
    np.testing.assert_array_equal(walk.parsing, arrays["par"][..., 10:54])
    np.testing.assert_array_equal(walk.pose, arrays["pose"])


@pytest.mark.parametrize("path", ["{0}/{0}", "{0}"], ids=["released", "rearranged"])
def test_freegait_has_points_and_smpl(tmp_path, path):
    arrays = {"lidar": clouds(3), "smpl": RNG.normal(size=(3, 85)), "image": silhouettes()}
    files = {f"0001/devid_3/seq_00_new/{path.format(key)}": arrays[key] for key in arrays}
    dataset = add(write(tmp_path / "d", pickled(files)))
    assert (dataset.name, labels_of(dataset)) == (
        "freegait",
        [["0001", "", "seq_00_new", "devid_3"]],
    )
    walk = given("freegait", ["points", "smpl"])
    assert [len(cloud) for cloud in walk.points] == [200, 201, 202]
    np.testing.assert_allclose(walk.smpl, arrays["smpl"], 1e-6)
    assert "such as image.pkl" in " ".join(dataset.info.notes())


def test_gait3ds_trees_are_told_apart_by_their_contents(tmp_path):
    walk, masks = "0002/camid3_videoid2/seq0", np.stack([figure(seed) for seed in range(3)])
    smpl = RNG.normal(size=(3, 85))
    root = write(
        tmp_path / "d",
        walk_files(f"2D_Silhouettes/{walk}", masks)
        | walk_files(f"2D_Parsings/{walk}", body_parts(masks))
        | pickled({f"smpls/{walk}/seq0": smpl}),
    )
    whole = add(root)
    assert (whole.name, sorted(whole.info.inputs)) == ("gait3d", ["parsing", "smpl"])
    assert not whole.info.stray_images
    np.testing.assert_array_equal(frames_of(whole), silhouettes())
    np.testing.assert_allclose(given("gait3d", ["smpl"]).smpl, smpl, 1e-6)
    parsing = given("gait3d", ["parsing"]).parsing
    assert np.unique(parsing).tolist() == list(range(12))

    alone = add(root / "2D_Parsings")
    assert (alone.name, alone.info.silhouettes) == ("gait3d-parsing", False)
    add(write(tmp_path / "pkl", pickled({f"{walk}/seq0": parsing})), name="pickled")
    for name in ("gait3d-parsing", "pickled"):
        np.testing.assert_array_equal(given(name, ["parsing"]).parsing, parsing)
    add(root / "2D_Silhouettes", name="joined")
    gaitbench.add_data(root / "smpls", to="joined")
    assert given("joined", ["silhouettes", "smpl"]).smpl.shape == (3, 85)


def casia_e_files():
    files = {}
    for take, frames in (("1", 6), ("2", 5)):
        for frame in range(frames):
            path = f"forTrain/201/H/scene3_s/bg/090/{take}/{frame + 1:05d}.jpg"
            files[path] = encode(figure(frame, (128, 128)), ".jpg")
    return files


def test_casia_e_is_resized_and_not_aligned(tmp_path):
    files = casia_e_files()
    dataset = add(write(tmp_path / "d", files))
    assert (dataset.name, labels_of(dataset)) == ("casia-e", [["201", "bg", "H-scene3_s-1", "090"]])
    assert dataset.info.empty_walks == 1
    read = (cv2.imread(tmp_path / "d" / path, cv2.IMREAD_GRAYSCALE) for path in list(files)[:6])
    expected = np.stack([cv2.resize(frame, (64, 64)) for frame in read])
    np.testing.assert_array_equal(frames_of(dataset), expected)
    write(tmp_path / "pkl", pickled({"201/H-scene3_s-bg-1/090/090": expected}))
    assert labels_of(add(tmp_path / "pkl", name="pickled")) == labels_of(dataset)


def test_casia_e_is_bit_equal_to_opengaits_script(opengait, tmp_path):
    zips = dict.fromkeys(["val501-614.zip", "test615-1014.zip"], zipped({"notes.txt": b""}))
    root = write(tmp_path / "d", zips)
    write(root, {"train001-500.zip": zipped({"201.tar": tarred(casia_e_files(), "")})})
    command = [sys.executable, opengait / "datasets/CASIA-E/extractor.py", "-b", root, "-o"]
    subprocess.run([*command, tmp_path / "out"], check=True, capture_output=True)
    ours, theirs = add(root), add(tmp_path / "out/opengait", name="theirs")
    same = [*LABELS, "digest"]
    assert ours.walks[same].equals(theirs.walks[same])


def test_casia_b_star_has_a_marked_board_and_casia_bs_people(tmp_path, model, no_mlflow):
    arrays = {}
    for seed, (subject, run) in enumerate(product(["001", "075", "076"], ["01", "05"])):
        walk = f"{subject}/nm-{run}/090/090"
        arrays[f"{walk}-aligned-sils"] = silhouettes(seed)[..., 10:54]
        arrays[f"{walk}-sils"] = silhouettes(seed).repeat(2, 1).repeat(2, 2)
        arrays[f"{walk}-rgbs"], arrays[f"{walk}-ratios"] = photographs(3, 128), np.full(3, 0.4)
    dataset = add(write(tmp_path / "d", pickled(arrays)))
    assert (dataset.name, list(dataset.info.inputs)) == ("casia-b-star", ["rgb"])
    (entry,) = entries_of(model(MEAN), "casia-b-star/lt")
    assert (entry.board.form, entry.board.published) == (["resegmented-silhouettes"], [])
    for text in ("casia-b", "CASIA-B*", "casia-b-star"):
        file = model(f"{MEAN}    trained_on = [{text!r}]")
        with pytest.raises(GaitbenchError, match="overlap the test subjects"):
            entries_of(file, "casia-b-star/lt")


@pytest.mark.parametrize(
    ("gallery", "probe"),
    [
        ("gallery/00007/00/{}", "probe_phase1/00/{}"),
        ("00007/00/{}", "probe/00/{}"),
        ("0507/{}/default", "probe/{}/default"),
    ],
    ids=["released", "rearranged", "2022"],
)
@pytest.mark.parametrize("layout", [None, "hid"])
def test_hids_pickles_are_read_with_their_video_ids(tmp_path, gallery, probe, layout):
    paths = [gallery.format("gVideo01"), probe.format("pVideo01")]
    files = pickled({f"{path}/walk": silhouettes(seed) for seed, path in enumerate(paths)})
    dataset = add(write(tmp_path / "d", files), layout=layout)
    assert dataset.name == "hid"
    assert dataset.walks[["run", "role"]].to_numpy().tolist() == [
        ["pVideo01", ""],
        ["gVideo01", "gallery"],
    ]
    upload = gaitbench.predict("gei", "hid", tmp_path / "out.csv", format="hid", workers=0)
    assert upload.read_text() == f"videoID,label\npVideo01,{dataset.walks['subject'][1]}\n"


@pytest.fixture
def own_tree(tmp_path):
    """Each person's walks are nearly the same. The file names say nothing."""
    arrays = {}
    for (seed, name), kind in product(enumerate(["ann", "bo", "cy"]), ["day-1", "day-2"]):
        walk = np.roll(silhouettes(seed), kind == "day-2", axis=2)
        inputs = {"a": body_parts(walk), "b": walk, "c": skeletons(seed), "d": np.arange(3)}
        arrays |= under(f"{name}/{kind}/side", inputs)
    return write(tmp_path / "My Lab", pickled(arrays))


def test_any_tree_of_pickles_is_added_with_the_layout_opengait(own_tree):
    with pytest.raises(GaitbenchError, match="--layout opengait"):
        add(own_tree)
    dataset = add(own_tree, layout="opengait")
    assert (dataset.name, sorted(dataset.info.inputs)) == ("my-lab", ["parsing", "pose"])
    assert labels_of(dataset)[1] == ["ann", "day-2", "", "side"]
    np.testing.assert_array_equal(frames_of(dataset), silhouettes())
    assert "Left out 6 pickles" in " ".join(dataset.info.notes())


@pytest.mark.parametrize(
    ("lists", "roles"),
    [
        ({}, "gallery probe gallery probe"),
        ({"PROBE_SET": ["bo-day-1-side", "cy-day-2-side"]}, "probe gallery gallery probe"),
        ({"GALLERY_SET": ["bo-day-2-side", "cy-day-2-side"]}, "probe gallery probe gallery"),
    ],
)
def test_with_a_split_file_it_is_scored_at_once(own_tree, model, no_mlflow, lists, roles):
    split = own_tree.with_name("lists.json")
    split.write_text(json.dumps({"TRAIN_SET": ["ann"], "TEST_SET": ["bo", "cy"]} | lists))
    dataset = add(own_tree, layout="opengait", name="lab", split=split)
    assert dataset.walks["role"].tolist() == ["train", "train", *roles.split()]
    (entry,) = entries_of(model(MEAN), "lab")
    assert (entry.first.protocol, entry.estimate("rank1").value) == ("lab/gallery-probe", 1)
