import re
from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
import pytest

from gaitbench.harness.errors import GaitbenchError
from gaitbench.protocols.datasets.walkers import (
    CASIA_B,
    MARKER,
    Walkers,
    casia_b_keys,
    ou_mvlp_keys,
    write_casia_b_tree,
    write_ou_mvlp_tree,
)
from gaitbench.protocols.datasets.walkers.gaps import add_defects

TINY = Walkers(subjects=2, views=(90,), runs=(1, 0, 0), frames=2)


def pngs(root):
    return sorted(path.relative_to(root).as_posix() for path in root.rglob("*.png"))


def test_casia_b_has_the_real_number_of_walks():
    keys = casia_b_keys()
    assert len(keys) == 13_592
    assert sum(key[0] >= "075" for key in keys) == 5_485
    missing = set(casia_b_keys(gaps=False)) - set(keys)
    assert Counter(key[:3] for key in missing if key[0] >= "075") == {
        ("079", "bg", "02"): 2,
        ("088", "nm", "03"): 4,
        ("088", "nm", "04"): 5,
        ("109", "nm", "01"): 4,
    }


def test_ou_mvlp_lacks_about_the_real_share_of_test_walks():
    keys = ou_mvlp_keys()
    tested = sum(int(key[0]) % 2 == 0 or key[0] == "10307" for key in keys)
    assert tested == pytest.approx(133_780, abs=400)
    assert ou_mvlp_keys(Walkers(subjects=30)) == [key for key in keys if key[0] <= "00030"]


def test_a_casia_b_tree_holds_the_rendered_frames_under_real_names(tmp_path):
    write_casia_b_tree(tmp_path, TINY, gaps=False, subjects=[2])
    names = pngs(tmp_path)
    assert names == [f"002/nm-01/090/002-nm-01-090-00{number}.png" for number in (1, 2)]
    frames = np.stack([cv2.imread(str(tmp_path / name), cv2.IMREAD_UNCHANGED) for name in names])
    assert frames.shape == (2, 240, 320)
    assert np.array_equal(frames, replace(TINY, height=240).render(("002", "nm", "01", "090")))
    assert "Synthetic" in (tmp_path / MARKER).read_text()


def test_missing_casia_b_walks_are_absent_or_empty_folders(tmp_path):
    keys = write_casia_b_tree(tmp_path, replace(CASIA_B, frames=1), subjects=[88])
    assert len(keys) == len(pngs(tmp_path)) == 110 - 9
    assert 110 - 9 < len(list(tmp_path.glob("088/*/*"))) < 110


def test_a_few_walks_are_cut_short_and_a_few_frames_blank():
    whole = np.full((82, 1, 1), 255, np.uint8)
    walks = [add_defects(whole, 0, key) for key in casia_b_keys()]
    lengths = Counter(map(len, walks))
    assert set(lengths) == {1, 2, 82}
    assert lengths[82] > 13_500
    assert sum((walk == 0).sum() for walk in walks) == pytest.approx(1_290, rel=0.1)
    assert all(walk.any() for walk in walks)


def test_an_ou_mvlp_tree_has_real_names_and_the_listed_walks(tmp_path):
    keys = write_ou_mvlp_tree(tmp_path, replace(TINY, frames=1))
    pattern = re.compile(r"Silhouette_(\d{3})-(0[01])/(\d{5})/0001\.png")
    found = [pattern.fullmatch(name).groups() for name in pngs(tmp_path)]
    assert sorted((subject, "nm", run, view) for view, run, subject in found) == keys
    assert keys == ou_mvlp_keys(TINY)
    assert len(keys) < len(ou_mvlp_keys(TINY, gaps=False)) == 2 * 2 * 14
    assert {int(key[3]) for key in keys} == {*range(0, 91, 15), *range(180, 271, 15)}
    assert (tmp_path / MARKER).is_file()


def test_a_tree_can_be_written_in_parts_but_not_from_two_specs(tmp_path):
    write_casia_b_tree(tmp_path, TINY, subjects=[1])
    write_casia_b_tree(tmp_path, TINY, subjects=[2])
    assert len(pngs(tmp_path)) == 4
    with pytest.raises(GaitbenchError, match="new or empty folder"):
        write_casia_b_tree(tmp_path, replace(TINY, seed=1))


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "001").mkdir()
    with pytest.raises(GaitbenchError, match="new or empty folder"):
        write_casia_b_tree(tmp_path, TINY)
    assert [path.name for path in tmp_path.rglob("*")] == ["001"]


@pytest.mark.parametrize(
    ("write", "spec", "subjects", "message"),
    [
        (write_casia_b_tree, Walkers(subjects=125), None, "has 124 subjects"),
        (write_ou_mvlp_tree, Walkers(subjects=10_308), None, "has 10,307 subjects"),
        (write_casia_b_tree, TINY, [3], "subjects 1 to 2"),
    ],
)
def test_subjects_that_do_not_exist_are_refused(tmp_path, write, spec, subjects, message):
    with pytest.raises(GaitbenchError, match=message):
        write(tmp_path / "tree", spec, subjects=subjects)
    assert not (tmp_path / "tree").exists()
