import os
import struct
import tracemalloc
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

from gaitbench.harness.data.preview.contact_sheet import contact_sheet
from gaitbench.harness.data.readers.video_walks import video_walk
from gaitbench.harness.errors import GaitbenchError
from gaitbench.harness.files.folders import file_at
from gaitbench.harness.files.video import video_frames
from gaitbench.protocols.datasets import add, recordings_of
from gaitbench.protocols.datasets.walkers import Walkers
from tests.harness.data.trees import encode, film, filmed, overlap, write, zipped

SIDE, FRONT = (Walkers(frames=30).render(("001", "nm", "01", view)) for view in ("090", "000"))
NOBODY = SIDE[:5] * 0


@pytest.fixture
def found(tmp_path):
    """Return the masks that are found in some frames."""

    def found(frames, codec="FFV1", empty=None):
        video = file_at(film(tmp_path / "walk.avi", frames, codec))
        return np.array(list(video_walk({}, video, empty and file_at(empty)).read()))

    return found


@pytest.mark.parametrize(("codec", "least"), [("FFV1", 0.9), ("mp4v", 0.85)])
def test_a_walker_is_found_in_noise_and_the_same_each_time(found, codec, least):
    masks = found(filmed(SIDE), codec)
    assert overlap(masks, SIDE) > least
    np.testing.assert_array_equal(found(filmed(SIDE), codec), masks)


def test_a_change_of_exposure_is_no_walker(found):
    gains = np.linspace(0.7, 1.25, len(SIDE))
    frames = [np.uint8(frame * gain) for frame, gain in zip(filmed(SIDE), gains, strict=True)]
    assert overlap(found(frames), SIDE) > 0.9


def test_a_shadow_on_the_floor_is_left_out(found):
    frames = filmed(SIDE)
    for frame, mask in zip(frames, SIDE, strict=True):
        left, top, width, height = cv2.boundingRect(mask)
        shadow = np.zeros(mask.shape, bool)
        shadow[top + height - 7 : top + height, left : left + width + 12] = True
        frame[shadow & (mask == 0)] = frame[shadow & (mask == 0)] * 0.7
    assert overlap(found(frames), SIDE) > 0.9


def test_frames_with_nobody_or_half_a_person_are_blank(found):
    entering = np.zeros_like(SIDE[:1])
    entering[:, 20:100, :6] = 255
    masks = found(filmed(np.concatenate([NOBODY, entering, SIDE])))
    assert masks.any(axis=(1, 2)).tolist() == [False] * 6 + [True] * len(SIDE)


def test_a_compressed_video_of_masks_is_read_as_masks_even_if_nobody_moves(found):
    assert overlap(found([FRONT[0]] * 4, "MJPG"), [FRONT[0]] * 4) > 0.98


def test_a_walk_towards_the_camera_needs_its_background(found, tmp_path):
    with pytest.raises(GaitbenchError, match=r"walk\.avi stays in one part.*`background`"):
        found(filmed(FRONT))
    write(tmp_path, {"empty.png": encode(filmed(NOBODY, seed=1)[0])})
    assert overlap(found(filmed(FRONT), empty=tmp_path / "empty.png"), FRONT) > 0.9
    write(tmp_path, {"small.png": encode(filmed(NOBODY)[0][::2])})
    with pytest.raises(GaitbenchError, match="differ in size"):
        found(filmed(FRONT), empty=tmp_path / "small.png")


def test_a_walk_on_a_treadmill_is_refused_without_its_background(found):
    in_place = [np.roll(mask, 80 - int(np.median(mask.nonzero()[1])), axis=1) for mask in SIDE]
    with pytest.raises(GaitbenchError, match="treadmill"):
        found(filmed(in_place))


def test_a_moving_camera_is_refused(found):
    frames = [np.roll(frame, 5 * step, axis=1) for step, frame in enumerate(filmed(SIDE))]
    with pytest.raises(GaitbenchError, match="the camera moves"):
        found(frames)


