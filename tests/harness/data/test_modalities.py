"""Inputs that are not built in: plain arrays from a manifest, and the modalities of plug-ins."""

import json
import pickle
import sys
import tarfile

import numpy as np
import pytest
from PIL import Image
from sqlmodel import select

import gaitbench
from gaitbench import GaitbenchError, TrainingWalk, Walk
from gaitbench.harness.data.fingerprints import array_fingerprint, matching_walks
from gaitbench.harness.data.frame_hashes import array_hashes
from gaitbench.harness.data.modalities import registry
from gaitbench.harness.data.modalities.modality import Modality
from gaitbench.harness.data.store import store_folder
from gaitbench.harness.data.store.dataset import dataset_names, open_dataset
from gaitbench.harness.progress import silent
from gaitbench.harness.registry import Registry
from gaitbench.harness.results.db.database import transaction
from gaitbench.harness.results.db.tables import Board
from gaitbench.protocols.dataset_view import open_dataset_view
from gaitbench.protocols.split import InapplicableError
from tests.driving import submit
from tests.fixtures.make_home import HERE
from tests.harness.data.trees import figure, given, npy, walk_files, write
from tests.plugin_packages import write_package

DEPTH = """
class Depth(Recognizer):
    inputs = ["depth"]

    def embed(self, walk):
        assert not hasattr(walk, "pixels")
        return walk.depth.mean(axis=0).ravel()
"""


def depths(walk, frames=3):
    """Walks 2k and 2k+1 are of one person, and close to each other."""
    return np.random.default_rng(walk).random((frames, 12, 8), np.float32) + walk // 2


@pytest.fixture
def lab(tmp_path, no_mlflow):
    def add(name, arrays, *, silhouettes=None, column="input.depth", roles=("gallery", "probe")):
        files, rows = {}, [f"{column},subject,role,run" + (",path" if silhouettes else "")]
        for k, array in enumerate(arrays):
            files[f"{k}.npy"] = array if isinstance(array, bytes) else npy(array)
            rows.append(f"{k}.npy,{name}{k // 2},{roles[k % len(roles)]},{k}")
            if silhouettes:
                files |= walk_files(str(k), silhouettes(k))
                rows[-1] += f",{k}"
        root = write(tmp_path / name, files | {"manifest.csv": "\n".join(rows).encode()})
        return gaitbench.add_data(root, quiet=True)

    return add


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(name, body):
        source = "import numpy as np\nfrom gaitbench.extend import *\n"
        source += f"class Mine(ArrayModality):\n{body}"
        entry_points = {"gaitbench.modalities": {name: "Mine"}}
        write_package(tmp_path / "site", "my-modality", source, entry_points)
        monkeypatch.syspath_prepend(tmp_path / "site")
        monkeypatch.setattr(sys, "dont_write_bytecode", True)
        monkeypatch.setattr(registry, "MODALITIES", Registry("gaitbench.modalities", Modality))

    return install


def board_forms():
    with transaction() as session:
        return [board.form for board in session.exec(select(Board))]


def with_a_blank(walk):
    return [figure(2 * walk), figure(0) * 0, figure(2 * walk + 1)]


@pytest.mark.parametrize(
    "array",
    [
        depths(0),
        np.asfortranarray(depths(0, 5).astype(">f8")),
        np.array([1, np.nan, np.inf], np.float16),
        np.arange(24, dtype=np.uint64).reshape(2, 4, 3) + np.uint64(2**63),
        np.zeros((2, 2, 9, 9), bool),
    ],
    ids=lambda array: array.dtype.name,
)
def test_any_array_reaches_the_model_unchanged_and_is_pictured(lab, array):
    assert lab("lab", [array])["inputs"].tolist() == ["depth"]
    walk = given("lab", ["depth"])
    np.testing.assert_array_equal(walk.depth, array)
    assert (walk.depth.dtype.name, walk.depth.flags.writeable) == (array.dtype.name, True)
    np.testing.assert_array_equal(walk.part(slice(1, 2)).depth, array[1:2])
    assert Image.open(gaitbench.show_data("lab", quiet=True).sheet).height > 100


def test_an_array_loses_the_frames_whose_silhouettes_are_blank(lab):
    lab("lab", [depths(0), depths(1, frames=4)], silhouettes=with_a_blank)
    both = given("lab", ["silhouettes", "depth"])
    np.testing.assert_array_equal(both.depth, depths(0)[[0, 2]])
    assert (len(both.pixels), both.frame_numbers.tolist()) == (2, [0, 2])
    np.testing.assert_array_equal(given("lab", ["depth"]).depth, depths(0))
    with pytest.raises(InapplicableError, match="can't be put in step in 1 of its walks"):
        given("lab", ["silhouettes", "depth"], row=1)


