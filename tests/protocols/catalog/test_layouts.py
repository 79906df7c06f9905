import json
import pickle
import subprocess
import sys
from itertools import product

import cv2
import numpy as np
import pandas as pd
import pytest

from gaitbench.harness.data.alignment import align_by_area
from gaitbench.harness.data.store.dataset import dataset_names
from gaitbench.harness.errors import GaitbenchError
from gaitbench.protocols.dataset_protocols import catalog, entry_for
from gaitbench.protocols.datasets import add, load, recordings_of, with_split
from gaitbench.protocols.datasets.spec import all_layouts
from gaitbench.protocols.protocol import one_protocol, protocols_of
from gaitbench.protocols.split import InapplicableError
from tests.harness.data.trees import (
    content,
    encode,
    figure,
    frames_of,
    slow_align,
    under,
    walk_files,
    write,
    zipped,
)

LABELS = ["subject", "condition", "run", "view"]
FRAMES = [figure(seed) for seed in range(3)]
CUT = np.stack([slow_align(frame)[:, 10:54] for frame in FRAMES])
BY_AREA = np.stack([align_by_area(frame, 64)[:, 10:54] for frame in FRAMES])
WALKS = [
    ("casia-a", "fyc/45_3", "fyc/45_3/045", ["fyc", "nm", "3", "45"]),
    ("casia-b", "007/cl-02/018", "007/cl-02/018", ["007", "cl", "02", "018"]),
    ("casia-c", "007/fq01", "007/fq01", ["007", "fq", "01", "090"]),
    ("ou-mvlp", "Silhouette_195-01/00012", "00012/01/195", ["00012", "nm", "01", "195"]),
    ("ou-mvlp", "00012/01/195", "00012/01/195", ["00012", "nm", "01", "195"]),
    ("ou-isir-a", "00003/probe_10km", "00003/probe_10km/090", ["00003", "10km", "probe", "090"]),
    ("ou-isir-b", "00001M4000A0", "00001M4000A0", ["00001", "A", "0", "090"]),
    ("gait3d", *["0002/camid33_videoid2/seq1"] * 2, ["0002", "", "seq1", "camid33_videoid2"]),
    ("ccpg", *["006/U0_D0_BG/07_1"] * 2, ["006", "U0_D0_BG", "1", "07"]),
]


@pytest.mark.parametrize(("name", "folder", "pickled", "labels"), WALKS, ids=[w[1] for w in WALKS])
def test_a_folder_an_archive_and_cut_pickles_give_the_same_walk(
    tmp_path, monkeypatch, name, folder, pickled, labels
):
    files = walk_files(folder, FRAMES)
    forms = {
        "folder": under("folder", files),
        "d.zip": {"d.zip": zipped(files)},
        "pkl": {f"pkl/{pickled}/walk.pkl": pickle.dumps(BY_AREA if name == "ccpg" else CUT)},
    }
    seen = []
    for form, written in forms.items():
        monkeypatch.setenv("GAITBENCH_HOME", str(tmp_path / f"home-{form}"))
        dataset = add(write(tmp_path, written) / form)
        assert (dataset.name, entry_for(dataset.info.layout).dataset) == (name, name)
        assert dataset.walks[LABELS].to_numpy().tolist() == [labels]
        seen.append(dataset.walks[["frames", "intensity"]].to_numpy().tolist())
    assert seen[0] == seen[1] == seen[2]


def test_every_layout_has_a_catalog_file_with_a_core_protocol():
    own = ("manifest", "alphapose")
    entries = [entry_for(layout.name) for layout in all_layouts() if layout.name not in own]
    assert "manifest" not in {entry.dataset for entry in entries}
    assert all(any(kind.core for kind in entry.protocols.values()) for entry in entries)


def test_gait3d_frames_are_ordered_by_the_number_after_the_f(tmp_path):
    names = [f"0002/camid3_videoid2/seq0/human_crop_f{n}.png" for n in (9998, 9999, 10000)]
    dataset = add(write(tmp_path / "d", dict(zip(names, map(encode, FRAMES), strict=True))))
    np.testing.assert_array_equal(frames_of(dataset)[..., 10:54], CUT)


