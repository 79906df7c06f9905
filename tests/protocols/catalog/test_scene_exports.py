"""Scene data as annotation tools export it, and as people rename and wrap it."""

import io
import json
import shutil

import numpy as np
import PIL.Image
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.scenes.formats.mot import read_mot
from gaitbench.protocols import datasets
from gaitbench.protocols.datasets.layouts import SceneLayout
from tests.driving import submit
from tests.harness.scenes.samples import (
    HEIGHT,
    WIDTH,
    coco,
    drawing,
    image,
    numbers,
    sequence,
    shape,
    write,
)
from tests.protocols.catalog.test_scene_layouts import add


@pytest.fixture
def root(tmp_path):
    return tmp_path / "download"


def edited(path, **changes):
    return write(path, json.loads(path.read_text()) | changes)


def listing(path, *names):
    size = {"height": HEIGHT, "width": WIDTH}
    images = [{"id": 7 + n, "file_name": name, **size} for n, name in enumerate(names)]
    return edited(coco(path), images=images)


def test_an_unused_category_does_not_take_a_used_ones_name(root):
    image(root / "7.png")
    categories = [{"id": 0, "name": "person"}, {"id": 1, "name": "person"}]
    truth = add(edited(coco(root / "a.json"), categories=categories))[1]
    assert truth["label"].tolist() == ["person"]


@pytest.mark.parametrize(
    ("wrapper", "files", "roles"),
    [
        ("walk-test.v1i.coco", ["train/_annotations", "valid/_annotations"], ["train", "test"]),
        ("test", ["coco_train/walk-test", "coco_val/walk-test"], ["train", "test"]),
        ("test", ["train2017/_annotations"], ["train"]),
        ("my-training-data", ["annotations"], []),
    ],
)
def test_the_name_of_a_wrapper_is_no_split(root, wrapper, files, roles):
    for file in files:
        image(coco(root / wrapper / f"{file}.json").with_name("7.png"))
    found = add(shutil.make_archive(root.parent / "export", "zip", root))[0]
    assert list(found.items.get("role", [])) == roles


@pytest.mark.parametrize("folder", ["images/1/", "..\\..\\media\\upload\\4\\", "/data/upload/4/"])
def test_label_studios_images_are_found_by_name_unless_two_share_it(root, folder):
    for number in (1, 2):
        image(root / "images" / f"p{number}.png", number)
    found = add(listing(root / "result.json", f"{folder}p2.png", f"{folder}p1.png"))[0]
    assert found.items["name"].tolist() == ["p2.png", "p1.png"]
    assert numbers(found.clip(0).decode()) == [2]
    with pytest.raises(GaitbenchError, match=r"p1\.png could be either"):
        add(listing(root / "result.json", f"{folder}p1.png", "other/p1.png"))


def portrait(path, size=(HEIGHT, WIDTH)):
    """Write a photograph whose white top goes to the right when it is turned."""
    photo, exif, data = PIL.Image.new("RGB", size), PIL.Image.Exif(), io.BytesIO()
    photo.paste("white", (0, 0, size[0], 16))
    exif[0x0112] = 6
    photo.save(data, "PNG" if path.suffix == ".png" else "JPEG", exif=exif)
    return write(path, data.getvalue())


def test_every_reader_turns_a_photograph_as_its_exif_says(root):
    portrait(listing(root / "coco" / "a.json", "a.jpg").with_name("a.jpg"))
    portrait(drawing(root / "labelme" / "a.json", shape("person")).with_name("a.jpg"))
    portrait(sequence(root / "mot", frames=0) / "img1" / "000001.jpg")
    portrait(root / "market" / "query" / "0001_c1s1_1_00.jpg")
    portrait(root / "penn" / "PNGImages" / "a.png")
    (root / "penn" / "PedMasks").mkdir()
    PIL.Image.new("L", (WIDTH, HEIGHT), 1).save(root / "penn" / "PedMasks" / "a_mask.png")
    for folder in sorted(root.iterdir()):
        [frame] = add(folder)[0].clip(0).decode()
        assert frame.shape == (HEIGHT, WIDTH, 3), folder
        assert frame[:, -8:].min() > 200 > frame[:, :8].max(), folder
    portrait(root / "coco" / "a.jpg", (WIDTH, HEIGHT))
    with pytest.raises(GaitbenchError, match="as its EXIF orientation says"):
        add(root / "coco")


@pytest.mark.parametrize(
    ("folder", "listed", "excused"),
    [
        ("MOT2017/MOT17-02", None, False),
        ("MOT2017", None, False),
        ("MOT20/MOT20-01", "MOT17-02", False),
        ("mine/first", "MOT20-01", True),
        ("mine/MOT20-01", None, True),
    ],
)
def test_mot20s_rule_follows_the_sequence_and_not_the_path(root, folder, listed, excused):
    sequence(root / folder, "1,1,5,5,9,9,1,1,1\n1,2,5,5,9,9,0,6,1\n", frames=1)
    if listed:
        write(root / folder / "seqinfo.ini", f"[Sequence]\r\nname={listed}\r\nimDir=img1\r\n")
    in_archive = add(shutil.make_archive(root.parent / "all", "zip", root))[1]
    alone = read_mot(root / folder / "gt" / "gt.txt", truth=True)
    assert in_archive["crowd"].tolist() == alone["crowd"].tolist() == [False, excused]


