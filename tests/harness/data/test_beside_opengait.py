import pickle
import subprocess
import sys

import cv2
import numpy as np
import pytest

from benchmarks.opengait_pretreatment import differences, pretreat
from gaitbench.protocols.datasets import add, load
from gaitbench.protocols.datasets.walkers import Walkers, write_casia_b_tree
from tests.harness.data.trees import figure, frames_of, walk_files, write
from tests.peers import from_opengait


def test_real_casia_a_has_its_known_counts_and_no_duplicate(casia_a):
    dataset = add(casia_a)
    assert (dataset.name, len(dataset.walks), dataset.info.frames) == ("casia-a", 240, 19_135)
    assert dataset.duplicates.empty


def test_real_casia_c_has_its_known_counts_and_its_one_duplicate(casia_c):
    dataset = add(casia_c)
    assert (dataset.name, len(dataset.walks), dataset.info.frames) == ("casia-c", 476, 30_564)
    ((first, second, _),) = dataset.duplicates.itertuples(index=False)
    pair = dataset.walks.loc[[first, second], ["subject", "condition", "run"]]
    assert pair.to_numpy().tolist() == [["005", "fb", "00"], ["005", "fb", "01"]]


def assert_same_frames(ours, theirs):
    """OpenCV may round a resize differently on another processor, so allow one grey level."""
    assert ours.shape == theirs.shape
    assert np.abs(ours.astype(int) - theirs).max() <= 1


def awkward_frames():
    """Return large, small, soft and lopsided figures, one at the image's edge, and a speck."""
    speck, edge = np.zeros((2, 90, 120), np.uint8)
    speck[20:24, 10:13] = edge[5:85, :9] = 255
    wide = figure(3)
    wide[40:44] = 255
    soft = figure(4) // 2 + np.roll(figure(4), 2, axis=1) // 2
    small = np.pad(figure(2)[::2, ::2], [(0, 45), (0, 60)])
    return [figure(0), figure(1), small, wide, soft, edge, speck]


@pytest.mark.parametrize("height", [64, 128])
def test_alignment_gives_the_recorded_frames_of_opengait(tmp_path, height):
    root = write(tmp_path / "tree", walk_files("001/nm-01/090", awkward_frames()))

    def run(checkout):
        pretreat(checkout, root, tmp_path / "pkl", workers=1, height=height)
        return {"frames": pickle.loads((tmp_path / "pkl/001/nm-01/090/090.pkl").read_bytes())}

    ours = frames_of(load(add(root).name, height=height))
    assert_same_frames(ours, from_opengait(f"aligned-{height}", run)["frames"])


def test_ccpgs_alignment_gives_the_recorded_frames_of_opengait(tmp_path):
    root = write(tmp_path / "tree", walk_files("006/U0_D0/07_0", awkward_frames()))

    def run(checkout):
        options = ["--sil_path", root, "--rgb_path", root, "-o", tmp_path / "pkl"]
        command = [sys.executable, checkout / "datasets/CCPG/organize_ccpg.py", *options]
        subprocess.run(command, check=True, capture_output=True)
        file = tmp_path / "pkl/006/U0_D0/07_0/07_0-aligned-sils.pkl"
        return {"frames": pickle.loads(file.read_bytes())}

    assert_same_frames(frames_of(add(root)), from_opengait("aligned-ccpg", run)["frames"])


# One subject each keeps this quick; 040 has the split walk. benchmarks.ingest compares whole sets.
@pytest.mark.parametrize(("data", "subject"), [("casia_a", "fyc"), ("casia_c", "040")])
def test_real_frames_are_bit_equal(request, opengait, tmp_path, data, subject):
    source = request.getfixturevalue(data) / subject
    pretreat(opengait, source, tmp_path / "pickles", workers=2)
    assert differences(add(source), tmp_path / "pickles") == []


@pytest.mark.parametrize("height", [64, 128])
def test_a_casia_b_tree_with_gaps_and_blank_frames_is_bit_equal(opengait, tmp_path, height):
    source, pickles = tmp_path / "tree", tmp_path / "pickles"
    keys = write_casia_b_tree(source, Walkers(subjects=124, frames=3), subjects=[88])
    (source / "088/nm-03/054").mkdir(exist_ok=True)
    for name in ("nm-01/000/088-nm-01-000-000.png", "nm-03/126/088-nm-03-126-001.png"):
        (source / "088" / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(source / "088" / name, figure(0, (240, 320)) * 0)
    info = add(source).info
    assert info.synthetic
    assert (info.walks, len(keys)) == (101, 101)
    assert min(info.blank_frames, info.empty_walks) >= 2

    pretreat(opengait, source, pickles, workers=2, height=height)
    assert differences(load("casia-b", height=height), pickles) == []

    cv2.imwrite(source / "088/cl-01/090/088-cl-01-090-001.png", figure(0, (240, 320)))
    add(source)
    assert differences(load("casia-b", height=height), pickles) == [f"{source}/088/cl-01/090"]
