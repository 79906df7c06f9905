import pickle
import subprocess
import sys
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaitbench.harness.data.alignment import align
from gaitbench.harness.data.packed_walk import pack
from gaitbench.harness.errors import GaitbenchError
from gaitbench.harness.scenes import annotations, masks
from gaitbench.harness.scenes.composition.composed import ComposedScenes
from gaitbench.harness.scenes.composition.grouping import MINGLING, UngroupedWalk, form_groups
from gaitbench.harness.scenes.composition.seeded_random import SeededRandom
from gaitbench.harness.scenes.composition.tracks import aligned_walk
from gaitbench.protocols import datasets
from gaitbench.protocols.datasets.walkers import Walkers
from gaitbench.protocols.inputs.dataset_inputs import load_masks

SPEC = Walkers(subjects=8, views=(0, 90, 270), runs=(1, 1, 0))


@pytest.fixture(scope="module")
def walkers(tmp_path_factory):
    """The data set, and a function that composes from all of it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GAITBENCH_HOME", str(tmp_path_factory.mktemp("home")))
        dataset = datasets.add_walkers(SPEC, name="few")
        store = load_masks("few")
        store.prepare(range(len(dataset.walks)))
        store.aligned(0, 96)  # while this home is the home
    return dataset, partial(ComposedScenes, dataset.walks, store, rows=dataset.walks.index)


@pytest.fixture(scope="module")
def scenes(walkers):
    return walkers[1]()


def source_frames(dataset, row):
    return SPEC.render(tuple(dataset.walks.loc[row, ["subject", "condition", "run", "view"]]))


def slow_visible(dataset, scenes, item):
    """Paste whole source frames from the back to the front. Return each walker's owned pixels."""
    clip, people = scenes.clip(item), scenes.people.query("item == @item").sort_values("depth")
    owner = np.full((clip.frames, clip.height, clip.width), -1)
    areas = {}
    for person in reversed(list(people.itertuples())):
        frames, rows, columns = np.nonzero(source_frames(dataset, person.row))
        right, down = clip.placed_walkers[person.depth].shifts[frames].T
        assert min((rows + down).min(), (columns + right).min()) >= 0
        owner[frames, rows + down, columns + right] = person.depth
        areas[person.identity] = len(frames)
    return {person.identity: owner == person.depth for person in people.itertuples()}, areas


def slow_walk(frames, height=64):
    aligned = (align(np.asarray(frame > 0, np.uint8) * 255, height) for frame in frames)
    return pack(np.stack([frame for frame in aligned if frame is not None]))


def track_of(frames):
    return annotations.table(
        {"frame": at, **annotations.from_mask(masks.encode(frame), *frame.shape)}
        for at, frame in enumerate(frames)
    )


def test_every_walk_is_in_one_scene_with_other_subjects_of_its_view(walkers, scenes):
    walks = walkers[0].walks
    assert sorted(scenes.people["row"]) == list(walks.index)
    assert scenes.left_out == []
    assert set(scenes.items["walkers"]) == {2, 3}
    assert set(scenes.items["arrangement"]) == set(MINGLING)
    for item, people in scenes.people.groupby("item"):
        source = walks.loc[people["row"]]
        assert list(source["subject"]) == list(people["subject"])
        assert source["subject"].nunique() == scenes.items["walkers"][item] == len(people)
        assert set(source["view"]) == {scenes.items["view"][item]}
        assert scenes.items["frames"][item] == source["frames"].max()


@given(st.lists(st.integers(1, 6), min_size=1, max_size=8), st.integers(0, 9))
def test_groups_never_repeat_a_walk_or_a_subject(counts, seed):
    subjects = [str(subject) for subject, count in enumerate(counts) for _ in range(count)]
    candidates = [UngroupedWalk(row, name, (row % 3 - 1, 0)) for row, name in enumerate(subjects)]
    groups, left_out = form_groups(candidates, (2, 3), MINGLING, SeededRandom(seed))
    placed = [member for group in groups for member in group.members]
    assert sorted(placed + left_out) == candidates
    for group in groups:
        assert len({member.subject for member in group.members}) == len(group.members) in (2, 3)


@pytest.mark.parametrize("subjects", range(2, 12))
@pytest.mark.parametrize("each", [1, 2, 5])
def test_no_walk_is_left_out_when_subjects_have_equally_many(subjects, each):
    candidates = [
        UngroupedWalk(row, str(row % subjects), (row % 2 * 2 - 1, 0))
        for row in range(subjects * each)
    ]
    for seed in range(10):
        assert form_groups(candidates, (2, 3), MINGLING, SeededRandom(seed))[1] == []


