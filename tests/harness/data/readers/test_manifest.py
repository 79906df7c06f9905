import pickle
import re

import numpy as np
import pytest

from gaitbench.harness.data.store.dataset import dataset_names
from gaitbench.harness.errors import GaitbenchError
from gaitbench.protocols.datasets import add, load
from gaitbench.protocols.protocol import one_protocol
from tests.harness.data.trees import (
    content,
    encode,
    figure,
    film,
    frames_of,
    given,
    npy,
    slow_align,
    walk_files,
    write,
)

FRAMES = np.stack([figure(seed) for seed in range(3)])
ALIGNED = np.stack([slow_align(frame) for frame in FRAMES])
CLEAN = """path,subject,view,role,camera
w/a,007,side,gallery,cam 1
w/b,007,front,probe,cam 2
w/c,7,side,gallery,cam 1
w/é d,Zoë,side,train,cam 1
"""
SAVED = {
    "byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "title and blank rows": "Our walks, 2024\n\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "capitals": CLEAN.replace("path,subject", "Path,SUBJECT").replace("probe", "Probe"),
    "a stray capital": CLEAN.replace("7,side", "7,Side", 1),
    "backslashes": CLEAN.replace("/", "\\"),
    "unseen marks": CLEAN.replace("cam 2", "cam\xa02").replace("007", "007\u200b", 1),
    "accents apart": CLEAN.replace("é", "e\u0301").replace("ë", "e\u0308"),
    "a Markdown fence": f"```csv\n{CLEAN}```\n",
    "two lists joined": CLEAN.replace("w/c", "path,subject,view,role,camera\nw/c"),
}


@pytest.fixture
def lab(tmp_path):
    for seed, name in enumerate(["a", "b", "c", "é d"]):
        write(tmp_path / "lab", walk_files(f"w/{name}", [figure(seed)]))
    return tmp_path / "lab"


@pytest.fixture
def added(lab):
    return lambda text, name="manifest.csv": add(write(lab, {name: text.encode()}) / name)


def test_labels_are_text_and_other_columns_are_kept(added):
    dataset = added(CLEAN)
    assert (dataset.name, dataset.info.layout, dataset.info.notes()) == ("lab", "manifest", [])
    assert dataset.walks.iloc[:, :6].to_numpy().tolist() == [
        ["007", "", "", "front", "probe", "cam 2"],
        ["007", "", "", "side", "gallery", "cam 1"],
        ["7", "", "", "side", "gallery", "cam 1"],
        ["Zoë", "", "", "side", "train", "cam 1"],
    ]
    split = one_protocol("lab/gallery-probe").over(dataset.walks, dataset.duplicates).split
    assert (split.train.tolist(), split.gallery.tolist(), split.probes.tolist()) == (
        [3],
        [1, 2],
        [0],
    )
    np.testing.assert_array_equal(frames_of(load("lab", height=32)), [slow_align(figure(1), 32)])


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_manifest_reads_the_same_however_it_was_saved(added, text):
    assert content(added(text)) == content(added(CLEAN))


def test_the_name_comes_from_the_file_or_its_folder(added, lab):
    assert added(CLEAN, "Études (May 2024).CSV").name == "etudes-may-2024"
    assert added(CLEAN, "歩行.csv").name == "my-data"
    assert content(added(CLEAN)) == content(add(lab))


def test_every_kind_of_path_gives_the_same_frames(added, lab):
    film(lab / "100%d é.avi", FRAMES)
    files = {
        "bytes.npy": npy(FRAMES),
        "bools.npy": npy(FRAMES[..., None] > 0),
        "cut.npy": npy(ALIGNED.astype(np.float32) / 255),
        "walk.pkl": pickle.dumps(ALIGNED),
    }
    write(lab, files | walk_files("frames", FRAMES))
    paths = [*files, "100%d é.avi", lab / "frames"]
    dataset = added("path,subject\n" + "".join(f"{path},{n}\n" for n, path in enumerate(paths)))
    for row in range(len(paths)):
        np.testing.assert_array_equal(frames_of(dataset, row), ALIGNED)


def test_an_image_or_a_flat_array_is_an_energy_image(added, lab):
    energy = np.roll(ALIGNED.mean(axis=0).astype(np.uint8), 7, axis=1)
    write(lab, {"a.png": encode(energy), "b.npy": npy(energy / 255), "wide.png": encode(FRAMES[0])})
    dataset = added("path,subject\na.png,1\nb.npy,2\nwide.png,3")
    frames = [frames_of(dataset, row) for row in range(3)]
    np.testing.assert_array_equal(frames, [[energy], [energy], ALIGNED[:1]])


