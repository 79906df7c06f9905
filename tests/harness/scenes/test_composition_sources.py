"""Packing unaligned masks, and composing from each kind of source."""

import pickle
import shutil

import numpy as np
import pandas as pd
import pytest

from gaitbench.harness.data.alignment import align
from gaitbench.harness.data.modalities.body_parts import Part
from gaitbench.harness.errors import GaitbenchError
from gaitbench.harness.scenes import masks
from gaitbench.harness.scenes.composition.composed import ComposedScenes
from gaitbench.harness.scenes.composition.tracks import aligned_walk
from gaitbench.protocols import datasets
from gaitbench.protocols.datasets.walkers import Walkers
from gaitbench.protocols.inputs.dataset_inputs import load_masks
from tests.harness.data.trees import encode, figure, small_set, walk_files, write


def pasted(packed):
    frames = [np.zeros(size, np.uint8) for size in packed.frame_sizes]
    for frame, patch in zip(frames, packed.patches(), strict=True):
        frame[patch.window] = patch.pixels
    return frames


def compose(name, **options):
    walks = datasets.load(name).walks
    return ComposedScenes(walks, load_masks(name), walks.index, **options)


def check_the_ways_back_agree(dataset):
    """Return the mingled scenes, having checked them and scenes with no overlap."""
    for arrangements in (("apart",), ("side-by-side", "crossing", "following")):
        scenes = compose(dataset.name, arrangements=arrangements)
        tracks = scenes.truth(range(len(scenes))).groupby(["item", "identity"])
        for person in scenes.people.itertuples():
            who = person.item, person.identity
            (stored,) = dataset.packed([person.row])
            visible = scenes.walk(*who, "visible", 64)
            assert scenes.walk(*who, "whole", 64) == stored
            assert scenes.track_walk(*who, tracks.get_group(who), 64) == visible
            if person.occlusion == 0 or person.occlusion > 0.01:
                assert (visible == stored) == (person.occlusion == 0)
        assert scenes.people["occlusion"].any() == (arrangements != ("apart",))
    for item in range(min(len(scenes), 2)):
        assert len(list(scenes.clip(item).decode())) == scenes.items["frames"][item]
    return scenes


def side_views(count=4, view="090"):
    return [Walkers().render((f"00{subject + 1}", "nm", "01", view)) for subject in range(count)]


def add_walks(root, walks):
    files = {}
    for subject, frames in enumerate(walks):
        files |= walk_files(f"00{subject + 1}/nm-01/090", frames)
    return datasets.add(write(root, files))


def test_masks_are_the_frames_that_alignment_kept(tmp_path):
    frames = [figure(0), np.zeros((90, 120), np.uint8), figure(1, (70, 100))]
    add_walks(tmp_path / "set", [frames])
    (packed,) = pickle.loads(pickle.dumps(load_masks("casia-b").packed([0])))
    for found, frame in zip(pasted(packed), frames[::2], strict=True):
        assert np.array_equal(found > 0, frame > 0)


def test_real_silhouettes_are_painted_in_bands_that_a_speck_does_not_move(tmp_path):
    frame = np.zeros((200, 120), np.uint8)
    frame[80:180, 50:70] = frame[2, 60] = 255
    add_walks(tmp_path / "set", [[frame, frame]])
    codes = pasted(load_masks("casia-b").packed([0])[0])[0]
    expected = [Part.HAIR, Part.SKIN, Part.TOP, Part.TROUSERS, Part.SHOES]
    assert codes[[83, 91, 110, 150, 178], 60].tolist() == expected


def test_the_source_is_needed_only_the_first_time(tmp_path):
    source = write(tmp_path / "set", small_set())
    datasets.add(source)
    moved = source.rename(tmp_path / "moved")
    with pytest.raises(GaitbenchError, match="no longer at"):
        load_masks("casia-b")
    moved.rename(source)
    first = load_masks("casia-b").packed([0])
    shutil.rmtree(source)
    assert load_masks("casia-b").packed([0, 3])[:1] == first


def test_a_changed_source_is_named_and_nothing_is_kept(tmp_path, home):
    source = write(tmp_path / "set", small_set())
    datasets.add(source)
    (source / "002/nm-01/000/002-nm-01-000-002.png").write_bytes(encode(figure(99)))
    with pytest.raises(GaitbenchError, match=r"has changed.*002/nm-01/000"):
        load_masks("casia-b")
    assert not list(home.rglob("*.arrow"))


