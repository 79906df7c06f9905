import json
import subprocess
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest

import gaitbench
from benchmarks import opengait_evaluator
from gaitbench import GaitbenchError
from gaitbench.harness.execution.messages import Outputs
from gaitbench.protocols.datasets import add, add_inputs
from gaitbench.protocols.protocol import one_protocol
from tests.harness.data.trees import encode, figure, given, pose_line, skeletons, slow_align, write
from tests.peers import from_opengait

WALKS = {
    "train/00001/4XPn5Z28": ("00001train", "train"),
    "train/00001/5TXe8svE": ("00001train", "train"),
    "test/gallery/00001/t16VLaQf": ("00001", "probe"),
    "test/gallery/00001/79XJefi8": ("00001", "gallery"),
    "test/gallery/00002/Zaaaaaaa": ("00002", "gallery"),
    "test/gallery/00002/aZZZZZZZ": ("00002", "probe"),
    "test/probe/01DdvEHX": ("", ""),
    "test/probe/01dDVehx": ("", ""),
}


def frames(seed):
    """Return frames that come aligned: one is blank, and none is in the middle."""
    aligned = np.stack([slow_align(figure(3 * seed + k))[:, 4:48] for k in range(3)])
    aligned[1] = 0
    return aligned


@pytest.fixture
def release(tmp_path):
    files = {}
    for seed, walk in enumerate(WALKS):
        files[f"{walk}_gei.png"] = encode(frames(seed)[0])
        for number, (frame, pose) in enumerate(zip(frames(seed), skeletons(seed), strict=True), 1):
            files[f"{walk}/{number:05d}.png"] = encode(frame)
            files[f"{walk}/{number:05d}_2d_pose.txt"] = pose_line(pose)
            files[f"{walk}/{number:05d}_3d_pose.txt"] = pose_line(pose * 99)
    return write(tmp_path / "GREW", files)


def assert_whole(name):
    walks = gaitbench.show_data(name, quiet=True).table
    assert len(walks) == len(WALKS)
    for seed, (path, (subject, _)) in enumerate(WALKS.items()):
        (row,) = walks.index[(walks["run"] == path[-8:]) & (walks["subject"] == subject)]
        walk = given(name, ["silhouettes", "pose"], row)
        np.testing.assert_array_equal(walk.pixels, frames(seed))
        np.testing.assert_array_equal(walk.pose, skeletons(seed))
    return walks


def test_the_release_is_read_as_it_is_and_its_unlabelled_probes_are_not_scored(release):
    notes = add_inputs(add(release).name, release).info.notes()
    assert sum("2 walks are the competition's probes" in note for note in notes) == 1
    walks = assert_whole("grew")
    assert dict(zip(walks["run"], walks["role"], strict=True)) == {
        path[-8:]: role for path, (_, role) in WALKS.items()
    }
    applied = one_protocol("grew/local").over(walks, None)
    assert not applied.complete()
    assert not applied.audit.warnings
    used = np.union1d(applied.split.train, applied.split.test)
    assert walks.drop(used)["run"].tolist() == ["01DdvEHX", "01dDVehx"]


def test_a_folder_of_probes_alone_is_not_taken_for_grew(release):
    with pytest.raises(GaitbenchError, match="Found no walks"):
        add(release / "test/probe")


def test_opengaits_pickles_hold_the_same_walks(opengait, release, tmp_path):
    def run(script, source, target, *options):
        paths = ["--input_path", tmp_path / source, "--output_path", tmp_path / target]
        command = [sys.executable, opengait / "datasets" / script, *paths, *options]
        subprocess.run(command, check=True, capture_output=True, cwd=tmp_path)

    for kind, options in (("", []), ("_pose", ["--pose"])):
        run(f"GREW/rearrange_GREW{kind}.py", "GREW", f"links{kind}")
        run("pretreatment.py", f"links{kind}", f"pkl{kind}", "-d", "GREW", "-n", "1", *options)
    add_inputs(add(tmp_path / "pkl").name, tmp_path / "pkl_pose")
    walks = assert_whole("grew")
    theirs = {path.name for path in (tmp_path / "pkl").glob("*/01/*")}
    assert set(walks["run"][walks["role"] == "gallery"]) == theirs


def test_local_agrees_with_opengaits_evaluator_and_its_subjects():
    def count(checkout):
        lists = json.loads((checkout / "datasets/GREW/GREW.json").read_text())
        subjects = {*lists["TRAIN_SET"], *lists["TEST_SET"]} - {"probe"}
        return {"subjects": len(subjects), "tested": len(lists["TEST_SET"]) - 1}

    counts, protocol = from_opengait("subjects-grew", count), one_protocol("grew/local")
    assert protocol.entry.complete.subjects == counts["subjects"]
    assert protocol.kind.walks == 2 * counts["tested"]

    subjects = [f"{subject:05d}" for subject in range(1, 301)]
    types = {"gallery": "01", "probe": "02", "": "03"}
    walks = pd.DataFrame(product(subjects, types), columns=["subject", "role"])
    walks = walks.assign(condition="", run=walks.index.astype(str), view="")
    rng = np.random.default_rng(0)
    embeddings = rng.normal(size=(300, 2, 6)).repeat(3, axis=0) + rng.normal(size=(900, 2, 6))
    walks.loc[walks["role"] == "", "subject"] = ""
    split = protocol.over(walks, None).split
    outputs = [Outputs(embeddings, split.test, "euclidean")]
    card = protocol.kind.score(walks, split, outputs)
    data = {
        "embeddings": embeddings.transpose(0, 2, 1),
        "labels": walks["subject"].tolist(),
        "types": walks["role"].map(types).tolist(),
    }

    def evaluate(checkout):
        return opengait_evaluator.load(checkout).evaluate_real_scene(data, "GREW")

    theirs = from_opengait("grew", evaluate)
    for rank in (1, 5):
        expected = theirs[f"scalar/test_accuracy/Rank-{rank}"]
        assert 2 < expected < 98
        assert 100 * card.metrics[f"rank{rank}"].value == pytest.approx(expected, abs=0.00501)
