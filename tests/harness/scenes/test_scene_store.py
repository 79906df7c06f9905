import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

from gaitbench.harness.data.store.dataset import dataset_info, dataset_names, remove_dataset
from gaitbench.harness.errors import GaitbenchError
from gaitbench.harness.scenes.store.clips import as_rgb
from gaitbench.harness.scenes.store.scene_set import is_scene_set, open_scenes
from gaitbench.protocols import datasets
from tests.harness.scenes.samples import numbers, sequence, video, write

PEAK = """
import pickle, sys, psutil
clip, process = pickle.load(sys.stdin.buffer), psutil.Process()
print(max(process.memory_info().rss for _ in clip.decode()), "pandas" in sys.modules)
"""


def filmed(folder, frames=6, **more):
    video(sequence(folder, frames=0) / "clip.avi", frames, **more)
    return folder


@pytest.mark.parametrize("source", [lambda folder: sequence(folder, frames=6), filmed])
def test_a_clip_outlives_its_source_and_decodes_the_frames_asked_for(tmp_path, source):
    clip = datasets.add(source(tmp_path / "alice")).clip(0)
    shutil.rmtree(tmp_path / "alice")
    assert b"alice" not in pickle.dumps(clip)
    assert numbers(clip.decode()) == [0, 1, 2, 3, 4, 5]
    assert numbers(clip.decode(np.array([1, 2, 5]))) == [1, 2, 5]
    for frames in ([2, 1], [6], [-1]):
        with pytest.raises(ValueError, match="must rise"):
            next(clip.decode(frames))


def test_scene_sets_are_listed_and_removed_like_any_other(tmp_path):
    clip = datasets.add(filmed(tmp_path / "a")).clip(0)
    assert (dataset_names(), is_scene_set("mot")) == (["mot"], True)
    assert (dataset_info("mot").walks, dataset_info("mot").frames) == (1, 6)
    remove_dataset("mot")
    assert (dataset_names(), is_scene_set("mot")) == ([], False)
    with pytest.raises(GaitbenchError, match="gone or damaged"):
        next(clip.decode())


def test_a_failed_add_leaves_the_stored_set_as_it_was(tmp_path):
    source = sequence(tmp_path / "a")
    datasets.add(source)
    write(source / "img1" / "000003.png", b"")
    with pytest.raises(GaitbenchError, match=r"000003.png"):
        datasets.add(source)
    with pytest.raises(GaitbenchError, match="already a data set named mot"):
        datasets.add(sequence(tmp_path / "b"))
    assert numbers(open_scenes("mot").clip(0).decode()) == [0, 1, 2]


def test_a_damaged_table_says_how_to_recover(tmp_path, home):
    datasets.add(sequence(tmp_path / "a"))
    write(next(home.rglob("truth.parquet")), b"")
    with pytest.raises(GaitbenchError, match="data remove mot"):
        open_scenes("mot")


def test_a_worker_decodes_ten_times_the_video_in_the_same_memory(tmp_path):
    peaks = []
    for frames in (30, 300):  # The longer is 69 MB of pixels.
        source = filmed(tmp_path / str(frames), frames, size=(240, 320))
        packed = pickle.dumps(datasets.add(source, name=str(frames)).clip(0))
        run = subprocess.run([sys.executable, "-c", PEAK], input=packed, capture_output=True)
        peak, has_pandas = run.stdout.split()
        assert (len(packed) < 1000, has_pandas) == (True, b"False")
        peaks.append(int(peak))
    assert peaks[1] - peaks[0] < 10 * 2**20


def test_grey_alpha_and_deep_images_become_rgb():
    assert as_rgb(np.full((1, 1), 65535, np.uint16)).tolist() == [[[255, 255, 255]]]
    assert as_rgb(np.array([[[1, 2, 3, 0]]], np.uint8)).tolist() == [[[3, 2, 1]]]
