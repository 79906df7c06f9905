import errno
import json
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gaitbench.harness.data.packed_walk import pack
from gaitbench.harness.data.store.dataset import dataset_names, open_dataset, remove_dataset
from gaitbench.harness.errors import GaitbenchError
from gaitbench.protocols.datasets import add, add_walkers, generated, load
from gaitbench.protocols.datasets.walkers import Walkers
from tests.harness.data.trees import (
    content,
    encode,
    figure,
    frames_of,
    listing,
    slow_align,
    small_set,
    walk_files,
    write,
    zipped,
)

TINY = Walkers(subjects=2, views=(90,), runs=(1, 0, 0), frames=4)


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "source", small_set())


def test_a_packed_walk_survives_pickling_and_is_cut_about_the_centre():
    frames = np.random.default_rng(0).integers(256, size=(3, 64, 64), dtype=np.uint8)
    walk = pickle.loads(pickle.dumps(pack(frames)))
    np.testing.assert_array_equal(walk.unpack(44), frames[:, :, 10:54])
    walk.unpack(64)[:] = 0
    np.testing.assert_array_equal(walk.unpack(64), frames)
    with pytest.raises(ValueError, match="1 to 64 wide"):
        walk.unpack(65)


def test_a_digest_follows_the_pixels_and_their_shape():
    frames = np.zeros((4, 32, 32), np.uint8)
    changed = frames.copy()
    changed[3, 31, 31] = 1
    walks = [frames, frames.copy(), changed, frames.reshape(1, 64, 64)]
    first, same, *others = (pack(walk).digest for walk in walks)
    assert first == same
    assert first not in others


def test_rows_are_sorted_by_label_and_give_their_own_frames_with_no_label(source):
    dataset = add(source)
    labels = dataset.walks["subject"] + dataset.walks["condition"]
    assert labels.tolist() == ["001bg", "001nm", "002bg", "002nm"]
    last, second = dataset.packed(np.array([3, 1]))
    np.testing.assert_array_equal(last.unpack(64), [slow_align(figure(n)) for n in (20, 21, 22)])
    assert second.digest == dataset.walks["digest"][1] == pack(second.unpack(64)).digest
    assert b"source" not in pickle.dumps(second)


def test_adding_the_same_source_again_replaces_it_without_disturbing_a_reader(source, home):
    old = add(source)
    before = frames_of(old, 3)
    shutil.rmtree(source / "002")
    assert len(add(source).walks) == 2
    np.testing.assert_array_equal(frames_of(old, 3), before)
    assert len(list(home.rglob("walks.parquet"))) == 1


def test_another_source_cannot_take_a_name(source, tmp_path):
    before = content(add(source))
    with pytest.raises(GaitbenchError, match=r"--name.*data remove casia-b"):
        add(write(tmp_path / "other", walk_files("009/nm-01/000", [figure(1)])))
    assert content(open_dataset("casia-b")) == before


@pytest.mark.parametrize("name", ["", "..", "../x", "a/b", "Lab", ".locks", "a*", "x" * 65, "a\n"])
def test_bad_names_are_refused(source, name):
    for attempt in (lambda: add(source, name=name), lambda: remove_dataset(name)):
        with pytest.raises(GaitbenchError, match="can't name a data set"):
            attempt()


def test_files_cannot_pose_as_the_built_in_set(source):
    with pytest.raises(GaitbenchError, match="built-in"):
        add(source, name="walkers")


def test_removing_a_set_leaves_the_others_and_its_source(source, home):
    before = listing(source)
    add(source, name="a"), add(source, name="b")
    remove_dataset("a")
    assert (dataset_names(), listing(source)) == (["b"], before)
    assert len(list(home.rglob("frames.lz4"))) == 1
    for attempt in (open_dataset, load, remove_dataset):
        with pytest.raises(GaitbenchError, match=r"no data set named a \(added so far: b\)"):
            attempt("a")


def test_a_newer_format_is_refused_untouched(source, home):
    add(source)
    (home / "data/casia-b/info.json").write_text(json.dumps({"format": 2}))
    before = listing(home / "data/casia-b")
    for attempt in (open_dataset, load, remove_dataset, lambda _: add(source)):
        with pytest.raises(GaitbenchError, match="newer gaitbench"):
            attempt("casia-b")
    assert listing(home / "data/casia-b") == before


