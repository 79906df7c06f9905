import base64
import io
import json
import shutil

import cv2
import numpy as np
import pandas as pd
import PIL.Image
import pytest

from gaitbench.harness.errors import GaitbenchError
from gaitbench.harness.scenes import annotations, masks
from gaitbench.harness.scenes.formats.coco import read_coco_results, read_coco_truth
from gaitbench.harness.scenes.formats.mot import read_mot
from gaitbench.harness.scenes.frames import annotated_frames
from gaitbench.harness.scenes.store.scene_set import SceneSet
from gaitbench.protocols import datasets
from tests.conftest import outside
from tests.harness.scenes.samples import (
    HEIGHT,
    WIDTH,
    coco,
    drawing,
    image,
    numbers,
    sequence,
    shape,
    video,
    write,
)

TRIANGLE = [[20, 4], [30, 4], [30, 14]]


@pytest.fixture
def root(tmp_path):
    return tmp_path / "download"


def add(path):
    found = datasets.add(path)
    assert isinstance(found, SceneSet)
    return found, found.truth(range(len(found.items)))


def test_penn_fudan_has_its_published_counts_and_boxes():
    found, truth = add(outside("PennFudanPed"))
    assert (found.name, len(found.items), truth["mask"].count()) == ("penn-fudan", 170, 423)
    # Its annotation file says (160, 182) - (302, 431), counted from 1.
    assert annotations.boxes(truth)[0].tolist() == [159, 181, 143, 250]


def test_pets_boxes_lie_on_the_frames_that_they_number():
    found, truth = add(outside("PETS-2009"))
    assert (found.info.frames, truth["identity"].nunique(), len(truth)) == (795, 19, 4650)
    chosen = range(10, 790, 20)
    frames = np.array([frame[..., 1] for frame in found.clip(0).decode(chosen)], np.int16)
    moving = np.abs(frames - np.median(frames[::3], axis=0).astype(np.int16)) > 40

    def covered(shift):
        return sum(
            people[max(y, 0) : y + h, max(x, 0) : x + w].sum()
            for number, people in zip(chosen, moving, strict=True)
            for x, y, w, h in annotations.boxes(truth[truth["frame"] == number + shift]).astype(int)
        )

    assert max((-1, 0, 1), key=covered) == 0


def test_labelme_gives_the_instances_of_its_own_coco_export():
    examples = outside("labelme") / "instance_segmentation"
    ours, theirs = add(examples / "data_annotated")[1], add(examples / "data_dataset_coco")[1]
    sides = [rows[["label", "mask"]].to_numpy().tolist() for rows in (ours[~ours["crowd"]], theirs)]
    assert sorted(sides[0]) == sorted(sides[1])
    assert ours["crowd"].sum() == 2


def test_labelme_primitives_that_have_an_area_are_filled():
    truth = add(outside("labelme") / "primitives")[1].set_index("label")
    assert sorted(truth.index) == ["circle", "octagon", "polygon", "rectangle", "rectangle"]
    fill = truth["area"] / truth["width"] / truth["height"]
    assert fill["circle"] == pytest.approx(np.pi / 4, abs=0.02)
    assert truth.loc["octagon", ["x", "y", "area"]].tolist() == [417, 305, 7275]


def test_labelme_joins_groups_and_keeps_rectangles_as_boxes(root):
    data = base64.b64encode(cv2.imencode(".png", np.zeros((HEIGHT, WIDTH), np.uint8))[1]).decode()
    parts = shape("Person", group=3), shape("person", TRIANGLE, group=3)
    drawing(root / "a.json", *parts, shape("person", [[9, 8], [2, 3]], "rectangle"), imageData=data)
    image(root / "undrawn.png")
    found, truth = add(root)
    assert annotations.boxes(truth).tolist() == [[4, 4, 26, 10], [2, 3, 7, 5]]
    assert truth["mask"].isna().tolist() == [False, True]
    assert found.items["walkers"].tolist() == [2]
    assert "no LabelMe file: 1" in found.info.notes()[0]


def test_labelme_photographs_are_turned_as_labelme_shows_them(root):
    photo, exif, data = PIL.Image.new("RGB", (HEIGHT, WIDTH)), PIL.Image.Exif(), io.BytesIO()
    photo.paste("white", (0, 0, HEIGHT, 16))
    exif[0x0112] = 6  # a quarter turn clockwise, which takes the top to the right
    photo.save(data, "JPEG", exif=exif)
    write(root / "a.jpg", data.getvalue())
    drawing(root / "a.json", shape("person"), imagePath="C:\\elsewhere\\a.jpg")
    [frame] = add(root)[0].clip(0).decode()
    assert frame[:, -8:].min() > 200 > frame[:, :8].max()