def test_a_subject_with_many_walks_is_in_front_no_more_often_than_chance():
    candidates = [UngroupedWalk(row, str(row) if row % 2 else "busy", (1, 0)) for row in range(400)]
    groups, left_out = form_groups(candidates, (2,), MINGLING, SeededRandom(0))
    assert left_out == []
    assert 80 < Counter(group.members[0].subject for group in groups)["busy"] < 120


def test_a_walk_with_no_partner_is_listed(walkers):
    dataset, compose = walkers
    rows = dataset.walks.query("view == '090' and condition == 'nm'").index[:5]
    scenes = compose(rows=rows, walkers=(2,))
    assert len(scenes.left_out) == 1
    assert sorted([*scenes.people["row"], *scenes.left_out]) == list(rows)


def test_the_truth_and_the_occlusion_are_those_of_pasting_whole_frames(walkers, scenes):
    for item in range(6):
        visible, areas = slow_visible(walkers[0], scenes, item)
        truth = scenes.truth([item])
        for person in scenes.people.query("item == @item").itertuples():
            seen = visible[person.identity]
            rows = truth[truth["identity"] == person.identity].reset_index(drop=True)
            expected = track_of(seen).query("area > 0").reset_index(drop=True)
            columns = ["frame", "mask", "area", *annotations.BOX]
            pd.testing.assert_frame_equal(rows[columns], expected[columns])
            assert set(rows["subject"]) == {person.subject}
            assert person.occlusion == pytest.approx(1 - seen.sum() / areas[person.identity])


def test_occlusion_runs_from_none_to_heavy(walkers):
    people = pd.concat(walkers[1](seed=seed).people for seed in range(3))
    assert (people.query("depth == 0")["occlusion"] == 0).all()
    counts, _ = np.histogram(people.query("depth > 0")["occlusion"], [0, 0.1, 0.25, 0.45, 1])
    assert counts.min() >= 6


def test_everyone_is_mostly_visible_in_the_first_frame_and_then_glides(scenes):
    truth = scenes.truth(range(len(scenes))).query("frame == 0").set_index(["item", "identity"])
    for person in scenes.people.itertuples():
        actor = scenes.clip(person.item).placed_walkers[person.depth]
        whole = np.count_nonzero(actor.patches()[0].pixels)
        assert truth["area"][person.item, person.identity] >= 0.75 * whole
        assert abs(np.diff(actor.shifts, axis=0)).max() <= 4


def test_those_who_cross_change_sides(walkers):
    scenes = walkers[1](walkers=(2,), arrangements=("crossing",))
    for item in range(len(scenes)):
        truth = scenes.truth([item]).eval("middle = x + width / 2")
        middles = truth.pivot_table("middle", "frame", "identity").dropna()
        gap = middles["1"] - middles["2"]
        assert gap.iloc[0] * gap.iloc[-1] < 0


def test_a_seed_gives_its_scenes_whatever_the_order_of_the_rows(walkers, scenes):
    dataset, compose = walkers
    assert compose(rows=dataset.walks.index[::-1]).items.equals(scenes.items)
    assert not set(compose(seed=1).items["digest"]) & set(scenes.items["digest"])


def test_chance_is_the_same_on_every_machine():
    assert SeededRandom(0, "order").shuffled(range(6)) == [2, 1, 3, 4, 0, 5]


def test_renaming_the_subjects_changes_no_scene(walkers, scenes):
    dataset, compose = walkers
    renamed = dataset.walks.assign(subject=[f"x{9 - int(s)}" for s in dataset.walks["subject"]])
    again = ComposedScenes(renamed, compose.args[1], renamed.index)
    assert again.items.equals(scenes.items)


def test_a_worker_draws_the_same_frames_without_pandas(scenes):
    clip = scenes.clip(0)
    frames = list(clip.decode())
    assert np.shape(frames) == (clip.frames, clip.height, clip.width, 3)
    script = (
        "import pickle, sys; clip = pickle.load(sys.stdin.buffer); "
        "sys.stdout.buffer.write(b''.join(f.tobytes() for f in clip.decode([3, 20]))); "
        "assert 'pandas' not in sys.modules"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(clip), capture_output=True, check=True
    )
    assert done.stdout == frames[3].tobytes() + frames[20].tobytes()


def test_subtracting_the_background_finds_the_walkers_well_but_not_perfectly(scenes):
    scores = []
    for item in scenes.items.query("view != '000'").index[:6]:
        clip = scenes.clip(item)
        frames = np.array(list(clip.decode()), float)
        people = np.zeros(frames.shape[:3], bool)
        for row in scenes.truth([item]).itertuples():
            people[row.frame] |= masks.decode(row.mask, clip.height, clip.width)
        empty = (frames * ~people[..., None]).sum(0) / (~people).sum(0).clip(1)[..., None]
        found = abs(frames - empty).max(axis=3) > 30
        scores.append((found & people).sum() / (found | people).sum())
    assert 0.6 < np.median(scores) < 0.97


