import os
import re
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness import process_pool
from gaitbench.harness.execution.worker import video_part
from gaitbench.harness.files.folders import file_at
from gaitbench.harness.files.video import video_frames
from gaitbench.harness.results.marks import form_marks
from gaitbench.protocols.datasets import load, recordings_of
from gaitbench.protocols.selection import select
from gaitbench.protocols.split import Split
from gaitbench.protocols.validation_split import validation_split
from gaitbench.runner import data_sets
from tests.harness.data.trees import film, filmed, overlap

HERE = {"workers": 0, "quiet": True}
RIGHT, LEFT, AWAY = range(-10, 140, 5), range(135, -15, -5), [-50] * 6
DARK_PIXELS = """
import cv2
class DarkPixels(Segmenter):
    def segment(self, image):
        count, blobs = cv2.connectedComponents(np.uint8(image[..., 0] < 75))
        return Detections(masks=blobs == np.arange(1, count)[:, None, None])
"""
BY_ROW = """
class ByRow(Tracker):
    def track(self, clip):
        swap = len(clip) % 2  # Its ids mean nothing outside one clip.
        for found in self.segmenter.find(clip):
            found = found[found.boxes[:, 3] - found.boxes[:, 1] > 40]
            yield Detections(masks=found.masks, ids=(found.boxes[:, 1] > 30) ^ swap)
"""


@pytest.fixture(autouse=True)
def one_process(monkeypatch):
    monkeypatch.setattr(process_pool, "count_cores", lambda: 1)


def walking(places, top=4, rows=56, height=44):
    """Return the masks of a figure that is at each of some columns in turn."""
    masks = np.zeros((len(places), rows, 128), np.uint8)
    for step, (mask, x) in enumerate(zip(masks, places, strict=True)):
        cv2.circle(mask, (x, top + 3), 3, 255, cv2.FILLED)
        cv2.rectangle(mask, (x - 4, top + 7), (x + 4, top + 25), 255, cv2.FILLED)
        for side in (-1, 1):
            cv2.line(mask, (x + side * 2, top + 25), (x + side * (step % 7), top + height), 255, 2)
    return masks


def video(path, masks):
    return film(path, filmed(masks, noise=2))


def hand_held(path, masks):
    walls = (np.roll(wall, 9 * at, axis=1) for at, wall in enumerate(filmed(masks * 0, noise=2)))
    return film(path, [np.where(m[..., None], 40, w) for m, w in zip(masks, walls, strict=True)])


def added(tmp_path, rows, header="path,subject", **options):
    (tmp_path / "lab.csv").write_text("\n".join([header, *rows]))
    gaitbench.add_data(tmp_path / "lab.csv", **HERE, **options)
    return load("lab")


def masks_of(name):
    with recordings_of(name) as walks:
        return [np.array(list(walk.read())) for walk in walks]


def whole(masks):
    return masks * ~masks[:, :, [0, -1]].any(axis=(1, 2), keepdims=True)


TWO_PEOPLE = walking(RIGHT, rows=112) | walking(LEFT, top=60, rows=112)


@pytest.mark.parametrize("segmenter", [None, DARK_PIXELS], ids=["background", "model"])
def test_a_video_is_split_where_the_walker_leaves_or_turns_round(tmp_path, model, segmenter):
    truth = walking([*RIGHT, *AWAY * 5, *RIGHT[:24], *[110] * 4, *LEFT[6:]])
    path = video(tmp_path / "a.avi", truth)
    dataset = added(
        tmp_path, ["a.avi,1,07"], "path,subject,run", segmenter=segmenter and model(segmenter)
    )
    walks = dataset.walks
    assert walks["run"].tolist() == ["07-pass1", "07-pass2", "07-pass3"]
    # Without the frames at an edge, or at the turn.
    assert walks["frames"].tolist() == pytest.approx([24, 21, 21], abs=2)
    assert not any("clothes differ" in note for note in dataset.info.notes())
    assert select(walks, [{"run": ["5..9"]}]).all()
    assert select(walks, [{"run": ["07-pass2"]}]).sum() == 1
    (mark,) = form_marks([dataset.info.form])
    assert mark.label == f"masks from video ({'DarkPixels' if segmenter else 'background'})"
    found = np.concatenate(masks_of("lab"))
    seen = found.any(axis=(1, 2))
    assert overlap(found[seen], truth[seen]) > 0.85
    with recordings_of("lab") as (_, second, _):
        frame, mask = next(pair for pair in second.colour() if pair[1].any())
        assert frame[mask > 0].mean(axis=0) == pytest.approx([120, 50, 40], abs=12)
        video(path, truth[::-1])
        with pytest.raises(GaitbenchError, match="has other frames"):
            second.colour()
    assert load("lab", height=32).walks["frames"].equals(walks["frames"])