@pytest.mark.parametrize("file", ["info.json", "walks.parquet", "index.parquet", "frames.lz4"])
def test_a_damaged_store_says_so_and_can_be_removed(source, home, file):
    add(source)
    os.truncate(next(home.rglob(file)), 20)
    with pytest.raises(GaitbenchError, match=r"damaged.*data remove casia-b"):
        open_dataset("casia-b")
    remove_dataset("casia-b")
    assert dataset_names() == []


@pytest.mark.parametrize("failure", ["bad file", "Ctrl-C", "full disk"])
def test_a_failed_add_leaves_the_store_as_it_was(source, home, failure):
    def progress(label, done, total):
        if label == "Packing walks" and done:
            raise KeyboardInterrupt if failure == "Ctrl-C" else OSError(errno.ENOSPC, "No space")

    add(source)
    before = listing(home)
    write(
        source, {"002/nm-01/000/009.png": b"junk" if failure == "bad file" else encode(figure(9))}
    )
    with pytest.raises(KeyboardInterrupt if failure == "Ctrl-C" else GaitbenchError):
        add(source, progress=progress)
    assert listing(home) == before


def test_of_two_sources_added_at_once_under_one_name_exactly_one_wins(source, tmp_path):
    other = write(tmp_path / "other", walk_files("009/nm-01/000", [figure(1)]))
    with ThreadPoolExecutor() as threads:
        attempts = [threads.submit(add, path) for path in (source, other)]
    winner, loser = sorted(attempts, key=lambda attempt: attempt.exception() is not None)
    assert "already a data set" in str(loser.exception())
    assert content(open_dataset("casia-b")) == content(winner.result())


def test_another_height_is_packed_from_the_source_once_with_the_same_rows(tmp_path):
    archive = write(tmp_path, {"d.zip": zipped(small_set())}) / "d.zip"
    base = add(archive)
    load("casia-b", height=128)
    archive.unlink()
    tall = load("casia-b", height=128)
    np.testing.assert_array_equal(
        frames_of(tall, 1), [slow_align(figure(n), 128) for n in range(3)]
    )
    assert tall.walks.drop(columns="digest").equals(base.walks.drop(columns="digest"))
    assert set(tall.walks["digest"]).isdisjoint(base.walks["digest"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (shutil.rmtree, "no longer at"),
        (lambda root: shutil.rmtree(root / "002"), "changed .* 002/bg/01/090 is gone"),
        (
            lambda root: write(root, walk_files("002/nm-01/000", [figure(99)])),
            "changed .*002/nm-01/000 has other frames",
        ),
    ],
)
def test_another_height_of_a_moved_or_changed_source_is_refused(source, change, message):
    add(source)
    change(source)
    with pytest.raises(GaitbenchError, match=message):
        load("casia-b", height=32)
    with pytest.raises(GaitbenchError, match="not been packed 32 high"):
        open_dataset("casia-b", 32)
    assert len(load("casia-b").walks) == 4


@pytest.mark.parametrize("height", [0, 4096, 32.0])
def test_a_senseless_height_is_refused(height):
    with pytest.raises(GaitbenchError, match="from 8 to 512"):
        load("casia-b", height=height)


def test_walkers_are_aligned_like_files_at_any_height_and_marked_synthetic():
    assert add_walkers(TINY).info.synthetic
    dataset = load("walkers", height=32)
    rendered = TINY.render(("002", "nm", "01", "090"))
    np.testing.assert_array_equal(frames_of(dataset, 1), [slow_align(f, 32) for f in rendered])


def test_walkers_are_generated_on_first_use_and_again_for_a_new_version(monkeypatch):
    monkeypatch.setattr(generated, "Walkers", lambda **_: TINY)
    first = load("walkers").info.edition
    assert load("walkers").info.edition == first
    monkeypatch.setattr(generated, "VERSION", generated.VERSION + 1)
    assert load("walkers").info.edition != first


def test_a_regenerated_set_keeps_its_spec(monkeypatch):
    before = add_walkers(TINY, name="tiny")
    monkeypatch.setattr(generated, "VERSION", generated.VERSION + 1)
    after = load("tiny")
    assert after.info.edition != before.info.edition
    assert content(after) == content(before)
