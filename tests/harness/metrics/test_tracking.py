import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaitbench.harness.errors import GaitbenchError
from gaitbench.harness.metrics.tracking.hota_mota_idf1 import assign_tracks, score_tracking
from gaitbench.harness.scenes import annotations
from gaitbench.harness.scenes.formats.mot import read_mot
from gaitbench.protocols import datasets
from tests.conftest import outside
from tests.harness.scenes.samples import write


@pytest.fixture(scope="module")
def trackeval():
    return pytest.importorskip("trackeval", reason="pip install --no-deps trackeval")


def walk(identity, x, frames, item=0):
    box = {"x": x, "y": 0, "width": 10, "height": 20}
    return [{"item": item, "frame": frame, "identity": identity, **box} for frame in frames]


def values(card):
    return {name: estimate.value for name, estimate in card.metrics.items()}


def random_sequence(random):
    """People who cross, distractors and cars, and a tracker that slips, drops and invents boxes."""
    truth, tracks = [], []
    starts, speeds = random.uniform(0, 60, 7), random.normal(0, 3, 7)
    classes = [1, 1, *random.choice([1, 1, 1, 2, 3, 6, 7, 8, 12], 5)]
    flags, names = [1, 1, *random.choice([1, 1, 0], 5)], np.arange(1, 10)
    for frame in range(1, 16):
        if random.random() < 0.2:
            names = random.permutation(names)
        blind, empty = random.random(2) < 0.1
        for person, x in enumerate(starts + speeds * frame):
            if frame == 1 or (not empty and random.random() < 0.9):
                # Boxes of one size that both hold a track would tie, and rounding would decide.
                box = [x, 5, 20 + person / 7, 40]
                truth.append([frame, person + 1, *box, flags[person], classes[person], 1])
            if not blind and random.random() < 0.8:
                moved = np.array([x, 5, 20, 40]) + random.normal(0, 2.5, 4)
                tracks.append([frame, names[person], *moved, 1, -1, -1, -1])
    return truth, tracks


def theirs(trackeval, folder, sequences, benchmark):
    """Write the sequences as MOTChallenge does, and return TrackEval's figures and the tables."""
    tables = [], []
    lengths = {}
    for item, sides in enumerate(sequences):
        name = f"{benchmark}-{item}"
        lengths[name] = int(max(row[0] for side in sides for row in side))
        paths = folder / "gt" / name / "gt" / "gt.txt", folder / "all/it/data" / f"{name}.txt"
        for side, (path, rows) in enumerate(zip(paths, sides, strict=True)):
            write(path, "".join(",".join(map(str, row)) + "\n" for row in rows))
            tables[side].append(read_mot(path, truth=side == 0).assign(item=item))
    quiet = {"PRINT_CONFIG": False}
    where = {"GT_FOLDER": str(folder / "gt"), "TRACKERS_FOLDER": str(folder / "all")}
    options = {"SEQ_INFO": lengths, "SKIP_SPLIT_FOL": True, "BENCHMARK": benchmark}
    source = trackeval.datasets.MotChallenge2DBox(quiet | where | options)
    raw = {name: source.get_raw_seq_data("it", name) for name in lengths}
    data = {name: source.get_preprocessed_seq_data(raw[name], "pedestrian") for name in raw}
    got = {}
    for kind in (trackeval.metrics.HOTA, trackeval.metrics.CLEAR, trackeval.metrics.Identity):
        metric = kind(dict(quiet))
        got |= metric.combine_sequences({n: metric.eval_sequence(d) for n, d in data.items()})
    figures = {
        name.lower(): np.mean(got[name]) for name in ("HOTA", "DetA", "AssA", "IDF1", "MOTA")
    }
    return figures | {"switches": got["IDSW"]}, map(annotations.join, tables)


@given(
    seed=st.integers(0, 10**6),
    clips=st.sampled_from([1, 2, 5]),
    benchmark=st.sampled_from(["MOT17", "MOT20"]),
)
def test_mot_files_score_as_in_trackeval(trackeval, tmp_path_factory, seed, clips, benchmark):
    random = np.random.default_rng(seed)
    sequences = [random_sequence(random) for _ in range(clips)]
    expected, tables = theirs(trackeval, tmp_path_factory.mktemp("run-"), sequences, benchmark)
    assert values(score_tracking(None, *tables)) == pytest.approx(expected)


def test_spoilt_pets_tracks_score_as_in_trackeval(trackeval, tmp_path):
    truth = datasets.add(outside("PETS-2009")).truth([0])
    rows = np.column_stack([truth["frame"] + 1, truth["identity"].astype(int)])
    rows = np.column_stack([rows, annotations.boxes(truth), np.ones((len(rows), 1))])
    rows = np.column_stack([rows, np.full((len(rows), 3), -1)])
    random, tracks = np.random.default_rng(0), rows.copy()
    tracks[:, 2:4] += random.normal(0, 5, (len(rows), 2))
    tracks[:, 1] = (tracks[:, 1] + tracks[:, 0] // 200) % 23
    sides = [[int(r[0]), int(r[1]), *r[2:]] for r in rows], [[int(r[0]), *r[1:]] for r in tracks]
    expected, tables = theirs(trackeval, tmp_path, [sides], "MOT15")
    card = score_tracking(None, *tables)
    assert values(card) == pytest.approx(expected)
    assert len(card.subjects) == 19
    assert all(e.low < e.value < e.high for e in card.metrics.values())


def test_a_swap_costs_two_switches_and_its_shorter_side():
    truth = annotations.table(walk("a", 0, range(10)) + walk("b", 50, range(10)))
    before, after = range(7), range(7, 10)
    swapped = walk("1", 0, before) + walk("2", 50, before) + walk("2", 0, after)
    predictions = annotations.table(swapped + walk("1", 50, after) + walk("3", 99, [0]))
    card = score_tracking(None, truth, predictions)
    got = values(card)
    assert (got["switches"], got["mota"], got["idf1"]) == pytest.approx((2, 17 / 20, 28 / 41))
    assert got["hota"] == pytest.approx(np.sqrt(20 / 21 * (0.7 * 7 / 13 + 0.3 * 3 / 17)))
    assert card.metrics["idf1"].low is None
    assert assign_tracks(truth, predictions).to_numpy().tolist() == [
        [0, "a", "1", 7],
        [0, "b", "2", 7],
    ]


def test_no_tracks_score_zero_and_are_assigned_to_nobody():
    truth = annotations.table(row for item in range(5) for row in walk("a", 0, range(3), item))
    card = score_tracking(None, truth, annotations.table())
    assert set(values(card).values()) == {0}
    assert card.metrics["idf1"].high > 0.3
    assert assign_tracks(truth, annotations.table()).empty


def test_tracks_count_in_an_empty_clip_but_not_in_unannotated_frames():
    items = pd.DataFrame({"name": ["some", "empty"], "frames": 4, "annotated": [[0, 3], None]})
    truth = annotations.table(walk("a", 0, [0, 3]))
    predictions = annotations.table(walk("1", 0, range(4)) + walk("1", 0, [2], item=1))
    assert values(score_tracking(items, truth, predictions))["mota"] == 0.5


@pytest.mark.parametrize(
    ("rows", "message"),
    [(walk("1", 0, [2, 2]), "frame 2 .* two boxes of 1"), (walk("", 0, [2]), "no identity")],
)
def test_a_track_is_in_one_place_at_a_time(rows, message):
    with pytest.raises(GaitbenchError, match=message):
        score_tracking(None, annotations.table(walk("a", 0, [2])), annotations.table(rows))