def test_labelme_files_beside_their_video_are_a_clip(root):
    video(root / "walk.avi")
    for number in (2, 4):
        drawing(root / "walk" / f"{number:08}.json", shape("person", group=2))
    found, truth = add(root)
    assert truth[["frame", "identity"]].to_numpy().tolist() == [[2, "person-2"], [4, "person-2"]]
    assert annotated_frames(found.items, 0).tolist() == [2, 4]


@pytest.fixture
def recordings(root):
    video(root / "videos" / "one.avi")
    drawing(root / "one" / "cam2_0001.json", shape("007"))
    drawing(root / "one" / "cam2_0006.json")
    for number in (2, 9, 10):
        image(root / "two" / f"{number}.png", number)
    drawing(root / "two" / "10.json", shape("007"), shape("7"), shape("007", TRIANGLE))
    return root


MANIFEST = (
    "path,annotations,view,role,first_frame\nvideos/one.avi,one,090,gallery,1\ntwo,two,,probe,\n"
)


@pytest.mark.parametrize(
    "text",
    [
        MANIFEST,
        "\ufeff" + MANIFEST.replace(",", ";").replace("\n", "\r\n").replace("/", "\\"),
        "Our recordings\n\n" + MANIFEST.replace(",", ", ").replace("path", "Path") + ",,,,\n",
    ],
)
def test_a_manifest_names_subjects_by_their_polygons(recordings, text):
    found, truth = add(write(recordings / "clips.csv", text))
    assert found.name == "scene-manifest"
    assert found.items[["frames", "walkers", "view", "role"]].to_numpy().tolist() == [
        [6, 1, "090", "gallery"],
        [3, 2, "", "probe"],
    ]
    assert truth[["item", "frame", "subject", "width"]].to_numpy().tolist() == [
        [0, 0, "007", 10],
        [1, 2, "007", 26],
        [1, 2, "7", 10],
    ]
    assert annotated_frames(found.items, 0).tolist() == [0, 5]
    assert numbers(found.clip(1).decode()) == [2, 9, 10]
    assert datasets.add(recordings, name="folder").items.equals(found.items)


def test_a_manifest_can_be_a_workbook(recordings):
    pd.read_csv(io.StringIO(MANIFEST), dtype=str).to_excel(recordings / "clips.xlsx", index=False)
    found, _ = add(recordings)
    assert (found.name, found.items["view"].tolist()) == ("scene-manifest", ["090", ""])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("videos/one.avi,one", r"cam2_0001.json may annotate the first frame .* or the second"),
        ("videos/one.avi,one,,0", r"cam2_0006.json lies outside the 6 frames .*first_frame"),
        ("gone.avi,one", r"clips.csv, line 2: there is no video or folder gone.avi"),
        ("two,videos", r"line 2: videos is no folder of LabelMe files"),
        ("two,one", r"cam2_0001.json annotates no frame"),
        ("two,two,query", r"line 2: there is no role 'query'"),
        ("two,two\ntwo,two", r"line 2 and .*line 3 are both the scene two"),
        ("bad.mp4,one,,1", r"Can't decode .*bad.mp4, the video of .*clips.csv, line 2"),
    ],
)
def test_a_faulty_manifest_row_is_named(recordings, row, message):
    write(recordings / "bad.mp4", b"no video" * 100)
    with pytest.raises(GaitbenchError, match=message):
        datasets.add(write(recordings / "clips.csv", f"path,annotations,role,first_frame\n{row}\n"))


@pytest.mark.parametrize(
    ("shapes", "more", "message"),
    [
        ([shape("a"), shape("b", TRIANGLE[:2])], {}, r"a.json, shapes\[1\] \(b\) .* of 2 points"),
        ([shape("a", [[1, 1], [1e12, 2], [3, 3]])], {}, r"a.json, shapes\[0\].points\[1\]\[0\]"),
        ([], {"imageWidth": 50}, r"a.json is for an image of 50 x 32 .*a.png is 48 x 32"),
    ],
)
def test_a_faulty_labelme_file_is_named(root, shapes, more, message):
    image(root / "a.png")
    with pytest.raises(GaitbenchError, match=message):
        datasets.add(drawing(root / "a.json", *shapes, **more))