def test_someone_who_walks_to_the_camera_and_back_makes_two_passes(tmp_path, model):
    scales = [*np.linspace(1, 2, 20), *np.linspace(2, 1, 20)]
    near = [np.float32([[s, 0, 64 - 64 * s], [0, s, 0]]) for s in scales]
    steps = zip(walking([64] * 40), near, strict=True)
    video(tmp_path / "a.avi", np.array([cv2.warpAffine(*step, (128, 112)) for step in steps]))
    assert len(added(tmp_path, ["a.avi,1"], segmenter=model(DARK_PIXELS)).walks) == 2


def test_a_video_with_poses_stays_one_walk_and_one_stored_earlier_still_opens(tmp_path):
    truth = walking([*RIGHT, *AWAY, *LEFT])
    video(tmp_path / "a.avi", truth)
    np.save(tmp_path / "a.npy", np.random.default_rng(0).random((len(truth), 17, 3)))
    dataset = added(tmp_path, ["a.avi,1,a.npy"], "path,subject,pose")
    (masks,) = masks_of("lab")
    assert len(masks) == len(truth)
    assert overlap(masks, whole(truth)) > 0.85
    (dataset.folder / "passes.txt").unlink()
    assert overlap(masks_of("lab")[0], masks) > 0.98


@pytest.mark.parametrize("segmenter", [None, DARK_PIXELS], ids=["background", "model"])
def test_a_second_person_is_refused(tmp_path, model, segmenter):
    video(tmp_path / "a.avi", TWO_PEOPLE)
    with pytest.raises(GaitbenchError, match=r"a\.avi.* two people at once.*gaitbench extract"):
        added(tmp_path, ["a.avi,1"], segmenter=segmenter and model(segmenter))


@pytest.mark.parametrize("segmenter", [None, DARK_PIXELS], ids=["background", "model"])
def test_someone_who_enters_after_another_has_left_is_reported(tmp_path, model, segmenter):
    masks = walking([*RIGHT, *AWAY, *LEFT])
    frames = np.array(list(filmed(masks, noise=2)))
    frames[36:, 12:30][masks[36:, 12:30] > 0] = 10  # A black jacket.
    film(tmp_path / "a.avi", frames)
    notes = added(tmp_path, ["a.avi,1"], segmenter=segmenter and model(segmenter)).info.notes()
    assert re.search(r"clothes differ.*\n.*a\.avi, in frames \d to 2\d and \d+ to 6\d", notes[1])


@pytest.mark.parametrize("other", ["companion", "shadow"])
def test_more_than_a_person_in_the_mask_is_reported(tmp_path, model, other):
    masks = walking(range(10, 80, 3))
    if other == "companion":
        masks |= np.roll(masks, 9, axis=2)
    else:
        for mask, x in zip(masks, range(10, 80, 3), strict=True):
            mask[44:49, x : x + 40] = 255
    video(tmp_path / "a.avi", masks)
    notes = added(tmp_path, ["a.avi,1"], segmenter=model(DARK_PIXELS)).info.notes()
    assert re.search(r"1 pass are too wide for one person.*frames 0 to 23 of .*a\.avi", notes[0])
    gaitbench.extract(tmp_path / "a.avi", tmp_path / "out", segmenter=model(DARK_PIXELS), **HERE)
    (tmp_path / "lab.csv").write_text("path,subject\nout/a/001,1")
    assert "too wide for one person" in added(tmp_path, ["out/a/001,1"]).info.notes()[0]


def test_a_shadow_that_a_model_takes_for_a_person_is_left_out(tmp_path, model, capsys):
    person, shadow = walking(RIGHT, rows=112), walking(RIGHT, top=60, rows=112)
    path = film(tmp_path / "a.avi", np.uint8(np.select([person > 0, shadow > 0], [0, 70], 90)))
    gaitbench.extract(path, tmp_path / "out", segmenter=model(DARK_PIXELS), workers=0)
    (folder,) = (tmp_path / "out" / "a").glob("*/")
    assert overlap(cv2.imread(folder / "00010.png", cv2.IMREAD_GRAYSCALE), person[10]) == 1
    assert "as faint as a shadow's" in capsys.readouterr().err