def test_cvats_list_of_labels_says_which_class_is_a_person(root):
    sequence(root, "1,1,5,5,9,9,1,1,1\n1,2,5,5,9,9,1,2,1\n", frames=1)
    write(root / "gt" / "labels.txt", "car\nPerson\n")
    truth = add(root)[1]
    assert truth[["label", "crowd"]].to_numpy().tolist() == [["ignored", False], ["person", False]]


def test_mot_sequences_are_copies_only_if_their_truth_is(root):
    sequence(root / "hall-DPM")
    sequence(root / "hall-SDP", "1,1,7,7,9,9,1,1,1\n")
    assert add(root)[0].items["name"].tolist() == ["hall", "hall-SDP"]


def test_wholly_hidden_people_are_no_crops_and_are_counted(root, model, no_mlflow):
    """The second person is behind the first in frame 16, so that box shows the first."""
    pixels = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    pixels[:, WIDTH // 2 :] = 200
    for name, visibility in (("measured", 0), ("unmeasured", 1)):
        lines = [f"{frame},1,3,3,12,24,1,1,1\n" for frame in range(1, 17)]
        lines += [f"{frame},2,30,3,12,24,1,1,0.5\n" for frame in range(1, 16)]
        sequence(root / name / "hall", "".join([*lines, f"16,2,3,3,12,24,1,1,{visibility}"]), 16)
        for file in (root / name / "hall" / "img1").iterdir():
            PIL.Image.fromarray(pixels).save(file)
        datasets.add(root / name, name=name)
    file = model("""
        class Colour(Tracker):
            def describe(self, crop):
                return np.array([crop.rgb.mean(), 99.0])
        """)
    fair = submit(file, "measured/reid").loc["rank1/market"]
    assert "leave out 1 of the 8 crops" in " ".join(gaitbench.list_entries()[0].first.notes)
    assert fair["value"] == 1
    assert submit(file, "unmeasured/reid").loc["rank1/market", "value"] == 3 / 4


@pytest.mark.parametrize(
    ("separator", "end"), [(",", ","), (";", ";"), (", ", ", ,"), (",", ',""')]
)
def test_empty_columns_after_the_visibility_do_not_hide_it(tmp_path, separator, end):
    lines = ["1 1 3 3 12 24 1 1 0.5", "1 2 3 3 12 24 1 1 0", ""]
    file = tmp_path / "gt.txt"
    file.write_text("".join(f"{line.replace(' ', separator)}{end}\n" for line in lines))
    assert read_mot(file, truth=True)["hidden"].tolist() == [False, True]


@pytest.mark.parametrize("bug", [KeyError, FileNotFoundError])
def test_a_bug_in_detecting_a_layout_is_not_swallowed(root, monkeypatch, bug):
    def broken(self, marker):
        raise bug("in the layout")

    monkeypatch.setattr(SceneLayout, "is_marked_by", broken)
    with pytest.raises((bug, GaitbenchError), match="in the layout"):
        datasets.add(sequence(root))


def bad_coco(root):
    coco(root / "a.json", {}, {"image_id": 8, "segmentation": [[1, 1, 5, 5]]}, images=(7, 8, 9, 10))
    image(root / "7.png")
    image(root / "8.png", 1)
    write(root / "9.png", b"cut")
    return "7.png", ["annotations[1]", "9.png", "10.png"]


def bad_labelme(root):
    for number, name in enumerate("abc"):
        image(root / f"{name}.png", number)
    drawing(root / "a.json", shape("person"), shape("person", [[1, 1], [2, 2]]))
    drawing(root / "b.json", shape("person"))
    write(root / "c.json", '{"shapes": [')
    drawing(root / "d.json")
    return "b", ["a.json", "c.json", "d.json"]


def bad_mot(root):
    for name in ("000001.png", "000003.png"):
        write(sequence(root / "a", frames=0) / "img1" / name, b"")
    image(root / "a" / "img1" / "000002.png")
    sequence(root / "b", frames=0)
    sequence(root / "c")
    return "c", ["000001.png", "000003.png", "b/gt/gt.txt"]


def bad_manifest(root):
    image(drawing(root / "one" / "1.json", shape("ann")).with_suffix(".png"))
    write(root / "clips.csv", "path,annotations,role\ngone,one\none,one,query\none,one\none,\n")
    return "one", ["line 2", "line 3", "line 5"]


@pytest.mark.parametrize("spoil", [bad_coco, bad_labelme, bad_mot, bad_manifest])
def test_all_bad_files_are_named_at_once_and_the_rest_can_be_added(root, home, spoil):
    kept, faults = spoil(root)
    with pytest.raises(GaitbenchError, match=r"(?s)3 problems.*--skip-bad") as refusal:
        datasets.add(root)
    assert [fault for fault in faults if fault not in str(refusal.value)] == []
    found = datasets.add(root, skip_bad=True)
    assert found.items["name"].tolist() == [kept]
    assert found.truth([0, 1, 2])["item"].tolist() == [0]
    assert "Left out 3 bad files or rows, so this is a partial copy" in found.info.notes()[0]
    assert len(list(home.glob("**/media/*"))) == 1