def test_a_photograph_is_no_energy_image(added, lab):
    write(lab, {"a.jpg": encode(figure(0, (200, 100)) // 3 + 90, ".jpg")})
    with pytest.raises(GaitbenchError, match=r"a\.jpg holds photographs"):
        added("path,subject\na.jpg,1")


def test_walks_with_equal_labels_get_runs_whatever_the_order_of_the_rows(added):
    rows = ["w/b,1", "w/a,1", "w/c,2"]
    forward, backward = (added("\n".join(["path,subject", *r])) for r in (rows, rows[::-1]))
    assert content(forward) == content(backward)
    assert forward.walks["run"].tolist() == ["1", "2", "1"]
    assert "numbered" in forward.info.notes()[0]
    filmed_twice = added("path,subject,run,camera\nw/a,1,5,left\nw/b,1,5,right\nw/c,2,5,left")
    assert filmed_twice.walks["run"].tolist() == ["5-left", "5-right", "5"]


@pytest.mark.parametrize("again", ["w/a", "copy"])
def test_one_walk_in_the_gallery_and_the_probes_stops_the_run_and_both_are_named(added, lab, again):
    write(lab, walk_files("copy", [figure(0)]))
    dataset = added(f"path,subject,role\nw/a,1,gallery\nw/b,2,gallery\n{again},1,probe")
    assert dataset.duplicates.to_numpy().tolist() == [[0, 1, 1]]
    applied = one_protocol("lab/gallery-probe").over(dataset.walks, dataset.duplicates)
    with pytest.raises(GaitbenchError, match=rf"{again}\) and .*w/a\) are duplicates"):
        applied.refuse_leaks()


def test_all_problems_are_reported_at_once_with_their_lines(added, lab):
    write(lab, {"notes.doc": b"", "objects.npy": npy(np.array([None])), "flat.npy": npy([1, 2])})
    rows = {
        "path,subject,run,role,background,frames": "named `frames`",
        "w/a,ann,1,gallery": None,
        "": None,
        "w/b,ann,1,gallery": "same labels as line 3",
        "w/b,Ann,2,probe": "'Ann', and elsewhere 'ann'",
        "w/b,,3,probe": "subject is empty",
        "w/b,bob,4,query": "role is 'query'",
        "gone,bob,5,probe": "nothing at .*gone",
        "w,bob,6,probe": "holds no images",
        "notes.doc,bob,7,probe": "no known kind",
        "objects.npy,bob,8,probe": "no array of numbers",
        "flat.npy,bob,9,probe": r"shape \[2\]",
        "w/b,bob,10,probe,w/a/001.png": "is no video",
        "w/b,bob,11,probe,,,x": "more cells",
        'w/b,bob,12,probe,,"x\nw/b,bob,13,probe': "never closed",
    }
    with pytest.raises(GaitbenchError, match=r"manifest\.csv has 13 problems") as refusal:
        added("\n".join(["A title", *rows]))
    for line, cause in enumerate(rows.values(), 2):
        assert cause is None or re.search(rf"line {line}: .*{cause}", str(refusal.value))
    assert dataset_names() == []


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("m.csv", CLEAN.encode("cp1252"), "not UTF-8"),
        ("m.txt", CLEAN.encode("utf-16"), "not UTF-8"),
        ("m.csv", b"file,person\nw/a,1", "no header.*'file,person'"),
        ("m.csv", b"path,subject\n", "lists no walk"),
        ("m.csv", b"path,subject,view,View\nw/a,1", "2 columns named `view`"),
        ("m.csv", b'path,subject\nw/a,"1\nw/b,2\n', "line 2: a quote"),
        ("m.csv", b'path,subject\nw/a,"1\nw/b,"2"\n', "line 2: a quote"),
        ("m.xlsx", b"PK\3\4", "damaged workbook"),
        ("m.csv", b"path,subject\nw/a,7\nw/b,7.0", "'7.0', and elsewhere '7'"),
        ("m.xls", b"", "workbook"),
    ],
)
def test_a_file_that_is_no_manifest_is_refused_with_the_cause(lab, name, data, cause):
    with pytest.raises(GaitbenchError, match=f"(?s){name}.*{cause}"):
        add(write(lab, {name: data}) / name)


def test_an_empty_folder_and_a_walk_with_no_role_are_noted(added, lab):
    (lab / "none").mkdir()
    assert added("path,subject,role\nw/a,1,\nnone,2,probe").info.notes() == [
        f"Left out 0 blank frames and 1 empty walk, such as {lab}/none.",
        "1 of the walks have no role, such as on line 2.",
    ]


DEPTH = np.arange(12, dtype=np.float32).reshape(1, 4, 3)


def stored_depths(rows):
    return [given("lab", ["depth"], row).depth for row in rows]


@pytest.mark.parametrize("path", ["w/a", ""])
def test_a_column_of_arrays_is_an_input_with_or_without_silhouettes(added, lab, path):
    write(lab, {"A b.npy": npy(DEPTH)})
    dataset = added(f"path,subject,Input.Depth\n{path},1,A b.npy")
    assert dataset.info.silhouettes == bool(path)
    assert "input.depth" not in dataset.walks
    np.testing.assert_array_equal(stored_depths([0]), [DEPTH])


def test_a_manifest_of_arrays_needs_no_path_and_numbers_runs_by_file(added, lab):
    write(lab, {"9.npy": npy(DEPTH), "10.npy": npy(DEPTH + 1)})
    dataset = added("subject,input.depth\n1,10.npy\n1,9.npy")
    assert dataset.walks["run"].tolist() == ["1", "2"]
    np.testing.assert_array_equal(stored_depths([0, 1]), [DEPTH, DEPTH + 1])


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("subject,input.depth\n1,d.npy\n2,", "line 3: its input.depth is empty"),
        ("subject,input.depth\n1,absent.npy", "line 2: there is nothing at"),
        ("subject,input.my depth\n1,d.npy", "line 1: 'my depth' can't name an input"),
        ("subject,input.gei\n1,d.npy", "line 1: 'gei' can't name an input"),
        ("subject,input.depth\n1,w", "line 2: .* is a folder"),
    ],
)
def test_a_mistake_in_a_column_of_arrays_is_named(added, lab, text, problem):
    write(lab, {"d.npy": npy(DEPTH)})
    with pytest.raises(GaitbenchError, match=problem):
        added(text)