@pytest.mark.parametrize("height", [64, 96])
def test_walks_are_aligned_as_in_their_source_frames(walkers, scenes, height):
    dataset = walkers[0]
    for person in scenes.people.query("item < 5").itertuples():
        who = person.item, person.identity
        source = source_frames(dataset, person.row)
        assert scenes.walk(*who, "whole", height) == slow_walk(source, height)
        seen = slow_visible(dataset, scenes, person.item)[0][person.identity]
        frames, rows, columns = np.nonzero(seen)
        right, down = scenes.clip(person.item).placed_walkers[person.depth].shifts[frames].T
        back = np.zeros_like(source)
        back[frames, rows - down, columns - right] = 255
        assert scenes.walk(*who, "visible", height) == slow_walk(back, height)
        assert scenes.track_walk(*who, track_of(seen)[::-1], height) == slow_walk(back, height)


def test_walkers_who_are_apart_give_their_stored_walks(walkers):
    dataset, compose = walkers
    scenes = compose(arrangements=("apart",))
    assert (scenes.people["occlusion"] == 0).all()
    for person in scenes.people.itertuples():
        visible = scenes.walk(person.item, person.identity, "visible", 64)
        assert [visible] == dataset.packed([person.row])


def test_a_track_that_strays_outside_its_walkers_frames_is_kept(walkers):
    dataset, compose = walkers
    rows = dataset.walks.query("view == '090' and condition == 'nm'").index
    scenes = compose(rows=rows, walkers=(8,), arrangements=("apart",))
    first, last = (scenes.people.iloc[depth] for depth in (0, -1))
    actors = scenes.clip(0).placed_walkers
    assert abs(actors[0].shifts[0, 0] - actors[-1].shifts[0, 0]) > 160  # a source frame's width
    track = scenes.truth([0]).query("identity == @last.identity")
    strayed = scenes.track_walk(0, first.identity, track.assign(frame=track["frame"] + 9), 64)
    theirs = dataset.packed([last.row])[0].unpack(64)
    assert strayed.frames == len(theirs)
    assert np.allclose(strayed.unpack(64).sum((1, 2)), theirs.sum((1, 2)), rtol=0.06)


def test_a_track_of_nothing_or_of_specks_gives_no_walk(scenes):
    clip = scenes.clip(0)
    specks = np.zeros((3, clip.height, clip.width), bool)
    specks[1, 10:14, 10:14] = True
    for track in (annotations.table(), track_of(specks)):
        assert scenes.track_walk(0, "1", track, 64) is None
        assert aligned_walk(track, clip.height, clip.width, 64) is None


def test_an_annotated_track_is_aligned_like_its_frames_even_in_pieces():
    frames = SPEC.render(("001", "nm", "01", "090")) > 0
    upper = np.arange(120)[:, None] < 60
    pieces = annotations.join([track_of(frames & upper), track_of(frames & ~upper)])
    assert aligned_walk(track_of(frames), 120, 160, 64) == slow_walk(frames)
    assert aligned_walk(pieces, 120, 160, 64) == slow_walk(frames)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda compose, _: compose(walkers=(0, 2)), "whole numbers from 1 to 8"),
        (lambda compose, _: compose(walkers=2), "such as"),
        (lambda compose, _: compose(arrangements=("dancing",)), "side-by-side, crossing"),
        (lambda compose, _: compose(rows=[0, 1, 2]), "no view has walks of 2 different"),
        (lambda compose, _: compose(rows=[]), "these 0 walks"),
        (lambda compose, _: compose(rows=[0, 48]), "no row 48"),
        (lambda _, scenes: scenes.clip(99), "no scene 99"),
        (lambda _, scenes: list(scenes.clip(0).decode([99])), "no frame 99"),
        (lambda _, scenes: scenes.walk(0, "9", "whole", 64), "no walker '9'"),
        (lambda _, scenes: scenes.walk(0, "1", "amodal", 64), "'whole' or 'visible'"),
        (
            lambda _, scenes: scenes.track_walk(0, "1", scenes.truth([0]).assign(mask=None), 64),
            "only boxes",
        ),
    ],
)
def test_misuse_is_explained(walkers, scenes, misuse, message):
    with pytest.raises(GaitbenchError, match=message):
        misuse(walkers[1], scenes)