@pytest.mark.parametrize(("kept", "cause"), [(0.6, "ends after"), (0.0001, "damaged")])
def test_a_truncated_video_is_named(tmp_path, kept, cause):
    data = film(tmp_path / "walk.avi", filmed(SIDE)).read_bytes()
    write(tmp_path, {"walk.avi": data[: int(len(data) * kept)]})
    with pytest.raises(GaitbenchError, match=rf"walk\.avi: it .*{cause}"):
        list(video_frames(file_at(tmp_path / "walk.avi")))


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mkv", "FFV1"), ("a.webm", "VP80"), ("a.wmv", "WMV2"), ("a.avi", "FFV1")]
)
def test_a_video_that_lacks_its_end_is_refused_whatever_its_name(tmp_path, name, codec):
    data = film(tmp_path / name, filmed(SIDE[:20, ::2, ::2]), codec).read_bytes()
    write(tmp_path, {"whole.mov": data, "cut.mov": data[: int(len(data) * 0.93)]})
    assert len(list(video_frames(file_at(tmp_path / "whole.mov")))) == 20
    with pytest.raises(GaitbenchError, match=r"cut\.mov: it is cut short"):
        list(video_frames(file_at(tmp_path / "cut.mov")))


def test_a_live_recording_with_no_declared_size_is_read_unless_it_is_cut(tmp_path):
    data = bytearray(film(tmp_path / "a.mkv", filmed(SIDE[:20])).read_bytes())
    size = data.index(b"\x18\x53\x80\x67") + 4
    data[size : size + 8] = b"\x01" + b"\xff" * 7
    write(tmp_path, {"whole.mkv": data, "cut.mkv": data[: len(data) // 2]})
    assert len(list(video_frames(file_at(tmp_path / "whole.mkv")))) == 20
    with pytest.raises(GaitbenchError, match="cut short"):
        list(video_frames(file_at(tmp_path / "cut.mkv")))


def test_a_trimmed_video_has_the_frames_that_a_player_shows(tmp_path):
    whole = film(tmp_path / "a.mp4", filmed(SIDE[:25]), "mp4v")
    data = bytearray(whole.read_bytes())
    # As an editor trims with no new encoding: all 25 frames stay, and the first 10 are hidden.
    (units_a_second,) = struct.unpack_from(">I", data, data.rindex(b"mdhd") + 16)
    struct.pack_into(">II", data, data.rindex(b"elst") + 12, 600, units_a_second * 10 // 25)
    struct.pack_into(">I", data, data.rindex(b"mvhd") + 20, 600)
    write(tmp_path, {"b.mp4": data + b"a phone's own trailer"})
    shown = list(video_frames(file_at(tmp_path / "b.mp4")))
    np.testing.assert_array_equal(shown, list(video_frames(file_at(whole)))[10:])


def with_wall_shadow(masks, blur):
    frames = []
    for frame, mask in zip(filmed(masks, noise=2), masks, strict=True):
        shadow = cv2.dilate(np.roll(mask, 14, axis=1), np.ones((1, 13), np.uint8))
        shade = cv2.blur(shadow / 255, (blur, blur)) * (mask == 0)
        frames.append(np.uint8(frame * (1 - 0.3 * shade[..., None])))
    return frames


CROSSING = np.stack(
    [np.pad(mask, ((0, 0), (90 - 3 * step, 3 * step))) for step, mask in enumerate(SIDE[:30])]
)


def test_a_walker_with_a_soft_shadow_on_the_wall_is_found_without_it(found):
    masks = found(with_wall_shadow(CROSSING, blur=9))
    seen = masks.any(axis=(1, 2))
    assert seen.mean() > 0.8
    assert overlap(masks[seen], CROSSING[seen]) > 0.85


def test_a_sharp_shadow_on_the_wall_is_refused(found):
    with pytest.raises(GaitbenchError, match="sharp shadow"):
        found(with_wall_shadow(CROSSING, blur=1))


def test_memory_does_not_grow_with_a_videos_length(tmp_path):
    peaks = []
    for repeats in (2, 8):
        video = film(tmp_path / "walk.avi", filmed(SIDE) * repeats, "mp4v")
        tracemalloc.start()
        assert sum(1 for _ in video_walk({}, file_at(video)).read()) == len(SIDE) * repeats
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_casia_b_videos_use_their_own_backgrounds_also_in_an_archive(tmp_path):
    clips = {
        "001-bg-02-000.avi": filmed(FRONT),
        "001-bkgrd-000.avi": filmed(NOBODY, seed=1),
        "002-bkgrd-000.avi": [255 - frame for frame in filmed(NOBODY)],
        "001-nm-01-090.avi": filmed(SIDE),
    }
    files = {name: film(tmp_path / name, frames).read_bytes() for name, frames in clips.items()}
    dataset = add(write(tmp_path, {"d.zip": zipped(files)}) / "d.zip")
    assert dataset.walks.iloc[0, :4].tolist() == ["001", "bg", "02", "000"]
    assert "1 of the videos have no background" in dataset.info.notes()[0]
    with recordings_of("casia-b-video") as (front, side):
        assert overlap([*front.read(), *side.read()], [*FRONT, *SIDE]) > 0.9


def test_the_contact_sheet_shows_the_footage_and_a_video_with_nobody_is_named(tmp_path):
    videos = film(tmp_path / "a.avi", filmed(SIDE)), film(tmp_path / "b.avi", filmed(NOBODY))
    dataset = add(write(tmp_path, {"m.csv": b"path,subject\na.avi,1\nb.avi,2"}) / "m.csv")
    assert f"1 empty walk, such as {videos[1]}" in dataset.info.notes()[0]
    videos[0].unlink()
    empty, walker = np.split(contact_sheet(dataset)[-242:], 2)
    assert empty[30:110, :120].min() > 100  # the wall
    assert not empty[30:, 144:].any()
    frame, mask = walker[30:, 144:208], walker[30:, 208:272]
    assert (mask == 255).sum() > 300
    assert frame[mask == 255].mean() == pytest.approx(55, abs=5)  # the clothes, in grey


def test_a_real_walker_is_found_where_the_annotation_has_them(found):
    pets = Path(os.environ.get("GAITBENCH_TEST_DATA", os.devnull)) / "PETS-2009"
    if not pets.exists():
        pytest.skip("GAITBENCH_TEST_DATA holds no PETS-2009")
    # Person 10 is alone here, in front of a tape that flutters.
    frames = islice(video_frames(file_at(pets / "vtest.avi")), 480, 510)
    masks = found(np.ascontiguousarray(frame[172:296, 254:448]) for frame in frames)
    annotated = ElementTree.parse(pets / "PETS2009-S2L1.xml").findall("frame")[480:510]
    boxes = np.zeros((2, *masks.shape), np.uint8)
    for ours, theirs, mask, frame in zip(*boxes, masks, annotated, strict=True):
        box = {k: float(v) for k, v in frame.find(".//object[@id='10']/box").attrib.items()}
        corner = box["xc"] - box["w"] / 2 - 254, box["yc"] - box["h"] / 2 - 172
        cv2.rectangle(theirs, tuple(map(round, (*corner, box["w"], box["h"]))), 1, cv2.FILLED)
        cv2.rectangle(ours, cv2.boundingRect(mask), 1, cv2.FILLED)
    assert overlap(*boxes) > 0.65


def test_the_real_casia_b_videos_add_with_masks_of_a_persons_shape(tmp_path):
    videos = Path(os.environ.get("GAITBENCH_TEST_DATA", os.devnull)) / "CASIA-B-videos"
    if not videos.exists():
        pytest.skip("GAITBENCH_TEST_DATA holds no CASIA-B-videos")
    names = "001-bkgrd-090.avi", "001-nm-01-090.avi", "003-nm-01-090.avi"
    walks = add(write(tmp_path / "b", {name: (videos / name).read_bytes() for name in names})).walks
    assert walks["frames"].between(50, 65).tolist() == [True, True]
    assert walks["intensity"].between(0.22, 0.28).all()
