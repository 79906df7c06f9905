import io
import pickle
import re

import cv2
import numpy as np
import PIL.Image
import pytest

import gaitbench
from gaitbench.harness.data.recordings import MaskOptions
from gaitbench.harness.errors import GaitbenchError
from gaitbench.harness.files import limits
from gaitbench.protocols.datasets import add, load
from tests.harness.data.trees import (
    encode,
    figure,
    frames_of,
    given,
    overlap,
    slow_align,
    walk_files,
    write,
)

WALK = "001/nm-01/090"
BLANK = np.zeros((90, 120), np.uint8)
BLANK_WALL = np.tile(np.arange(60, 120, dtype=np.uint8), (90, 2))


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
    return lambda files, **masks: add(write(tmp_path / "set", files), masks=MaskOptions(**masks))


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


@pytest.mark.parametrize("quality", [30, 75, 95])
def test_a_jpeg_mask_gives_nearly_the_same_walk_as_the_png(added, quality):
    masks, options = list(map(figure, range(3))), [cv2.IMWRITE_JPEG_QUALITY, quality]
    dataset = added({f"{WALK}/{n}.jpg": encode(m, ".jpg", options) for n, m in enumerate(masks)})
    assert overlap(frames_of(dataset) > 127, np.array(list(map(slow_align, masks))) > 127) > 0.99


def test_a_jpeg_mask_is_turned_as_its_colour_frame_is(added):
    exif, buffer = PIL.Image.Exif(), io.BytesIO()
    exif[274] = 6
    PIL.Image.fromarray(np.rot90(figure(1))).save(buffer, "jpeg", exif=exif, quality=95)
    dataset = added({f"{WALK}/1.jpg": buffer.getvalue()})
    np.testing.assert_array_equal(frames_of(dataset), [slow_align(figure(1))])


def test_a_black_person_on_white_is_refused_until_the_user_says_so(added, tmp_path):
    masks = [figure(1), BLANK, figure(2)]
    with pytest.raises(GaitbenchError, match=f"{WALK} is inverted.*--person black"):
        added(walk_files(WALK, [~mask for mask in masks]))
    gaitbench.add_data(tmp_path / "set", name="b", person="black", quiet=True)
    for height in (64, 32):
        expected = [slow_align(mask, height) for mask in masks[::2]]
        np.testing.assert_array_equal(frames_of(load("b", height=height)), expected)
    assert given("b", ["masks"]).masks[0].sum() == np.count_nonzero(masks[0])


def upper_body():
    crop = np.full((60, 50), 255, np.uint8)
    crop[:18, :16] = crop[:18, -16:] = 0
    return crop


def test_an_upper_body_is_judged_by_the_other_walks(added):
    crop = walk_files(WALK, [upper_body()] * 2)
    with pytest.raises(GaitbenchError, match=r"inverted.*--person white"):
        added(crop)
    assert added(crop, person="white").info.walks == 1
    others = {f"{n:03}/nm-01/090/1.png": encode(figure(n)) for n in range(2, 21)}
    dataset = added(others)
    assert len(dataset.walks) == 20
    assert re.search(f"1 walk, such as .*{WALK}, are mostly white", dataset.info.notes()[0])


@pytest.mark.parametrize(
    ("odd", "cause"), [(~figure(1), "is inverted"), (figure(1) // 2 + BLANK_WALL, "holds photog")]
)
def test_one_walk_that_is_clearly_no_silhouette_is_a_bad_file(added, odd, cause):
    others = {f"{n:03}/nm-01/090/1.png": encode(figure(n)) for n in range(2, 5)}
    with pytest.raises(GaitbenchError, match=f"(?s)1 problem.*{WALK} {cause}.*--skip-bad"):
        added(others | walk_files(WALK, [odd]))


def parts(mask):
    """Return a mask with the labels 1, 2 and 3 from top to bottom."""
    return np.uint8((mask > 0) * (np.arange(len(mask))[:, None] * 3 // len(mask) + 1))


def voc(mask):
    return np.where(cv2.erode(mask, np.ones((5, 5), np.uint8)), np.uint8(15), mask)


COLOURS = np.uint8([[0, 0, 0], [255, 0, 0], [0, 255, 0], [0, 0, 255]])
LABEL_MAPS = {
    "labels": lambda mask: walk_files(WALK, [parts(mask)] * 2),
    "colours": lambda mask: walk_files(WALK, [COLOURS[parts(mask)]] * 2),
    "resized colours": lambda m: walk_files(WALK, [cv2.resize(COLOURS[parts(m)], (200, 170))]),
    "VOC": lambda mask: walk_files(WALK, [voc(mask)] * 2),
    "aligned labels": lambda mask: walk_files(WALK, [parts(slow_align(mask))] * 2),
}


@pytest.mark.parametrize("files", LABEL_MAPS.values(), ids=LABEL_MAPS)
def test_label_maps_are_never_taken_for_silhouettes(added, files):
    with pytest.raises(GaitbenchError, match=f"{WALK} holds label maps.*`parsing`"):
        added(files(figure(1)))


def test_a_pickle_of_labels_in_the_path_column_is_refused(tmp_path):
    files = {
        "a.pkl": pickle.dumps(parts(slow_align(figure(1)))[None]),
        "m.csv": b"path,subject\na.pkl,1",
    }
    with pytest.raises(GaitbenchError, match=r"a\.pkl holds label maps"):
        add(write(tmp_path, files) / "m.csv")


def test_small_aligned_frames_are_noted_and_can_be_kept_as_they_are(added):
    frames = [slow_align(figure(seed), 32)[:, 3:25] for seed in range(2)]
    (note,) = added(walk_files(WALK, frames)).info.notes()
    assert re.search("look aligned already.*--no-align", note)
    assert added({}, align=False).info.notes() == []
    np.testing.assert_array_equal(load("casia-b", height=32).packed([0])[0].unpack(22), frames)


def test_unaligned_frames_of_an_aligned_size_are_noted_and_can_be_aligned(added):
    frame = np.pad(figure(1, (44, 64)), ((10, 10), (0, 0)))
    (note,) = added(walk_files(WALK, [frame])).info.notes()
    assert re.search("were only scaled.*--align", note)
    np.testing.assert_array_equal(frames_of(added({}, align=True)), [slow_align(frame)])


def test_wide_frames_cannot_be_kept_unaligned(added):
    with pytest.raises(GaitbenchError, match="Leave out --no-align"):
        added(walk_files(WALK, [figure(1)]), align=False)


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


def test_grews_optical_flow_is_passed_over_and_reported(added):
    walk, frame = "train/00001/4XPn5Z28", slow_align(figure(1))
    flow = np.dstack([BLANK_WALL, ~BLANK_WALL, BLANK_WALL])
    dataset = added(walk_files(f"mask_pose/{walk}", [frame]) | walk_files(f"flow/{walk}", [flow]))
    np.testing.assert_array_equal(frames_of(dataset), [frame])
    assert sum("named flow were passed over" in note for note in dataset.info.notes()) == 1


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