def test_a_damaged_file_is_named_and_can_be_packed_again(tmp_path, home):
    datasets.add(write(tmp_path / "set", small_set()))
    before = load_masks("casia-b").packed([1])
    (file,) = home.rglob("*.arrow")
    file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(GaitbenchError, match=f"{file.name} is damaged"):
        load_masks("casia-b")
    file.unlink()
    assert load_masks("casia-b").packed([1]) == before


def test_generated_walks_are_rendered_once_and_only_if_asked_for(monkeypatch):
    datasets.add_walkers(Walkers(subjects=3, views=(90,), runs=(1, 0, 0), frames=3), name="few")
    rendered, render = [], Walkers.render
    monkeypatch.setattr(Walkers, "render", lambda s, key: rendered.append(key[0]) or render(s, key))
    load_masks("few").packed([2])
    load_masks("few").packed([2, 0])
    assert rendered == ["003", "001"]


def test_energy_images_are_refused(tmp_path):
    files = {f"gei/00{s}/nm-01/00{s}-nm-01-090.png": encode(figure(s, (90, 90))) for s in (1, 2)}
    dataset = datasets.add(write(tmp_path / "set", files))
    with pytest.raises(GaitbenchError, match="energy images"):
        load_masks(dataset.name)


def add_pickles(root, walks):
    files = {
        f"00{subject + 1}/nm-01/090/090.pkl": pickle.dumps(np.stack([align(f, 64) for f in frames]))
        for subject, frames in enumerate(walks)
    }
    return datasets.add(write(root, files))


def travels(scenes):
    boxes = scenes.truth(range(len(scenes))).eval("middle = x + width / 2")
    middles = boxes.groupby(["item", "identity"])["middle"]
    return middles.last() - middles.first()


@pytest.mark.parametrize(("view", "way"), [("090", -1), ("270", 1)])
def test_aligned_frames_are_composed_and_walk_the_way_they_face(tmp_path, view, way):
    scenes = check_the_ways_back_agree(add_pickles(tmp_path / "set", side_views(view=view)))
    assert (way * travels(scenes) > 30).all()


def test_tight_crops_are_composed_and_walk_the_way_they_face(tmp_path):
    crops = [
        [np.pad(frame[frame.any(axis=1)][:, frame.any(axis=0)], 2) for frame in frames]
        for frames in side_views()
    ]
    assert (travels(check_the_ways_back_agree(add_walks(tmp_path / "set", crops))) < -30).all()


def test_walks_of_one_frame_and_frames_too_faint_to_see_are_composed(tmp_path):
    walks = side_views()
    walks[0], walks[1] = walks[0][:1], walks[1][:2]
    walks[2][[0, 5]] //= 3
    walks[2][[0, 5], 60, 80] = 1  # A frame of two values would be read as black and white.
    dataset = add_walks(tmp_path / "set", walks)
    scenes = compose(dataset.name, walkers=(4,))
    truth = scenes.truth([0])
    assert truth.groupby("subject").size().tolist()[:3] == [1, 2, len(walks[2]) - 2]
    assert len(list(scenes.clip(0).decode())) == dataset.walks["frames"].max()
    scenes = compose(dataset.name, walkers=(4,), arrangements=("apart",))
    for person in scenes.people.itertuples():
        assert [scenes.walk(0, person.identity, "visible", 64)] == dataset.packed([person.row])


@pytest.mark.parametrize("real", ["casia_a", "casia_c"])
def test_real_walks_come_back_bit_for_bit(request, tmp_path, real):
    for subject in sorted(p for p in request.getfixturevalue(real).iterdir() if p.is_dir())[:2]:
        for walk in sorted({frame.parent for frame in subject.rglob("*.png")})[::3]:
            shutil.copytree(walk, tmp_path / "set" / subject.name / walk.name)
    dataset = datasets.add(tmp_path / "set")
    check_the_ways_back_agree(dataset)
    # Untouched frames are taken from the store, so check that aligning them would give the same.
    rows = dataset.walks.index
    for packed, stored in zip(
        load_masks(dataset.name).packed(rows), dataset.packed(rows), strict=True
    ):
        frames = [frame > 0 for frame in pasted(packed)]
        track = pd.DataFrame({"frame": range(len(frames)), "mask": map(masks.encode, frames)})
        assert aligned_walk(track, *frames[0].shape, 64) == stored