def test_coco_polygons_and_both_forms_of_run_lengths_give_one_mask(root):
    square = np.zeros((HEIGHT, WIDTH), bool)
    square[4:14, 4:14] = True
    edges = np.flatnonzero(np.diff(square.T.ravel(), prepend=False, append=True))
    forms = np.diff(edges, prepend=0).tolist(), masks.encode(square).decode()
    runs = [{"segmentation": {"size": [HEIGHT, WIDTH], "counts": c}, "iscrowd": 1} for c in forms]
    truth = read_coco_truth(coco(root / "a.json", {}, *runs))[1]
    assert truth["crowd"].tolist() == [False, True, True]
    assert all(np.array_equal(masks.decode(m, HEIGHT, WIDTH), square) for m in truth["mask"])


def test_a_coco_download_keeps_its_splits_and_skips_those_without_images(root):
    for number, split in enumerate(("train2017", "val2017", "test2017")):
        coco(root / "annotations" / f"instances_{split}.json")
        coco(root / "annotations" / f"captions_{split}.json")
        if split != "test2017":
            image(root / split / "7.png", number)
    found = add(root)[0]
    assert found.items["role"].tolist() == ["train", "test"]
    assert numbers(found.clip(1).decode()) == [1]
    assert "instances_test2017.json" in found.info.notes()[0]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"image_id": 8}, "has the image id 8"),
        ({"category_id": 0}, r"has the category id 0.* 1 \(person\)"),
        ({"segmentation": [[1, 1, 5, 5]]}, "has a polygon of 2 points"),
        ({"segmentation": {"size": [48, 32], "counts": "0"}}, r"has a mask of size \[48, 32\]"),
        ({"segmentation": {"size": [32, 48], "counts": [3, 4]}}, "make no mask"),
        ({"segmentation": {"size": [32, 48], "counts": "ooo5"}}, "make no mask"),
        ({"segmentation": []}, "no bbox and no segmentation"),
        ({"bbox": [1, 1, -2, 5]}, r"bbox\[2\]: it should be greater than or equal to 0"),
        ({"bbox": [1, 1, 2]}, r"bbox\[3\]: it is missing"),
    ],
)
def test_a_faulty_coco_entry_is_named_in_truth_and_in_results(root, fault, message):
    path = coco(root / "truth.json", {"score": 1}, fault | {"score": 1})
    with pytest.raises(GaitbenchError, match=rf"truth.json, annotations\[1\].*{message}"):
        read_coco_truth(path)
    results = write(root / "results.json", json.loads(path.read_text())["annotations"])
    with pytest.raises(GaitbenchError, match=rf"results.json, .*\[1\].*{message}"):
        read_coco_results(results, read_coco_truth(coco(path))[0])


def test_a_missing_coco_image_is_named(root):
    image(root / "images" / "7.png")
    with pytest.raises(GaitbenchError, match=r"a.json, image 9 is the file 9.png"):
        datasets.add(coco(root / "a.json", images=(7, 9)))


def test_a_penn_fudan_mask_of_the_wrong_size_is_named(root):
    image(root / "PNGImages" / "a.png")
    image(root / "PedMasks" / "a_mask.png", size=(9, 9))
    with pytest.raises(GaitbenchError, match=r"a_mask.png is for an image of 9 x 9 .*a.png is 48"):
        datasets.add(root)


def test_mot_sequences_come_with_frames_or_a_video_and_once_each(root):
    lines = "1,1,5,5,10,10,1,1,1\n3,2,5,5,10,10,0,7,1\n3,3,5,5,10,10,0,3,1\n3,4,5,5,10,10,0,1,1\n"
    for detector in ("DPM", "SDP"):
        sequence(root / "train" / f"MOT17-02-{detector}", lines)
    video(sequence(root / "train" / "own", frames=0) / "clip.avi")
    found, truth = add(root)
    assert found.items[["name", "frames", "walkers"]].to_numpy().tolist() == [
        ["MOT17-02", 3, 1],
        ["own", 6, 1],
    ]
    assert truth[["frame", "x", "label", "crowd"]][:4].to_numpy().tolist() == [
        [0, 4, "person", False],
        [2, 4, "person", True],
        [2, 4, "ignored", False],
        [2, 4, "ignored", False],
    ]


