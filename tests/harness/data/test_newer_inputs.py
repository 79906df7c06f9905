"""Parsing maps, LiDAR points and depth, SMPL, and OpenGait's pickles of colour."""

import io
import json
import pickle
import subprocess
import sys

import cv2
import numpy as np
import PIL.Image
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.data.fingerprints import matching_walks
from gaitbench.harness.data.modalities.packed_arrays import PackedArray, ragged
from gaitbench.harness.data.modalities.packed_colour import crop
from gaitbench.harness.data.modalities.packed_masks import patch_of
from gaitbench.harness.data.modalities.parsing import align_labels
from gaitbench.harness.data.modalities.registry import get_modality, input_in
from gaitbench.harness.files.folders import file_at, folder_at
from gaitbench.harness.files.safe_pickle import load_frames
from gaitbench.protocols.datasets import add
from gaitbench.protocols.inputs.dataset_inputs import DatasetInputs
from gaitbench.protocols.split import InapplicableError
from tests.harness.data.test_beside_opengait import awkward_frames
from tests.harness.data.trees import encode, figure, given, npy, walk_files, write
from tests.peers import from_opengait

VOC = np.array([(0, 0, 0), (128, 0, 0), (0, 128, 0), (128, 128, 0), (0, 0, 128), (128, 0, 128)])


