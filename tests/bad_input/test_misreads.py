"""Files that could be read as something that they are not."""

import os
import pickle
import struct

import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.data.readers.embedding_files import read_embeddings
from gaitbench.harness.files import images
from gaitbench.harness.files.folders import file_at
from gaitbench.harness.files.safe_pickle import load_array
from gaitbench.harness.scenes import masks
from gaitbench.harness.scenes.formats.coco import read_coco_truth
from gaitbench.harness.scenes.formats.mot import read_mot
from tests.harness.data.trees import encode, figure, npy, small_set, zipped
from tests.harness.scenes import samples

WALK = np.stack([figure(seed, (90, 64)) for seed in range(2)])


@pytest.mark.parametrize(
    ("record", "offset", "length"),
    [(b"PK\1\2", 32, 60_000), (b"PK\5\6", 12, 0)],
    ids=["a comment's length", "the list's length"],
)
def test_a_zip_whose_list_hides_files_is_refused(tmp_path, record, offset, length):
    data = bytearray(zipped(small_set()))
    struct.pack_into("<H", data, data.index(record) + offset, length)
    with pytest.raises(GaitbenchError, match="damaged"):
        gaitbench.add_data(samples.write(tmp_path / "a.zip", bytes(data)))


@pytest.mark.parametrize(("name", "save"), [("a.pkl", pickle.dumps), ("a.npy", npy)])
def test_a_second_array_in_one_file_is_not_dropped(tmp_path, name, save):
    samples.write(tmp_path / name, save(WALK) * 2)
    with pytest.raises(GaitbenchError, match="one array"):
        gaitbench.add_data(samples.write(tmp_path / "lab.csv", f"path,subject\n{name},ann"))


def test_one_pickle_cannot_change_how_the_next_is_read(tmp_path):
    set_axes = b"cnumpy.core.numeric\n_frombuffer\n(N(V__defaults__\n((I0\nI2\nI1\nttdtb."
    with pytest.raises(GaitbenchError):
        load_array(file_at(samples.write(tmp_path / "a.pkl", set_axes)))
    loaded = load_array(file_at(samples.write(tmp_path / "b.pkl", pickle.dumps(WALK, 5))))
    assert np.array_equal(loaded, WALK)


def test_an_image_with_nan_is_no_mask():
    with pytest.raises(GaitbenchError, match="NaN"):
        images.decode(encode(np.where(WALK[0], np.nan, 0).astype("f4"), ".tiff"), "a.tiff")


def test_large_numbers_stay_different_labels_and_a_label_is_given_once(tmp_path):
    np.savez(tmp_path / "a.npz", embeddings=np.eye(2), subject=[1e19, 2e19])
    assert read_embeddings(tmp_path / "a.npz", parts_last=False).walks["subject"].is_unique
    np.savez(tmp_path / "a.npz", embeddings=np.eye(2), subject=[1, 2], Subject=[2, 2])
    with pytest.raises(GaitbenchError, match="two arrays named `subject`"):
        read_embeddings(tmp_path / "a.npz", parts_last=False)


def test_the_runs_of_a_smaller_mask_are_refused(tmp_path):
    runs = {"size": [32, 48], "counts": masks.encode(np.eye(16, 24)).decode()}
    with pytest.raises(GaitbenchError, match="make no mask of size"):
        read_coco_truth(samples.coco(tmp_path / "a.json", {"segmentation": runs}))


def test_tracks_from_a_device_or_a_pipe_are_not_taken_for_none():
    with pytest.raises(GaitbenchError, match="not a regular file"):
        read_mot(os.devnull, truth=False)


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ('<frame number="0.5">{}</frame>', "whole number"),
        ('<frame number="0"/><Frame number="1">{}</Frame>', "not in one frame"),
    ],
)
def test_pets_boxes_are_neither_moved_nor_lost(tmp_path, frames, cause):
    samples.image(tmp_path / "View_001" / "1.png")
    person = '<objectlist><object id="1"><box xc="9" yc="9" w="4" h="8"/></object></objectlist>'
    with pytest.raises(GaitbenchError, match=cause):
        gaitbench.add_data(samples.write(tmp_path / "a.xml", f"<a>{frames.format(person)}</a>"))