def test_ccpg_is_bit_equal_to_opengaits_script_and_ignores_the_colour_crops(opengait, tmp_path):
    speck, edge = np.zeros((2, 50, 30), np.uint8)
    speck[20:24, 10:13] = edge[:, 0] = 255  # The usual alignment drops both.
    soft = cv2.GaussianBlur(figure(4, (300, 130)), (3, 3), 0)
    masks = [speck, edge, soft, *FRAMES]
    root = write(tmp_path / "d", walk_files("006/U0_D0/07_0", masks))
    script = opengait / "datasets/CCPG/organize_ccpg.py"
    options = ["--sil_path", root, "--rgb_path", root, "-o", tmp_path / "pkl"]
    subprocess.run([sys.executable, script, *options], check=True, capture_output=True)
    theirs = pickle.loads((tmp_path / "pkl/006/U0_D0/07_0/07_0-aligned-sils.pkl").read_bytes())

    write(root, {"rgb/006/U0_D0/07_0/001.jpg": encode(np.full((9, 9, 3), 99, np.uint8), ".jpg")})
    assert len(theirs) == len(masks)
    np.testing.assert_array_equal(frames_of(add(root)), theirs)
    np.testing.assert_array_equal(frames_of(add(tmp_path / "pkl", name="pickled")), theirs)


def test_ccpg_keeps_a_blank_frame_but_not_a_blank_walk(tmp_path):
    blank = FRAMES[0] * 0
    files = walk_files("006/U0_D0/07_0", [blank, *FRAMES]) | walk_files("006/U0_D0/08_0", [blank])
    dataset = add(write(tmp_path / "d", files))
    assert (dataset.walks["frames"].tolist(), dataset.info.empty_walks) == ([4], 1)


@pytest.mark.parametrize(
    ("name", "path", "labels"),
    [
        ("casia-b-gei", "gei/001/bg-02/001-bg-02-090.png", ["001", "bg", "02", "090"]),
        ("ou-mvlp-gei", "GEI/015-01/00012.png", ["00012", "nm", "01", "015"]),
    ],
)
def test_an_energy_image_is_one_frame_and_is_only_scaled(tmp_path, name, path, labels):
    image = np.zeros((128, 88), np.uint8)
    image[40:100, 10:30] = 120  # grey, short and off centre
    image[40:44, 10:30] = 200
    dataset = add(write(tmp_path / "d", {path: encode(image)}))
    assert (dataset.name, dataset.walks[LABELS].to_numpy().tolist()) == (name, [labels])
    assert entry_for(name).dataset == name.removesuffix("-gei")
    np.testing.assert_array_equal(frames_of(dataset)[..., 10:54], [image[::2, ::2]])


def test_a_misnamed_energy_image_is_reported(tmp_path):
    files = dict.fromkeys(["000-00/00001.png", "000-00/00001 copy.png"], encode(CUT[0]))
    notes = add(write(tmp_path / "d", files)).info.notes()
    assert notes == [f"Left out 1 of the images in {tmp_path}/d/000-00."]


def test_layout_settles_a_tree_that_holds_two(tmp_path):
    files = walk_files("Silhouette_000-00/00001", FRAMES) | {"000-00/00001.png": encode(CUT[0])}
    root = write(tmp_path / "d", files)
    with pytest.raises(GaitbenchError, match=r"(?s)ou-mvlp,.*ou-mvlp-gei,.*--layout"):
        add(root)
    assert add(root, layout="ou-mvlp-gei").walks["frames"].tolist() == [1]
    assert add(root, layout="ou-mvlp").walks["frames"].tolist() == [3]
    with pytest.raises(GaitbenchError, match=r"no layout named mvlp\. Give one of: casia-a"):
        add(root, layout="mvlp")


def test_recordings_come_unaligned_and_in_the_order_of_the_rows(tmp_path):
    folders = ["Silhouette_000-00/00002", "Silhouette_015-00/00001", "Silhouette_030-00/00001"]
    files = {}
    for folder, frame in zip(folders, [FRAMES[0], FRAMES[1] * 0, FRAMES[2]], strict=True):
        files |= walk_files(folder, [frame])
    add(write(tmp_path, {"d.zip": zipped(files)}) / "d.zip")
    with recordings_of("ou-mvlp") as recordings:
        read = [frame for recording in recordings for frame in recording.read()]
    np.testing.assert_array_equal(read, [FRAMES[2], FRAMES[0]])


SPLIT = {
    "TRAIN_SET": ["0000"],
    "TEST_SET": ["0001", "0002"],
    "PROBE_SET": ["0001-camid1_videoid1-seq1", "0002-camid1_videoid1-seq0"],
}
ROLES = ["train", "train", "gallery", "probe", "probe", "gallery", "", ""]


@pytest.fixture
def gait3d(tmp_path):
    files = {}
    for seed, (subject, run) in enumerate(product("0123", "01")):
        files |= walk_files(f"000{subject}/camid1_videoid1/seq{run}", [figure(seed)])
    return write(tmp_path / "d", files)


