import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from tests.driving import submit
from tests.harness.data.trees import figure, npy, skeletons, walk_files, write

pytestmark = pytest.mark.usefixtures("walkers")

STATURE = """
class Stature(Recognizer):
    inputs = ["masks"]

    def fit(self, train):
        assert len(train[0].masks) == len(train[0])

    def embed(self, walk):
        assert len(walk.masks) == len(walk) and walk.masks.shape[1] > 64
        rows = walk.part(slice(3, 4)).masks[0].any(axis=1).nonzero()[0]
        assert walk.boxes[3, [1, 3]].tolist() == [rows[0], rows[-1] + 1]
        return [np.mean(walk.boxes[:, 3] - walk.boxes[:, 1])]
"""


def test_unaligned_masks_keep_the_height_that_alignment_removes(model):
    scores = submit(model(STATURE))
    assert scores.loc["rank1-same-view/nm", "value"] > 2 / 6


def test_an_input_that_was_not_declared_is_named(model):
    with pytest.raises(GaitbenchError, match=r"has no masks\. List what it needs in"):
        submit(model(STATURE.replace('["masks"]', '["silhouettes"]')))


@pytest.mark.parametrize("protocol", ["robustness", "single-to-multi"])
def test_clean_masks_never_stand_beside_damaged_silhouettes(model, protocol):
    with pytest.raises(GaitbenchError, match="makes its own silhouettes"):
        submit(model(STATURE), f"walkers/{protocol}")


def test_a_classifier_is_told_which_frames_will_be_scored(model):
    picky = """
class Picky(Classifier):
    def fit(self, train):
        assert train[0].wanted.all()
        self.classes = len(train.classes)

    def classify(self, walk):
        assert not walk.wanted.all() and walk.part(walk.wanted).wanted.all()
        return np.where(walk.wanted[:, None], 0, np.eye(self.classes)[0])
"""
    scores = submit(model(picky), "walkers/view-paper")
    assert scores["value"].iloc[0] == pytest.approx(1 / 3)


REACH = """
class Reach(Recognizer):
    inputs = ["pose"]

    def embed(self, walk):
        return walk.pose[:, walk.joints.index("nose"), :2].mean(axis=0)
"""


@pytest.fixture
def lab(tmp_path):
    """Adds three people whose noses are far apart. `lengths` are of their poses, by walk."""

    def lab(name, header, lengths=(3,) * 7):
        files, rows = {}, ["path,pose,subject,role,view"]
        for k, length in enumerate(lengths):
            files |= walk_files(f"{k}", [figure(3 * k + frame) for frame in range(3)])
            files[f"{k}.npy"] = npy(skeletons(k, length) + np.array([k // 2 * 500, 0, 0]))
            role = ["gallery", "probe"][k % 2] * (k < 6)
            rows.append(f"{k},{f'{k}.npy' * bool(length)},{k // 2},{role},{k % 2}")
        text = "\n".join(rows).replace("path,pose", header)
        root = write(tmp_path / name, files | {"manifest.csv": text.encode()})
        return gaitbench.add_data(root, quiet=True)

    return lab


def test_poses_get_a_board_of_their_own_and_an_unused_walk_needs_no_pose(model, lab):
    lab("lab", "path,pose", (5, 3, 3, 3, 3, 3, 0))
    assert submit(model(REACH), "lab/gallery-probe").loc["rank1", "value"] == 1
    submit("gei", "lab/gallery-probe")
    results = gaitbench.results()
    assert (results["submission"].nunique(), results["board"].nunique()) == (2, 2)


def test_a_walk_without_its_pose_stops_the_score_and_shrinks_no_board(model, lab):
    lab("lab", "path,pose", (3, 3, 3, 0, 3, 3))
    with pytest.raises(GaitbenchError, match="missing from 1 of its walks, such as 1/1"):
        submit(model(REACH), "lab/gallery-probe")
    assert gaitbench.results().empty


def test_frames_are_not_scored_one_by_one_on_poses_of_other_frames(model, lab, tmp_path):
    protocol = tmp_path / "frames.toml"
    protocol.write_text(
        'dataset = "lab"\n[protocols.frames]\nkind = "classification"\nlabel = "view"\n'
        'each = "frame"\ntrain = { subject = "0" }\ntest = { subject = "1" }'
    )
    lab("lab", "path,pose")
    assert len(submit(model(REACH), str(protocol)))
    lab("lab", "path,pose", (3, 3, 4, 3))
    with pytest.raises(GaitbenchError, match="the poses are of others in 1 of its walks"):
        submit(model(REACH), str(protocol))


def test_a_silhouette_model_is_skipped_where_there_are_only_poses(model, lab, capsys):
    assert lab("bare", "note,pose")["inputs"].tolist() == ["pose, skeleton_maps"]
    lab("whole", "path,note")
    for file, scored, reason in (
        ("gei", "whole", "reads silhouettes, which bare doesn't have: it has only poses"),
        (model(REACH), "bare", "reads pose, which whole doesn't have"),
    ):
        assert set(submit(file, [])["protocol"]) == {f"{scored}/gallery-probe"}
        assert reason in " ".join(capsys.readouterr().err.split())
        assert gaitbench.check(file, workers=0, quiet=True)["data"].tolist() == [scored]


def test_a_misspelt_input_is_refused_with_the_choices(model):
    with pytest.raises(GaitbenchError, match=r"'poses' .* silhouettes, masks, rgb, pose"):
        submit(model(REACH.replace('["pose"]', '["poses"]')))