def test_the_default_turns_to_the_model_for_hand_held_video(tmp_path, model, monkeypatch):
    monkeypatch.setattr(data_sets, "PRETRAINED", model(DARK_PIXELS))
    hand_held(tmp_path / "a.avi", walking(RIGHT))
    with pytest.raises(GaitbenchError, match="the camera moves"):
        added(tmp_path, ["a.avi,1"], segmenter="background")
    assert added(tmp_path, ["a.avi,1"]).info.form == "video-masks:DarkPixels"
    assert overlap(masks_of("lab")[0], whole(walking(RIGHT))) == 1


def test_a_camera_that_shakes_before_a_plain_wall_is_noticed(tmp_path):
    frames = np.where(walking(RIGHT, rows=112) > 0, 20, 150).astype(np.uint8)
    for step, frame in enumerate(frames):
        frame[90:96, 40:70] = 150 + 45 * np.sin(np.arange(30) / 1.5 + step)  # a striped mat
    film(tmp_path / "a.avi", frames)
    notes = added(tmp_path, ["a.avi,1"], segmenter="background").info.notes()
    assert "because the camera moves" in notes[-1]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (DARK_PIXELS.replace("Detections(masks", "Detections([[1, 1, 9, 9]]) #"), "only boxes"),
        (DARK_PIXELS + "    def fit(self, train): pass", "must be trained"),
        ("\nclass A(Recognizer):\n def embed(self, walk): pass", "no segmenter or tracker"),
    ],
    ids=["boxes", "fit", "recognizer"],
)
def test_a_submission_that_gives_no_masks_is_refused(tmp_path, model, code, message):
    path = video(tmp_path / "a.avi", walking(RIGHT[:8]))
    with pytest.raises(GaitbenchError, match=message):
        gaitbench.extract(path, tmp_path / "out", segmenter=model(code), **HERE)


@pytest.mark.parametrize("code", [DARK_PIXELS, DARK_PIXELS + BY_ROW], ids=["segmenter", "tracker"])
def test_extract_follows_each_person_through_the_parts(tmp_path, model, monkeypatch, code):
    monkeypatch.setattr(video_part, "PART_FRAMES", 8)
    path, out = video(tmp_path / "hall.avi", TWO_PEOPLE), tmp_path / "out"
    table = gaitbench.extract([path], out, segmenter=model(code), **HERE)
    assert table.to_numpy().tolist() == [[f"hall/00{n}", "", str(path)] for n in (1, 2)]
    for folder in table["path"]:
        files = sorted((out / folder).iterdir())
        masks = np.array([cv2.imread(file, cv2.IMREAD_GRAYSCALE) for file in files])
        truth = TWO_PEOPLE[[int(file.stem) for file in files]]
        truth[:, np.s_[56:] if masks[0, :56].any() else np.s_[:56]] = 0
        assert len(files) >= 23
        assert overlap(masks, truth) == 1
    assert cv2.imread(out / "sheet-1.png").shape[0] == 2 * 121