def test_a_split_is_read_from_the_file_given_or_from_the_data(gait3d, tmp_path):
    with pytest.raises(InapplicableError, match=r"Gait3D\.json.*--split"):
        one_protocol("gait3d/wild").over(add(gait3d).walks, None)
    write(tmp_path, {"mine.json": json.dumps(SPLIT).encode("utf-8-sig")})
    given = add(gait3d, split=tmp_path / "mine.json")
    assert given.walks["role"].tolist() == ROLES
    assert "It leaves out 1 of the subjects." in given.info.notes()
    assert one_protocol("gait3d/wild").over(given.walks, None).split.probes.tolist() == [3, 4]
    assert load("gait3d", height=32).walks["role"].tolist() == ROLES
    assert content(add(write(gait3d, {"Gait3D.json": json.dumps(SPLIT).encode()}))) == content(
        given
    )


def test_a_split_fits_a_table_with_opengaits_type_and_view(tmp_path):
    write(tmp_path, {"split.json": json.dumps(SPLIT).encode()})
    keys = product(["0000", "0001", "0002", "0003"], ["camid1_videoid1"], [""], ["seq0", "seq1"])
    walks = with_split("gait3d", pd.DataFrame(keys, columns=LABELS), tmp_path / "split.json")
    assert walks["role"].tolist() == ROLES
    assert walks["split"].tolist() == ["train"] * 2 + ["test"] * 4 + [""] * 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "no split file at"),
        ("0001\n0002", "is no split file"),
        (json.dumps(SPLIT | {"TRAIN_SET": [0]}), "as text"),
        (json.dumps(SPLIT | {"TRAIN_SET": ["0001"]}), "0001 for both"),
        (json.dumps({"TRAIN_SET": ["0"], "TEST_SET": ["1"]}), "none of these subjects"),
        (json.dumps(SPLIT | {"PROBE_SET": []}), "no PROBE_SET"),
    ],
)
def test_a_bad_split_file_is_named_with_the_cause(gait3d, tmp_path, text, cause):
    if text:
        (tmp_path / "split.json").write_text(text)
    with pytest.raises(GaitbenchError, match=cause) as refusal:
        add(gait3d, split=tmp_path / "split.json")
    assert "split.json" in str(refusal.value)
    assert dataset_names() == []


def test_a_split_file_is_refused_where_the_split_is_by_number(tmp_path):
    with pytest.raises(GaitbenchError, match="casia-c takes no split file"):
        add(write(tmp_path / "d", walk_files("001/fn00", FRAMES)), split="split.json")


def nominal(subjects, conditions, runs, views, trained=0):
    walks = pd.DataFrame(product(subjects, conditions, runs, views), columns=LABELS)
    is_trained = walks["subject"].isin(subjects[:trained])
    return walks.assign(frames=4, split=np.where(is_trained, "train", "test"))


PEOPLE = [f"{number:05d}" for number in range(1, 69)]
OUTFITS = ["U0_D0", "U0_D0_BG", "U1_D1", "U2_D2", "U3_D3", "U0_D3", "U1_D0"]
NOMINAL = {
    "ou-mvlp": nominal(PEOPLE, ["nm"], ["00", "01"], ["000", "270"]),
    "ou-isir-a": nominal(PEOPLE[:34], [f"{n}km" for n in range(2, 11)], ["gallery", "probe"], [""]),
    "ou-isir-b": nominal(PEOPLE, "029AZ", "0", ["090"], trained=20),
    "ccpg": nominal(["098", "099", "100", "101"], OUTFITS, "01", ["01", "02"]),
    "sustech1k": nominal(PEOPLE[:6], ["nm", "bg-cl", "cr-ub", "uf-oc-nt"], ["00", "01"], "ab", 2),
}


@pytest.mark.parametrize("name", NOMINAL)
def test_each_protocol_has_all_its_sides_and_only_the_papers_leak(name):
    walks = NOMINAL[name]
    for protocol in protocols_of(name, catalog()[name]):
        applied = protocol.over(walks, None)
        applied.refuse_leaks()
        assert applied.audit.leaky == protocol.key.endswith("-paper")
        assert len(applied.split.train)
        assert all(len(pairing.probes) for pairing in applied.split.pairings)


def test_ou_isir_sides_have_their_known_sizes():
    speed = one_protocol("ou-isir-a/speed").over(NOMINAL["ou-isir-a"], None)
    sides = speed.split.train, speed.split.gallery, speed.split.probes
    assert (list(map(len, sides)), speed.complete()) == ([9 * 18, 25 * 9, 25 * 9], True)
    clothing = one_protocol("ou-isir-b/clothing").over(NOMINAL["ou-isir-b"], None)
    assert clothing.walks["condition"][clothing.split.gallery].tolist() == ["9"] * 48
    assert (len(clothing.split.probes), clothing.complete()) == (48 * 4, False)