def test_a_gap_in_mot_frames_and_a_cut_video_are_refused(root):
    (sequence(root / "gap") / "img1" / "000002.png").unlink()
    with pytest.raises(GaitbenchError, match=r"000003.png is image 2"):
        datasets.add(root / "gap")
    clip = video(sequence(root / "cut", "90,1,5,5,9,9\n", frames=0) / "clip.avi", frames=90)
    write(clip, clip.read_bytes()[: clip.stat().st_size // 2])
    with pytest.raises(GaitbenchError, match=r"clip.avi, the video of .*gt.txt: it is cut short"):
        datasets.add(root / "cut")
    video(clip, frames=89)
    with pytest.raises(GaitbenchError, match=r"gt.txt, frame 90 lies outside .*clip.avi"):
        datasets.add(root / "cut")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0,1,5,5,9,9", "counts frames from 1"),
        ("1;1;5;5;9;9", "already has a box with this id"),
        ("2,1,5,5,-9,9", "negative size"),
        ("2,1,nan,5,9,9", "NaN"),
        ("2;1;5,5;5;9;9", "field 3 is '5,5', .*decimal point"),
        ('"2","1","5","5","9","9","n/a"', "field 7 is .*n/a"),
        ("frame,id,x,y,w,h", "no MOTChallenge box"),
        ("2,1,5,5,9", "no MOTChallenge box"),
        ("2,1,5,5,9,9,1,14,1", "a class from 1 to 13"),
    ],
)
def test_a_faulty_mot_line_is_named(root, line, message):
    with pytest.raises(GaitbenchError, match=rf"gt.txt, line 3: .*{message}"):
        read_mot(write(root / "gt.txt", f"1 1 5 5 9 9\r\n\r\n{line}"), truth=True)


def test_a_faulty_pets_box_is_named(root):
    video(root / "any.avi")
    person = '<object id="4"><box h="9" w="x" xc="9" yc="9"/></object>'
    text = f'<dataset><frame number="2"><objectlist>{person}</objectlist></frame></dataset>'
    with pytest.raises(GaitbenchError, match=r"a.xml, frame 2, object 4: w is 'x'"):
        datasets.add(write(root / "a.xml", text))


def test_market_drops_junk_and_keeps_distractors(root):
    for name in ("-1_c1s1_000401_03.jpg", "0000_c2s1_000151_01.jpg", "0001_c6s1_1_00.jpg.jpg"):
        image(root / "bounding_box_test" / name)
    for folder in ("bounding_box_train", "query", "gt_bbox"):
        image(root / folder / "0001_c1s1_001051_00.jpg")
    found, truth = add(root)
    assert found.items[["subject", "camera", "role"]].to_numpy().tolist() == [
        ["0000", "2", "gallery"],
        ["0001", "6", "gallery"],
        ["0001", "1", "train"],
        ["0001", "1", "probe"],
    ]
    assert truth["subject"].equals(found.items["subject"])


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_gives_what_its_folder_does(recordings, tmp_path, kind):
    write(recordings / "clips.csv", MANIFEST)
    found, truth = add(shutil.make_archive(tmp_path / "all", kind, tmp_path, recordings.name))
    folder = datasets.add(recordings, name="folder")
    assert found.items.equals(folder.items)
    assert truth.equals(folder.truth([0, 1]))


def test_walks_and_damaged_archives_are_left_to_the_walk_readers(root, tmp_path):
    image(root / "001" / "nm-01" / "090" / "001.png")
    write(root / "split.json", {"TRAIN_SET": ["001"]})
    manifest = write(root / "walks.csv", "path,subject\n001/nm-01/090,001\n")
    archive = shutil.make_archive(tmp_path / "walks", "zip", root)
    outcomes = {
        root: r"All 1 frames .* are blank|photograph",
        manifest: r"All 1 frames .* are blank|photograph",
        archive: r"All 1 frames .* are blank|photograph",
        write(tmp_path / "cut.tgz", b"\x1f\x8b"): "cut short",
        root / "absent": "no folder or file",
    }
    for path, outcome in outcomes.items():
        with pytest.raises(GaitbenchError, match=outcome):
            datasets.add(path)


def test_layout_chooses_between_layouts_of_scenes(root):
    sequence(root / "a")
    coco(root / "b.json")
    assert datasets.add(root, layout="mot").info.layout == "mot"
    with pytest.raises(GaitbenchError, match=r"(?s)no annotated scenes.*pets"):
        datasets.add(root, layout="pets")
    with pytest.raises(GaitbenchError, match="leave out --split"):
        datasets.add(root, layout="mot", split="split.json")


def test_two_layouts_in_one_folder_are_not_guessed_between(root):
    sequence(root / "a")
    coco(root / "b.json")
    with pytest.raises(GaitbenchError, match="more than one data set"):
        datasets.add(root)