def test_other_arrays_make_another_board_and_rounded_ones_do_not(lab, model):
    arrays = [depths(k) for k in range(6)]
    lab("lab", arrays)
    through_ray = gaitbench.submit(model(DEPTH), "lab/gallery-probe", workers=1)
    first = through_ray.set_index("metric")
    assert first.loc["rank1", "value"] == 1
    assert board_forms() == [["depth"]]
    lab("lab", [np.nextafter(array, 9) for array in arrays])
    assert set(submit(model(DEPTH), "lab/gallery-probe")["board"]) == set(first["board"])
    lab("lab", [*arrays[:5], arrays[5] - 2])
    changed = submit(model(DEPTH), "lab/gallery-probe")
    assert changed.loc["rank1", "value"] == pytest.approx(2 / 3)
    assert set(changed["board"]) != set(first["board"])


def test_equal_arrays_under_two_names_are_different_walks_to_a_node(lab):
    def digests(name):
        lab(name, [depths(0)], column=f"input.{name}")
        return open_dataset_view(name, silent).walks_with(64, (name,)).digests([0])

    assert digests("near") != digests("far")


def test_training_on_copies_of_the_test_arrays_is_refused(lab, model):
    def train_on(name, walks):
        roles = ["train"] * 4 + ["gallery", "probe"] * 2
        lab(name, [depths(k)[1:].astype(float) for k in walks], roles=roles)
        fitted, other = model(DEPTH + "\n    def fit(self, train): pass"), f"{name}/gallery-probe"
        return gaitbench.submit(fitted, "lab/gallery-probe", train_on=other, workers=0)

    lab("lab", [depths(k) for k in range(6)])
    assert len(train_on("others", range(10, 18)))
    with pytest.raises(GaitbenchError, match="frames"):
        train_on("copy", range(8))


def test_an_array_travels_in_a_competitions_export(lab, model, tmp_path, monkeypatch):
    lab("lab", [depths(k) for k in range(12)])
    export, sheet = tmp_path / "cup.zip", tmp_path / "entry.csv"
    gaitbench.create_competition("cup", "lab/gallery-probe", export, inputs="depth", ranks=1)
    with monkeypatch.context() as entrant:
        entrant.setenv("GAITBENCH_HOME", str(tmp_path / "entrant"))
        gaitbench.predict(model(DEPTH), export, sheet, workers=0)
    scores = gaitbench.score_entry("cup", sheet, team="Us").set_index("metric")
    assert scores.loc["rank1", "value"] == 1


