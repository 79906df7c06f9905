import shutil

import cv2
import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.data.store.dataset import dataset_names
from gaitbench.protocols.datasets import add
from gaitbench.protocols.datasets.walkers import Walkers
from gaitbench.protocols.split import InapplicableError
from tests.conftest import outside
from tests.harness.data.trees import encode, figure, film, filmed, given, npy, walk_files, write

MASKS = [figure(0), figure(1) * 0, figure(2), figure(3)]
REDS = [250, 0, 150, 50]
PICTURES = [
    np.uint8(np.where(mask[..., None], (20, 90, red), (200, 200, 200)))  # blue, green, red
    for mask, red in zip(MASKS, REDS, strict=True)
]


def clothes(walk):
    """Return the median colour under each frame's silhouette."""
    inside = (walk.pixels > 127).repeat(2, axis=1).repeat(2, axis=2)
    return np.array([np.median(c[m], axis=0) for c, m in zip(walk.rgb, inside, strict=True)])


@pytest.fixture
def added(tmp_path):
    def added(row, files):
        files = files | {"manifest.csv": f"path,rgb,subject\n{row},ann".encode()}
        return add(write(tmp_path / "lab", files))

    return added


@pytest.mark.parametrize("form", ["frames", "more frames", "larger", "video", "array"])
def test_crops_are_in_step_with_the_silhouettes_and_lie_under_them(tmp_path, added, form):
    larger = [cv2.resize(picture, None, fx=3, fy=3) for picture in PICTURES]
    files = walk_files("masks", MASKS) | walk_files("c", larger if form == "larger" else PICTURES)
    files |= {"c/000.png": encode(PICTURES[1])} if form == "more frames" else {}
    film(tmp_path / "lab/c.avi", PICTURES)
    row = {"video": "masks,c.avi", "array": "masks.npy,c"}.get(form, "masks,c")
    added(row, files | {"masks.npy": npy(np.stack(MASKS))})
    boxes = given("lab", ["masks"]).boxes
    shutil.rmtree(tmp_path / "lab")

    walk = given("lab", ["rgb"])
    assert (walk.rgb.shape, walk.rgb.dtype) == ((3, 128, 88, 3), np.uint8)
    np.testing.assert_allclose(clothes(walk), [(red, 90, 20) for red in (250, 150, 50)], atol=8)
    person, silhouette = walk.rgb[:, ::2, ::2, 2] < 110, walk.pixels > 127
    assert (person & silhouette).sum() / silhouette.sum() > 0.85
    np.testing.assert_array_equal(walk.boxes, boxes)
    assert walk.frame_numbers.tolist() == [0, 2, 3]


@pytest.mark.parametrize(
    ("row", "files", "cause"),
    [
        ("masks,c", walk_files("c", PICTURES[:3]), "mask numbered 4, and .* no such frame"),
        ("masks,c.avi", {}, "has 3 frames and .* has 4 masks"),
        ("masks,c", walk_files("c", [p[:, :60] for p in PICTURES]), "120 x 90 pixels, .* 60 x 90"),
        ("masks,masks/001.png", {}, "line 2: its rgb, .* is no folder of frames or video"),
        ("masks/001.png,masks", {}, "line 2: it has rgb, but .* is aligned"),
        ("masks,gone", {}, "line 2: there is nothing at"),
    ],
)
def test_colour_that_does_not_fit_its_masks_is_refused(tmp_path, added, row, files, cause):
    film(tmp_path / "lab/c.avi", PICTURES[:3])
    with pytest.raises(GaitbenchError, match=cause):
        added(row, walk_files("masks", MASKS) | files)
    assert not dataset_names()


def test_a_video_gives_its_own_colour_on_first_use_and_a_video_of_masks_has_none(tmp_path):
    masks = Walkers().render(("001", "nm", "01", "090"))
    video = film(tmp_path / "lab/a.avi", filmed(masks, clothes=(120, 50, 40)))
    film(tmp_path / "lab/b.avi", masks)
    add(write(tmp_path / "lab", {"manifest.csv": b"path,subject\na.avi,ann\nb.avi,bob"}))
    assert gaitbench.list_data()["inputs"].tolist() == ["silhouettes, masks, rgb (1)"]

    kept = video.read_bytes()
    film(video, filmed(masks[::-1]))
    with pytest.raises(GaitbenchError, match=r"has changed.*a\.avi has other frames"):
        given("lab", ["rgb"])
    video.write_bytes(kept)
    assert np.abs(clothes(given("lab", ["rgb"])) - (40, 50, 120)).max() < 8
    with pytest.raises(InapplicableError, match=r"rgb, which is missing from 1 .* bob"):
        given("lab", ["rgb"], row=1)


def test_a_real_person_is_cropped_as_pillow_crops_them(added):
    from PIL import Image

    folder = outside("PennFudanPed")
    photograph = folder / "PNGImages/FudanPed00001.png"
    person = np.array(Image.open(folder / "PedMasks/FudanPed00001_mask.png")) == 1
    added("m.npy,c", {"m.npy": npy(person[None]), "c/1.png": photograph.read_bytes()})
    rows, columns = person.nonzero()
    top, bottom, middle = rows.min(), rows.max() + 1, np.median(columns) + 0.5
    half = (bottom - top) * 44 / 128
    box = middle - half, top, middle + half, bottom
    expected = np.array(Image.open(photograph).resize((88, 128), Image.Resampling.BOX, box), float)

    def error(crop):
        """The two filters differ at sharp edges, which a slight blur evens out."""
        return np.abs(cv2.blur(crop - expected, (3, 3))).mean()

    (crop,) = given("lab", ["rgb"]).rgb
    slips = [np.roll(crop, by, axis) for by in (-1, 1) for axis in (0, 1)] + [crop[..., ::-1]]
    assert error(crop) < min(4, *map(error, slips))
