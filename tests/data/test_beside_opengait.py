import cv2
import pytest

from benchmarks.opengait_pretreatment import differences, pretreat
from gaitbench.protocols.datasets import add, load
from gaitbench.protocols.datasets.walkers import Walkers, write_casia_b_tree
from tests.data.trees import figure


def test_real_casia_a_has_its_known_counts_and_no_duplicate(casia_a):
    dataset = add(casia_a)
    assert (dataset.name, len(dataset.walks), dataset.info.frames) == ("casia-a", 240, 19_135)
    assert dataset.duplicates.empty


def test_real_casia_c_has_its_known_counts_and_its_one_duplicate(casia_c):
    dataset = add(casia_c)
    assert (dataset.name, len(dataset.walks), dataset.info.frames) == ("casia-c", 476, 30_564)
    ((first, second, _),) = dataset.duplicates.itertuples(index=False)
    pair = dataset.walks.loc[[first, second], ["subject", "condition", "run"]]
    assert pair.to_numpy().tolist() == [["005", "fb", "00"], ["005", "fb", "01"]]


# One subject each keeps this quick; 040 has the split walk. benchmarks.ingest compares whole sets.
@pytest.mark.parametrize(("data", "subject"), [("casia_a", "fyc"), ("casia_c", "040")])
def test_real_frames_are_bit_equal(request, opengait, tmp_path, data, subject):
    source = request.getfixturevalue(data) / subject
    pretreat(opengait, source, tmp_path / "pickles", workers=2)
    assert differences(add(source), tmp_path / "pickles") == []


@pytest.mark.parametrize("height", [64, 128])
def test_a_casia_b_tree_with_gaps_and_blank_frames_is_bit_equal(opengait, tmp_path, height):
    source, pickles = tmp_path / "tree", tmp_path / "pickles"
    keys = write_casia_b_tree(source, Walkers(subjects=124, frames=3), subjects=[88])
    (source / "088/nm-03/054").mkdir(exist_ok=True)
    for name in ("nm-01/000/088-nm-01-000-000.png", "nm-03/126/088-nm-03-126-001.png"):
        (source / "088" / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(source / "088" / name, figure(0, (240, 320)) * 0)
    info = add(source).info
    assert info.synthetic
    assert (info.walks, len(keys)) == (101, 101)
    assert min(info.blank_frames, info.empty_walks) >= 2

    pretreat(opengait, source, pickles, workers=2, height=height)
    assert differences(load("casia-b", height=height), pickles) == []

    cv2.imwrite(source / "088/cl-01/090/088-cl-01-090-001.png", figure(0, (240, 320)))
    add(source)
    assert differences(load("casia-b", height=height), pickles) == [f"{source}/088/cl-01/090"]