def labelled(mask, labels=11):
    """Give a figure a label for each band of rows."""
    return ((mask > 0) * (1 + np.arange(len(mask))[:, None] // 5 % labels)).astype(np.uint8)


def maps(labels=11):
    return np.array([labelled(figure(k, (64, 64)), labels) for k in range(3)])


def clouds(walk, lengths=(200, 0, 170, 230)):
    """Walks 2k and 2k+1 are of one person, whose height is k + 1."""
    rng = np.random.default_rng(walk)
    return [rng.random((length, 3)) * [1, 1, 1 + walk // 2] for length in lengths]


def depth_pictures():
    levels = maps() * np.uint8(23)
    coloured = [cv2.applyColorMap(each, cv2.COLORMAP_JET)[..., ::-1] for each in levels]
    return np.moveaxis(coloured * (levels > 0)[..., None], 3, 1)


def photographs(height=32, width=32):
    return np.random.default_rng(0).integers(1, 256, (3, 3, height, width), np.uint8)


def silhouettes():
    return np.array([figure(k, (64, 64)) for k in range(3)])


SMPL = np.random.default_rng(0).normal(size=(3, 85))


@pytest.fixture
def added(tmp_path):
    def added(columns, files, *rows):
        """Add a manifest whose rows list these cells. It is called lab."""
        lines = [f"{row},{k // 2},{('gallery', 'probe')[k % 2]}" for k, row in enumerate(rows)]
        manifest = "\n".join([f"{columns},subject,role", *lines]).encode()
        return add(write(tmp_path / "lab", files | {"manifest.csv": manifest}))

    return added


@pytest.fixture
def read(tmp_path):
    def read(name, value, **beside):
        """Return what a modality reads of a pickle, or of a dictionary of files."""
        if isinstance(value, dict):
            return get_modality(name).read_source(folder_at(write(tmp_path / "w", value)), None)
        files = {f"000-{key}.pkl": pickle.dumps(each) for key, each in beside.items()}
        root = write(tmp_path, files | {"000-rgbs.pkl": pickle.dumps(value)})
        return get_modality(name).read_source(file_at(root / "000-rgbs.pkl"), None)

    return read


def test_each_input_is_recognised_by_its_contents():
    found = {
        "parsing": [maps(), maps()[..., 10:-10].astype(float)],
        "points": [clouds(0), np.array(clouds(0, [500] * 2))],
        "depth": [depth_pictures(), np.moveaxis(depth_pictures(), 1, 3)],
        "smpl": [SMPL, list(SMPL)],
        "rgb": [photographs(), np.moveaxis(photographs(64, 32), 1, 3)],
    }
    for name, values in found.items():
        assert [input_in(value) for value in values] == [name, name]
    others = [silhouettes(), silhouettes() // 255, np.full(3, 0.4), np.zeros(()), []]
    others += [np.stack([silhouettes()] * 3, axis=1), np.ones((3, 17, 3)), np.zeros((0, 64, 64))]
    assert not {input_in(value) for value in others} & found.keys()


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("parsing", silhouettes(), "not the labels of several body parts"),
        ("parsing", silhouettes() // 255, "not the labels of several body parts"),
        ("parsing", maps() * np.uint8(23), "values from 0 to 253"),
        ("parsing", maps() / 255, "Save each label as it is"),
        ("parsing", depth_pictures(), "not aligned parsing maps"),
        ("depth", photographs(), "but photographs"),
        ("depth", silhouettes(), "but silhouettes"),
        ("depth", depth_pictures() / 255, r"such as uint8 \[frames, 3"),
        ("depth", clouds(0), "frames of different shapes"),
        ("points", SMPL, r"\[points, \(x, y, z\)\]"),
        ("points", [np.zeros((5, 3)), np.zeros((5, 4))], r"\[points, \(x, y, z\)\]"),
        ("smpl", SMPL[:, :72], r"\[frames, 85\]"),
        ("rgb", depth_pictures(), "holds LiDAR depth pictures"),
        ("rgb", photographs() / 255, "uint8 from 0 to 255"),
        ("rgb", photographs(), "no pickle beside it gives their true proportions"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_pickle_of_another_input_or_scale_is_refused(read, name, value, cause):
    with pytest.raises(GaitbenchError, match=rf"000-rgbs\.pkl .*{cause}"):
        read(name, value)


def test_pickles_arrive_in_one_form_and_npy_files_as_they_are(added, home):
    values = {"parsing": maps(), "depth": np.moveaxis(depth_pictures(), 1, 3), "smpl": SMPL}
    values["points"] = np.array(clouds(0, [9] * 3))
    files = {f"{name}.pkl": pickle.dumps(value) for name, value in values.items()}
    files |= {f"{name}.npy": npy(value) for name, value in values.items()}
    rows = [",".join(f"{name}.{suffix}" for name in values) for suffix in ("pkl", "npy")]
    added(",".join(f"input.{name}" for name in values), files, *rows)
    unchanged, walk = sorted(
        (given("lab", values, row) for row in (0, 1)), key=lambda each: each.smpl.dtype != float
    )
    for name, value in values.items():
        np.testing.assert_array_equal(getattr(unchanged, name), value, strict=True)
    np.testing.assert_array_equal(walk.parsing, maps()[..., 10:54], strict=True)
    np.testing.assert_array_equal(walk.depth, depth_pictures(), strict=True)
    np.testing.assert_array_equal(walk.smpl, SMPL.astype(np.float32), strict=True)
    np.testing.assert_array_equal(np.stack(walk.points), values["points"].astype(np.float32))
    assert DatasetInputs("lab").contact_sheet().any(axis=(1, 2)).sum() > 4 * 2 * 40
    # The first release would misread it, and refuses this format.
    assert json.loads((home / "data/lab/info.json").read_text())["format"] == 2


def test_parsing_is_aligned_exactly_as_opengait_does(read, tmp_path):
    files = walk_files("001/nm/090", [*map(labelled, awkward_frames()), maps()[0]])

    def run(checkout):
        options = ["-i", write(tmp_path / "tree", files), "-o", tmp_path / "pkl", "-n", "1", "-p"]
        script = checkout / "datasets/Gait3D-Parsing/pretreatment_gps.py"
        subprocess.run([sys.executable, script, *options], check=True, cwd=tmp_path)
        return {"maps": pickle.loads((tmp_path / "pkl/001/nm/090/090.pkl").read_bytes())}

    ours = read("parsing", {name[-7:]: data for name, data in files.items()})
    theirs = from_opengait("aligned-parsing", run)["maps"]
    np.testing.assert_array_equal(ours.values, theirs[..., 10:-10], strict=True)
    np.testing.assert_array_equal(read("parsing", theirs), ours.values)
    assert ours.blank == [7]


def palette_image(labels):
    image, file = PIL.Image.fromarray(labels), io.BytesIO()
    image.putpalette(np.random.default_rng(0).integers(256, size=3 * 12).tolist())
    image.save(file, "png")
    return file.getvalue()


@pytest.mark.parametrize(
    "save",
    [
        palette_image,
        lambda labels: encode(np.dstack([labels] * 3)),
        lambda labels: encode(labels.astype(np.uint16)),
        lambda labels: encode(VOC[labels, ::-1].astype(np.uint8)),
    ],
    ids=["palette", "grey in colour", "16 bits", "VOC's colours"],
)
def test_labels_are_the_same_in_each_kind_of_image(read, save):
    grey = read("parsing", {"1.png": encode(maps(5)[0])}).values
    np.testing.assert_array_equal(read("parsing", {"1.png": save(maps(5)[0])}).values, grey)


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (lambda labels: encode(labels, ".jpg"), "is a JPEG file"),
        (lambda labels: encode(cv2.applyColorMap(labels * 20, 2)), "don't say which label"),
        (lambda labels: encode(np.dstack([labels * 20] * 3)), "don't say which label"),
        (lambda labels: encode(cv2.resize(labels, (150, 150))), "resized with interpolation"),
        (lambda labels: encode(cv2.resize(labels, (45, 45))), "resized with interpolation"),
    ],
)
def test_images_whose_labels_are_lost_are_refused(read, save, cause):
    with pytest.raises(GaitbenchError, match=cause):
        read("parsing", {f"{k}.png": save(labels) for k, labels in enumerate(maps())})


def test_parsing_is_matched_with_silhouettes_by_number_and_lidar_is_not(added):
    masks = [figure(k) for k in range(4)]
    files = walk_files("s", masks) | walk_files("p", [*map(labelled, [masks[0] * 0, *masks[1:]])])
    # Both are numbered from 1, but the LiDAR is slower.
    files |= {f"l/{number}.npy": npy(cloud) for number, cloud in enumerate(clouds(0)[:2], 1)}
    added("path,input.parsing,input.points", files, "s,p,l")
    walk = given("lab", ["silhouettes", "parsing"])
    np.testing.assert_array_equal(walk.pixels, given("lab", ["silhouettes"]).pixels[1:])
    wanted = [align_labels(labelled(mask))[:, 10:54] for mask in masks[1:]]
    np.testing.assert_array_equal(walk.parsing, wanted)
    assert list(map(len, given("lab", ["points"]).points)) == [200, 0]
    with pytest.raises(InapplicableError, match="can't be put in step"):
        given("lab", ["silhouettes", "points"])


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_pickled_list_or_object_array_of_points_is_loaded(tmp_path, protocol):
    frames = clouds(0, [3, 0, 5] * 100)
    for value in (frames, ragged(frames)):
        (tmp_path / "a.pkl").write_bytes(pickle.dumps(value, protocol))
        loaded = load_frames(file_at(tmp_path / "a.pkl"))
        assert [each.tolist() for each in loaded] == [each.tolist() for each in frames]


@pytest.mark.parametrize(
    ("value", "cause"),
    [([[np.zeros(3)]], "a list"), ([print], "builtins.print"), ([np.zeros(2**17)] * 999, "256 MB")],
    ids=["nested", "code", "one array many times"],
)
def test_a_list_of_anything_else_is_refused(read, value, cause):
    with pytest.raises(GaitbenchError, match=cause):
        read("points", value)


def test_points_have_a_fingerprint_and_hashes_of_their_own():
    points = get_modality("points")

    def packed(frames):
        return PackedArray.from_block("points", points.pack(ragged(frames), "").block.data)

    def match(frames):
        ours, theirs = (points.fingerprint(packed(each), 4) for each in (clouds(0), frames))
        return matching_walks(ours, theirs)[0]

    assert match([frame.astype(np.float32) for frame in clouds(0)])
    assert not match([frame * [1, -1, 1] for frame in clouds(0)])
    assert not match(clouds(0, (199, 1, 170, 230)))
    hashes = points.frame_hashes(packed(clouds(0)), 4)
    assert hashes.any(axis=1).tolist() == [True, False, True, True]
    np.testing.assert_array_equal(points.frame_hashes(packed(clouds(0)[2:]), 2), hashes[2:])


HEIGHT = """
class Height(Recognizer):
    inputs = ["points"]

    def embed(self, walk):
        assert [len(frame) for frame in walk.points] == [200, 0, 170, 230]
        assert [len(frame) for frame in walk.part(np.array([3, 0])).points] == [230, 200]
        return np.array([np.concatenate(walk.points)[:, 2].max(), 1])
"""


def test_points_of_different_lengths_travel_in_a_competitions_export(
    added, model, tmp_path, monkeypatch, no_mlflow
):
    files = {f"{k}.pkl": pickle.dumps(clouds(k)) for k in range(12)}
    added("input.points", files, *files)
    export, sheet = tmp_path / "cup.zip", tmp_path / "entry.csv"
    gaitbench.create_competition("cup", "lab/gallery-probe", export, inputs="points", ranks=1)
    with monkeypatch.context() as entrant:
        entrant.setenv("GAITBENCH_HOME", str(tmp_path / "entrant"))
        gaitbench.predict(model(HEIGHT), export, sheet, workers=0)
    scores = gaitbench.score_entry("cup", sheet, team="Us").set_index("metric")
    assert scores.loc["rank1", "value"] == 1


@pytest.mark.parametrize("ratios", [np.full(3, 0.5), np.tile([128, 64], (3, 1))])
def test_stretched_colour_is_cropped_as_the_camera_frame_would_be(read, ratios):
    mask = cv2.ellipse(np.zeros((128, 64), np.uint8), (24, 70), (14, 50), 0, 0, 360, 255, -1)
    picture = np.where(mask[..., None] > 0, [200, 40, 10], [90, 90, 160]).astype(np.uint8)
    square, square_mask = (cv2.resize(each, (128, 128)) for each in (picture, mask))
    pickled = np.array([square.transpose(2, 0, 1)] * 3)
    colour, frames = (
        read("rgb", pickled, ratios=ratios, sils=np.array([square_mask] * 3)),
        np.arange(3),
    )
    np.testing.assert_array_equal(colour.unpack("raw_rgb", frames), [square] * 3)
    assert colour.unpack("aspect_ratios", frames).tolist() == [0.5] * 3
    wanted = crop(picture, patch_of(mask > 0)).astype(int)
    assert np.abs(colour.unpack("rgb", frames) - wanted).mean() < 2
    with pytest.raises(GaitbenchError, match=r"ratios\.pkl doesn't give the proportions of the 2"):
        read("rgb", pickled[:2])


def test_each_pickle_of_colour_gets_its_own_ratios(tmp_path):
    ratios = {
        "05-000-Camera-RGB_raw": ("04-000-Camera-Ratios-HW", 0.3),
        "13-sync-000-Camera-RGB_raw": ("12-sync-000-Camera-Ratios-HW", 0.4),
        "ann-rgbs": ("ann-ratios", 0.5),
        "bob-aligned-rgbs": ("bob-ratios", 0.6),
    }
    files = {f"{name}.pkl": pickle.dumps(photographs()) for name in (*ratios, "eve-rgbs")}
    files |= {f"{name}.pkl": pickle.dumps(np.full(3, value)) for name, value in ratios.values()}
    root, read = write(tmp_path, files), get_modality("rgb").read_source
    for name, (_, value) in ratios.items():
        colour = read(file_at(root / f"{name}.pkl"), None)
        assert colour.unpack("aspect_ratios", np.arange(1)) == [value]
    with pytest.raises(GaitbenchError, match="no pickle beside it"):
        read(file_at(root / "eve-rgbs.pkl"), None)


def test_colour_pickles_need_no_silhouettes(added):
    added("rgb", {"a.pkl": pickle.dumps(photographs(64, 32))}, "a.pkl")
    walk = given("lab", ["rgb"])
    np.testing.assert_array_equal(walk.raw_rgb, np.moveaxis(photographs(64, 32), 1, 3))
    assert (walk.rgb.shape, walk.boxes[0].tolist()) == ((3, 128, 88, 3), [0, 0, 32, 64])
    assert walk.rgb.any(axis=(0, 1, 3)).sum() in (63, 64, 65, 66)  # It keeps its proportions.
