"""Damage to the store is an error that names the walk, in this release's stores and the first's."""

import re
import tarfile

import numpy as np
import pandas as pd
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.data.store.dataset import open_dataset
from gaitbench.harness.data.walk_names import walk_names
from gaitbench.harness.scenes.store.scene_set import open_scenes
from gaitbench.runner.doctor.stores import data_sets
from tests.driving import MEAN, submit
from tests.fixtures.make_home import HERE, _add_files
from tests.harness.data.trees import given


def flip(path, *places, bit=0):
    data = bytearray(path.read_bytes())
    for place in places:
        data[place] ^= 1 << bit
    path.write_bytes(data)


def flip_in_blocks(name, rows):
    path = open_dataset(name).blocks.path
    index, rng = pd.read_parquet(path.with_name("index.parquet")), np.random.default_rng(0)
    flip(path, *(rng.integers(index["start"][row], index["end"][row]) for row in rows), bit=3)


def problems():
    return [str(found) for found in data_sets() if isinstance(found, GaitbenchError)]


def check_200_flips(name, *, checksums):
    before = open_dataset(name)
    frames = [walk.unpack(64) for walk in before.packed(range(200))]
    if not checksums:
        index = before.blocks.path.with_name("index.parquet")
        pd.read_parquet(index).drop(columns="checksum").to_parquet(index)
    assert not problems()
    flip_in_blocks(name, range(200))
    dataset, found = open_dataset(name), []
    for row, walk in enumerate(walk_names(dataset.walks)[:200]):
        try:
            # Without checksums, a flip that changes no pixel is no damage.
            assert np.array_equal(dataset.packed([row])[0].unpack(64), frames[row])
        except GaitbenchError as error:
            found.append(f"the walk {walk} in {name} is damaged" in str(error))
    assert all(found)
    assert len(found) >= (200 if checksums else 180)
    assert f"In all, {len(found)} are damaged" in problems()[0]
    assert dataset.packed(range(200, len(dataset.walks)))


@pytest.mark.parametrize("checksums", [True, False])
def test_one_flipped_bit_in_each_of_200_blocks_is_found(walkers, checksums):
    check_200_flips("walkers", checksums=checksums)


@pytest.mark.parametrize("checksums", [True, False])
def test_the_same_on_casia_a(casia_a, checksums):
    gaitbench.add_data(casia_a)
    check_200_flips("casia-a", checksums=checksums)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_run_names_the_walk_and_does_not_blame_the_model(walkers, model, workers):
    submit("gei")  # After this, nothing reads the blocks before the model needs them.
    flip_in_blocks("walkers", [449])
    walk = walk_names(open_dataset("walkers").walks)[449]
    with pytest.raises(GaitbenchError, match=f"{walk} in walkers is damaged.*data remove") as error:
        gaitbench.submit(model(MEAN), "walkers/per-view", workers=workers)
    assert not re.search("MeanSilhouette|debug|itself failed", str(error.value))
    assert set(gaitbench.results()["submission"]) == {"gei"}


@pytest.fixture(params=["this release", "the first release"])
def lab(request, tmp_path, monkeypatch):
    """The home has `lab`, one walk with every input, and `mot`, one clip."""
    monkeypatch.chdir(tmp_path)
    if request.param == "this release":
        _add_files()
        given("lab", ["masks"])
    else:
        with tarfile.open(HERE / "home-0.1.0.tar.xz") as archive:
            archive.extractall(tmp_path, filter="data")


@pytest.mark.parametrize(
    ("kind", "pattern"),
    [("pose", "poses-*/blocks"), ("rgb", "rgb-1/blocks"), ("masks", "masks-1/*.arrow")],
)
def test_every_input_is_checked(lab, home, kind, pattern):
    (path,) = home.glob(f"data/lab/*/{pattern}")
    assert not problems()
    zstd = b"\x28\xb5\x2f\xfd"
    flip(path, path.read_bytes().index(zstd) + 90 if kind == "masks" else 300)
    with pytest.raises(GaitbenchError, match=r"the walk 001\S* in lab is damaged"):
        given("lab", [kind])
    assert "the walk 001" in problems()[0]
    assert given("lab", ["silhouettes"]).silhouettes.any()


def test_a_scene_is_checked(lab, home, no_mlflow):
    (path,) = home.glob("data/mot/*/media/*")
    flip(path, 200)
    message = f"the scene {open_scenes('mot').items['name'][0]} in mot is damaged"
    with pytest.raises(GaitbenchError, match=message):
        submit("background", "mot/segmentation")
    assert message in problems()[0]


def test_a_scene_is_checked_whoever_decodes_it_and_not_before(lab, home):
    (path,) = home.glob("data/mot/*/media/*")
    next(open_scenes("mot").clip(0).decode())
    flip(path, 200)
    clip = open_scenes("mot").clip(0)
    with pytest.raises(GaitbenchError, match="in mot is damaged"):
        next(clip.decode())


def test_a_changed_label_is_found(walkers, home):
    (path,) = home.glob("data/walkers/*/walks.parquet")
    flip(path, path.read_bytes().index(b"001") + 2, bit=1)
    with pytest.raises(GaitbenchError, match="is damaged"):
        open_dataset("walkers")


def test_damaged_fingerprints_are_worked_out_again(walkers, home):
    board = set(submit("gei")["board"])
    (path,) = home.glob("data/walkers/*/64/fingerprints-1")
    flip(path, 100, bit=7)
    assert set(submit("gei")["board"]) == board
