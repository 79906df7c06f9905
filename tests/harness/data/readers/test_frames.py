import io

import cv2
import numpy as np
import PIL.Image
import pytest

from gaitbench.harness.errors import GaitbenchError
from gaitbench.harness.files import limits
from gaitbench.protocols.datasets import add
from tests.harness.data.trees import encode, figure, frames_of, slow_align, walk_files, write

WALK = "001/nm-01/090"
BLANK = np.zeros((90, 120), np.uint8)


def palette(mask):
    image = PIL.Image.fromarray(1 - mask // 255)
    image.putpalette([128, 0, 0, 0, 0, 0])
    return by_pillow(image)


def by_pillow(image):
    buffer = io.BytesIO()
    image.save(buffer, "png")
    return buffer.getvalue()


FORMATS = {
    "0/1": lambda mask: encode(mask // 255),
    "0/128": lambda mask: encode(mask & 128),
    "20/200": lambda mask: encode(np.where(mask, 200, 20).astype(np.uint8)),
    "RGB": lambda mask: encode(np.dstack([mask] * 3)),
    "0/1 in blue alone": lambda mask: encode(np.dstack([mask // 255, BLANK, BLANK])),
    "opaque RGBA": lambda mask: encode(np.dstack([mask] * 3 + [~BLANK])),
    "white with alpha": lambda mask: encode(np.dstack([~BLANK] * 3 + [mask])),
    "black with alpha": lambda mask: encode(np.dstack([BLANK] * 3 + [mask])),
    "grey with alpha": lambda mask: by_pillow(PIL.Image.fromarray(np.dstack([~BLANK, mask]))),
    "palette": palette,
    "1-bit": lambda mask: by_pillow(PIL.Image.fromarray(mask > 0)),
    "16-bit 0/1": lambda mask: encode(mask.astype(np.uint16) // 255),
    "16-bit 0/255": lambda mask: encode(mask.astype(np.uint16)),
    "16-bit 0/65535": lambda mask: encode(mask.astype(np.uint16) * 257),
    "BMP": lambda mask: encode(mask, ".bmp"),
    "float TIFF": lambda mask: encode(mask.astype(np.float32) / 255, ".tif"),
}


@pytest.fixture
def added(tmp_path):
    return lambda files: add(write(tmp_path / "set", files))


@pytest.mark.parametrize("save", FORMATS.values(), ids=FORMATS)
def test_a_mask_in_any_format_gives_the_same_walk(added, save):
    masks = [figure(1), BLANK, figure(2)]
    dataset = added({f"{WALK}/{number}.png": save(mask) for number, mask in enumerate(masks)})
    np.testing.assert_array_equal(frames_of(dataset), [slow_align(masks[0]), slow_align(masks[2])])
    assert dataset.info.blank_frames == 1


@pytest.mark.parametrize("depth", [np.uint8(1), np.uint16(257)])
def test_soft_edges_are_kept(added, depth):
    soft = cv2.blur(figure(1), (3, 3))
    dataset = added(walk_files(WALK, [soft * depth]))
    np.testing.assert_array_equal(frames_of(dataset), [slow_align(soft)])


def test_a_jpeg_mask_is_no_photograph(added):
    lossy = encode(figure(1), ".jpg", [cv2.IMWRITE_JPEG_QUALITY, 50])
    assert added({f"{WALK}/1.jpg": lossy}).info.frames == 1


def test_a_black_person_on_white_is_refused(added):
    with pytest.raises(GaitbenchError, match=f"{WALK} is inverted"):
        added(walk_files(WALK, [~figure(seed) for seed in range(3)]))


def test_a_tight_crop_that_is_mostly_white_is_not_inverted(added):
    crop = cv2.ellipse(np.zeros((80, 30), np.uint8), (15, 40), (15, 40), 0, 0, 360, 255, -1)
    assert crop.mean() > 180
    assert added(walk_files(WALK, [crop])).info.frames == 1


def test_one_white_frame_does_not_make_a_walk_inverted(added):
    assert added(walk_files(WALK, [~BLANK, figure(1), figure(2)])).info.frames == 3


@pytest.mark.parametrize("kind", ["day", "night", "cut out", "body parts"])
def test_photographs_are_refused(added, kind):
    scene = cv2.blur(np.random.default_rng(0).integers(256, size=(90, 120, 3), dtype="u1"), (3, 3))
    cut_out = scene & figure(1)[..., None]
    photo = {"day": scene, "night": scene // 10, "cut out": cut_out, "body parts": cut_out // 9}[
        kind
    ]
    with pytest.raises(GaitbenchError, match=f"{WALK} holds photographs"):
        added(walk_files(WALK, [photo] * 2))


def test_frames_are_read_in_numeric_order_whatever_their_case_spaces_or_accents(added):
    names = ["1.png", "2.PNG", "cliché 9.png", "10.png", "a-b-011.Png", "100.png"]
    frames = [figure(seed) for seed in range(len(names))]
    files = {
        f"mes données/001/NM-01/090/{n}": encode(f) for n, f in zip(names, frames, strict=True)
    }
    dataset = added(files)
    np.testing.assert_array_equal(frames_of(dataset), list(map(slow_align, frames)))
    assert dataset.walks["condition"].tolist() == ["nm"]


def test_a_path_that_is_not_utf8_is_read(tmp_path):
    root = write(tmp_path / "donn\udce9es", walk_files(WALK, [figure(1)]))
    assert add(root).info.source == str(root)


def test_blank_frames_and_empty_walks_are_counted_in_one_summary(added, tmp_path):
    (tmp_path / "set/001/nm-03/090").mkdir(parents=True)
    dataset = added(walk_files(WALK, [BLANK, figure(1)]) | walk_files("001/nm-02/090", [BLANK] * 2))
    assert dataset.walks["frames"].tolist() == [1]
    assert dataset.info.notes() == [
        f"Left out 3 blank frames and 2 empty walks, such as {tmp_path}/set/001/nm-02/090, "
        f"{tmp_path}/set/001/nm-03/090."
    ]


def test_a_set_of_only_blank_frames_is_refused(added):
    with pytest.raises(GaitbenchError, match=r"All 2 frames .* are blank"):
        added(walk_files(WALK, [BLANK] * 2))


def test_a_truncated_png_is_named(added):
    with pytest.raises(GaitbenchError, match=rf"{WALK}/2\.png: it is cut short"):
        added({f"{WALK}/1.png": encode(figure(1)), f"{WALK}/2.png": encode(figure(2))[:100]})


def test_frames_that_come_cut_to_64x44_are_not_cut_again(tmp_path):
    whole = add(write(tmp_path / "raw", walk_files(WALK, [figure(1), figure(2)])), name="raw")
    frames = whole.packed([0])[0].unpack(44)
    cut = add(write(tmp_path / "cut", walk_files(WALK, frames)), name="cut")
    np.testing.assert_array_equal(cut.packed([0])[0].unpack(44), frames)
    assert cut.walks["intensity"][0] == whole.walks["intensity"][0] == frames.mean() / 255


def test_two_different_frames_with_one_number_are_refused(added):
    with pytest.raises(GaitbenchError, match="both frame 1 of one walk"):
        added({f"{WALK}/1.png": encode(figure(1)), f"{WALK}/01.png": encode(figure(2))})


@pytest.mark.parametrize("name", ["cover.png", "001 2.png", "001 (1).png"])
def test_an_image_with_no_frame_number_in_a_walk_is_refused(added, name):
    with pytest.raises(GaitbenchError, match="no frame number"):
        added({f"{WALK}/{name}": encode(figure(1))})


@pytest.mark.parametrize("limit", ["FRAMES_A_WALK", "FILE_BYTES"])
def test_a_walk_or_file_over_its_limit_is_refused(added, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(GaitbenchError, match=f"{WALK}.* over the limit"):
        added(walk_files(WALK, [figure(1)] * 3))
