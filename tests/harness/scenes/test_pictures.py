import tracemalloc
from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd
import pytest

from gaitbench.harness.errors import GaitbenchError
from gaitbench.harness.scenes import annotations, masks
from gaitbench.harness.scenes.drawing.pictures import scene_sheet, write_picture


@dataclass
class GreyClip:
    """Each frame is one grey, which tells its number."""

    frames: int = 12
    height: int = 201
    width: int = 601
    breaks_at: int | None = None

    def decode(self, frames=None):
        for frame in range(self.frames) if frames is None else frames:
            if frame == self.breaks_at:
                raise GaitbenchError("The clip won't decode.")
            yield np.full((self.height, self.width, 3), 60 + frame % 12 * 10, np.uint8)


def square(left, frame=0, **fields):
    mask = np.zeros((201, 601), bool)
    mask[60:140, left : left + 80] = True
    return {"frame": frame, **annotations.from_mask(masks.encode(mask), 201, 601), **fields}


def read(path):
    return cv2.imread(str(path))[..., ::-1].astype(int)


def scene_in(picture):
    """Cut away the caption."""
    top = np.flatnonzero(picture[:, 590, 0] > 40)[0]
    return picture[top : top + 201]


def greys(picture):
    values, counts = np.unique(picture[..., 0], return_counts=True)
    return [value for value in values[counts > 20_000] if value > 40]


TRUTH = annotations.table([square(100, identity="1", subject="007"), square(200, frame=1)])


@pytest.mark.parametrize("mask", [{}, {"mask": None}], ids=["mask", "box"])
def test_truth_is_tinted_blue_and_predictions_are_outlined_orange(tmp_path, mask):
    truth = TRUTH.assign(**mask)
    found = annotations.table([square(400, **mask)])
    write_picture(tmp_path / "a.png", GreyClip(), truth, found, frame=0)
    scene = scene_in(read(tmp_path / "a.png"))
    assert scene[100, 140, 2] > scene[100, 140, 0] + 30
    assert scene[100, 400].tolist() == [230, 159, 0]
    # Inside the outline, and where the next frame's truth is.
    assert scene[100, 440].tolist() == scene[100, 240].tolist() == [60, 60, 60]


def test_names_are_written_below_truth_and_above_predictions(tmp_path):
    scenes = []
    for name in ("1", "2"):
        people = annotations.table([square(100, identity=name)])
        found = annotations.table([square(400, identity=name)])
        write_picture(tmp_path / "a.png", GreyClip(), people, found, frame=0)
        scenes.append(scene_in(read(tmp_path / "a.png")))
    rows, columns = np.nonzero((scenes[0] != scenes[1]).any(axis=2))
    assert rows[columns < 300].min() >= 140
    assert rows[columns > 300].max() < 60


def test_an_image_of_a_clip_is_a_sheet_of_evenly_spaced_frames(tmp_path):
    write_picture(tmp_path / "a.png", GreyClip(), TRUTH, annotations.table())
    assert greys(read(tmp_path / "a.png")) == [70, 90, 110, 130, 150, 170]


@pytest.mark.parametrize("suffix", [".mp4", ".AVI"])
def test_a_video_has_every_frame_in_order(tmp_path, suffix):
    write_picture(tmp_path / f"a{suffix}", GreyClip(), TRUTH, caption="A caption")
    video = cv2.VideoCapture(str(tmp_path / f"a{suffix}"))
    seen = []
    while (frame := video.read()[1]) is not None:
        seen.append(frame[120, 500].mean())
    assert seen == pytest.approx(range(60, 180, 10), abs=5)


def test_a_video_ten_times_as_long_takes_no_more_memory(tmp_path):
    peaks = []
    for frames in (10, 100):
        tracemalloc.start()
        write_picture(tmp_path / "a.avi", GreyClip(frames), TRUTH)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_a_failure_leaves_the_earlier_file_and_nothing_else(tmp_path):
    (tmp_path / "a.mp4").write_text("earlier")
    with pytest.raises(GaitbenchError, match="won't decode"):
        write_picture(tmp_path / "a.mp4", GreyClip(breaks_at=5), TRUTH)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    ("name", "frame", "message"),
    [
        ("a.gif", None, r"a\.gif.*\.png"),
        ("a.png", 12, "from 0 to 11"),
        ("nowhere/a.mp4", None, "Can't write .*nowhere"),
    ],
)
def test_misuse_is_explained(tmp_path, name, frame, message):
    with pytest.raises(GaitbenchError, match=message):
        write_picture(tmp_path / name, GreyClip(), TRUTH, frame=frame)


def test_a_contact_sheet_shows_items_of_any_size_with_their_truth():
    class Two:
        items = pd.DataFrame({"name": ["an image", "a clip"]})

        def clip(self, row):
            return [GreyClip(1), GreyClip(12, 900, 700)][row]

        def truth(self, rows):
            return TRUTH[:1] if rows == [0] else annotations.table()

    sheet = scene_sheet(Two(), "Two items").astype(int)
    assert greys(sheet) == [60, 80, 120, 160]
    assert (sheet[..., 2] > sheet[..., 0] + 30).sum() > 3000


def test_a_contact_sheet_of_one_clip_shows_the_frames_that_are_annotated():
    class One:
        items = pd.DataFrame({"name": ["a clip"]})

        def clip(self, row):
            return GreyClip()

        def truth(self, rows):
            return annotations.table([square(100, frame) for frame in (1, 11)])

    assert greys(scene_sheet(One()).astype(int)) == [70, 170]