def test_a_new_input_never_joins_a_board_of_the_first_release(tmp_path, install, model, no_mlflow):
    with tarfile.open(HERE / "home-0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    old = gaitbench.results()
    install("heat", "    derived_from = ['silhouettes']\n    def derive(self, w): return w.pixels")
    protocol = str(next(tmp_path.rglob("runs.toml")))
    assert set(submit(model(DEPTH.replace("depth", "heat")), protocol)["board"]).isdisjoint(
        old["board"]
    )
    assert set(submit("gei", protocol)["board"]) <= set(old["board"])


def test_frames_that_say_little_are_not_taken_for_copies():
    contact = (np.arange(200)[:, None] // 15 + np.arange(2)) % 2 > 0
    assert not array_hashes(contact).any()
    assert not array_hashes(np.zeros((5, 64, 64))).any()
    sensor = np.random.default_rng(0).random((60, 3))
    assert np.array_equal(array_hashes(sensor)[7:], array_hashes(sensor[7:].astype(np.float32)))
    assert np.count_nonzero(array_hashes(sensor)) == 60 - 21


def test_an_arrays_fingerprint_notices_a_change_in_a_small_channel():
    def match(one, other):
        return matching_walks(array_fingerprint(one), array_fingerprint(other))[0]

    for seed in range(20):
        rng = np.random.default_rng(seed)
        array = rng.normal(size=(30, 100, 4)) * [1e5, 1, 1, 1]
        assert match(array, array.astype(np.float32))
        with_nan = array.copy()
        with_nan[0, 0, 1] = np.nan
        for other in (array * [1, -1, 1, 1], array * 2, array[::-1], with_nan):
            assert not match(array, other)


@pytest.mark.parametrize(
    ("arrays", "column", "cause"),
    [
        ([np.array(["a", "b"])], "input.depth", r"0\.npy is str.* Give numbers"),
        ([np.float32(1)], "input.depth", r"shape \[\]"),
        ([depths(0), depths(1)[0]], "input.depth", "same number of axes"),
        ([depths(0)[:0]], "input.depth", "are empty"),
        ([npy(depths(0))[:-5]], "input.depth", "cut short"),
        ([depths(0)], "input.depth-map", "can't name an input"),
        ([depths(0)], "input.target", "already uses that word"),
        ([depths(0)], "input.masks", "own way to read masks"),
        ([depths(0)], "input.silhouettes", "can't be named silhouettes"),
    ],
)
def test_a_bad_array_or_name_adds_nothing(lab, arrays, column, cause):
    with pytest.raises(GaitbenchError, match=cause):
        lab("lab", arrays, column=column)
    assert not dataset_names()


def test_no_input_can_hide_an_attribute_of_a_walk():
    walk = TrainingWalk(np.zeros((1, 8, 8), np.uint8), 0, np.ones(1, bool))
    for name in {*dir(walk), *Walk.__annotations__} - set(registry.MODALITIES.names()):
        with pytest.raises(GaitbenchError, match="can't name an input"):
            registry.check_input_name(name)


def test_a_damaged_array_names_its_walk(lab):
    lab("lab", [depths(0)])
    path = open_dataset("lab").blocks.path
    path.write_bytes(path.read_bytes()[:-1] + b"!")
    with pytest.raises(GaitbenchError, match="the walk lab0/0 in lab is damaged"):
        given("lab", ["depth"])


def test_a_plug_in_reads_its_own_files_and_matches_frames_by_number(lab, install):
    install(
        "marks",
        """
    frame_shape, dtype = (2,), np.uint8

    def read(self, path):
        rows = np.loadtxt(path, ndmin=2)
        return NumberedArray(rows[:, 1:], rows[:, 0].astype(int))
""",
    )
    lab(
        "lab",
        [b"1 10 11\n3 30 31\n4 40 41\n7 70 71"],
        silhouettes=lambda _: [figure(1)] * 3,
        column="input.marks",
    )
    numbers = open_dataset("lab").numbering(0).numbers.tolist()
    expected = [[10 * number, 10 * number + 1] for number in (1, 3, 4) if number in numbers]
    assert given("lab", ["silhouettes", "marks"]).marks.tolist() == expected
    for text, cause in (
        (b"1 300 1", "values that uint8 can't hold"),
        (b"1 1", r"in the shape \[frames, 2\]"),
        (b"2 1 1\n1 1 1", "in rising order"),
        (b"x", r"modality marks failed on .*0\.npy: ValueError"),
    ):
        with pytest.raises(GaitbenchError, match=cause):
            lab("bad", [text], column="input.marks")


AREA = """
    derived_from = ["silhouettes", "depth"]

    def derive(self, walk):
        return walk.silhouettes.sum(axis=(1, 2)) + walk.depth[:, 0, 0]
"""


def test_a_derived_input_is_in_step_and_follows_its_code(lab, install, home):
    lab("lab", [depths(k) for k in range(10)], silhouettes=with_a_blank)
    install("area", AREA)
    assert gaitbench.list_data()["inputs"].tolist() == ["silhouettes, masks, area, depth"]
    gaitbench.show_data("lab", quiet=True)
    assert not list(home.rglob("derived-*"))
    walk = given("lab", ["area", "depth", "silhouettes"], row=9)
    np.testing.assert_array_equal(walk.depth, depths(9)[[0, 2]])
    expected = walk.silhouettes.sum(axis=(1, 2)) + walk.depth[:, 0, 0]
    np.testing.assert_array_equal(walk.area, expected)
    sent = open_dataset_view("lab", silent).walks_with(64, ("area",)).packed([9])
    assert b"my_modality" not in pickle.dumps(sent)

    # This changes only walks 8 and 9, which are not among the samples.
    install(
        "area",
        AREA.replace("return ", "return 0 * walk.depth[:, 0, 0] if walk.depth.min() >= 4 else "),
    )
    assert not given("lab", ["area"], row=9).area.any()
    assert len(list(home.rglob("derived-*"))) == 1


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        ("np.random.default_rng().random(len(walk))", "two different arrays from one walk"),
        ("walk.gei", "derived 64 frames from the 2 of"),
        ("walk.subject", "modality area failed on .*has no subject"),
    ],
)
def test_a_faulty_derivation_is_refused(lab, install, result, cause):
    lab("lab", [depths(0)], silhouettes=with_a_blank)
    install("area", AREA[: AREA.index("return")] + f"return {result}")
    with pytest.raises(GaitbenchError, match=cause):
        given("lab", ["area"])


def test_a_broken_plug_in_fails_only_what_names_it(lab, install):
    install("area", "    1 / 0")
    assert lab("lab", [depths(0)])["inputs"].tolist() == ["depth"]
    with pytest.raises(GaitbenchError, match=r"plug-in area .* can't be loaded"):
        given("lab", ["area"])


def test_poses_are_still_written_where_the_first_release_reads_them(tmp_path, home):
    with tarfile.open(HERE / "home-0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    path = home / "data/lab/info.json"
    released = json.loads(path.read_text())
    store_folder._write_info("lab", store_folder.read_info("lab"))
    assert released["poses"]
    assert json.loads(path.read_text()).items() >= released.items()