def test_extract_resumes_and_keeps_the_users_files(tmp_path, model, monkeypatch, capsys):
    monkeypatch.setattr(video_part, "PART_FRAMES", 30)
    first = video(tmp_path / "a.avi", walking([*RIGHT, *AWAY, *LEFT]))
    second = video(tmp_path / "more" / "a.avi", walking([*LEFT, *AWAY, *RIGHT], height=40))
    out, manifest = tmp_path / "out", tmp_path / "out" / "manifest.csv"
    options = {"segmenter": model(DARK_PIXELS), "workers": 0}
    (out / "a").mkdir(parents=True)
    (out / "sheet-1.png").write_text("mine")
    gaitbench.extract(first, out, **options)
    with pytest.raises(GaitbenchError, match=r"Every subject in .* is empty. Write in each row"):
        gaitbench.add_data(manifest)
    pd.read_csv(manifest).assign(subject="ann").to_csv(manifest, index=False)
    edited = manifest.read_text()
    gaitbench.extract(first, out, **options)
    assert not (out / "manifest+2.csv").exists()
    (tmp_path / "bad.avi").write_bytes(b"\0" * 99)
    with pytest.raises(GaitbenchError, match=r"Left out 1 video:\n.*bad\.avi"):
        gaitbench.extract([first, tmp_path / "bad.avi", second.parent], out, **options)
    assert "3 of 6 scenes are in the cache" in capsys.readouterr().err
    assert (manifest.read_text(), (out / "sheet-1.png").read_text()) == (edited, "mine")
    assert not any((out / "a").iterdir())
    with pytest.raises(GaitbenchError, match=r"other masks of .* which DarkPixels found"):
        gaitbench.extract(first, out, segmenter="background")
    with pytest.raises(GaitbenchError, match="Leave --address out"):
        gaitbench.extract(first, out, segmenter="background", address="127.0.0.1:1")
    with pytest.raises(GaitbenchError, match="is no folder"):
        gaitbench.extract(first, second)

    rows = pd.read_csv(out / "manifest+2.csv")
    assert rows["path"].tolist() == ["a+2/001", "a+2/002", "a+3/001", "a+3/002"]
    rows = rows.assign(subject=list("AABB"), role=["gallery", "probe"] * 2)
    rows.drop(columns="video").to_csv(manifest, index=False)
    gaitbench.add_data(manifest)
    assert load("out").info.form == "video-masks:DarkPixels"
    with pytest.raises(GaitbenchError, match="The gallery and the probes share 2 videos"):
        gaitbench.submit("gei", "out/gallery-probe", **HERE)


def test_a_part_has_its_own_frames_even_if_a_seek_misses(tmp_path, monkeypatch):
    monkeypatch.setattr(video_part, "PART_FRAMES", 10)
    file = file_at(film(tmp_path / "a.mp4", filmed(walking(RIGHT)), "mp4v"))
    frames, (_, second, third) = list(video_frames(file)), video_part.video_parts(file)
    np.testing.assert_array_equal(next(second.decode([3]))[..., ::-1], frames[13])
    monkeypatch.setattr(
        video_part, "video_frames", lambda file, seek: video_frames(file, seek // 2)
    )
    np.testing.assert_array_equal(next(third.decode([3]))[..., ::-1], frames[23])
    with pytest.raises(GaitbenchError, match="changed while it was read"):
        next(replace(third, digest="0").decode())


def test_kth_is_recognised_and_only_its_leaky_protocol_splits_a_video(tmp_path):
    for subject, height in (("01", 44), ("02", 38)):
        for condition, top in (("d1", 4), ("d3", 5)):
            masks = walking([*RIGHT[::2], *LEFT[::2]] * 2, top, height=height - top)
            video(tmp_path / "k" / f"person{subject}_walking_{condition}_uncomp.avi", masks)
    assert gaitbench.add_data(tmp_path / "k", **HERE)["count"].tolist() == [16]
    assert gaitbench.show_data("kth").gaps.empty
    assert "no videos" in str(gaitbench.show_protocol("kth/covariates"))
    assert "share 4 videos" in str(gaitbench.show_protocol("kth/within-video"))


def test_a_validation_split_keeps_a_videos_passes_together():
    rows = [(f"{s:02}", f"{s}-{v}" if v else "") for s in range(20) for v in (1, 1, 2, 2, 0, 0)]
    walks = pd.DataFrame(rows, columns=["subject", "video"]).assign(run="", role="train")
    sides = {"": ([{"role": ["gallery"]}], [{"role": ["probe"]}])}
    (pairing,) = validation_split(walks, Split(np.arange(len(walks)), []), sides).pairings
    assert (set(pairing.gallery % 6), set(pairing.probes % 6)) == ({0, 1, 4}, {2, 3, 5})


def test_real_kth_videos_have_four_passes_each(tmp_path):
    videos = Path(os.environ.get("GAITBENCH_TEST_DATA", os.devnull)) / "KTH"
    if not videos.exists():
        pytest.skip("GAITBENCH_TEST_DATA holds no KTH")
    rows = [f"{videos}/person{name}_uncomp.avi,1" for name in ("11_walking_d4", "14_walking_d1")]
    dataset = added(tmp_path, rows, segmenter="background")
    assert dataset.walks["video"].value_counts().tolist() == [4, 4]
    assert any("too wide" in note for note in dataset.info.notes())  # 14 casts a long shadow.
