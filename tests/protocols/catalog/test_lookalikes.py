"""A user's own tree that has a published data set's folder names."""

import pickle
from itertools import product

import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.protocols.datasets import add, load
from gaitbench.protocols.datasets.spec import all_layouts
from tests.harness.data.trees import encode, figure, slow_align, write
from tests.protocols.entries import entries_of

PRETRAINED = """
class Mean(Recognizer):
    trained_on = ["casia-b/lt"]

    def embed(self, walk):
        return walk.gei.ravel()
"""
PROTOCOL = """
dataset = "lab"
[protocols.mine]
kind = "identification"
gallery = { run = "01" }
probe = { run = "05" }
"""
RELEASED = "{0}/nm-{1}/{2}/{0}-nm-{1}-{2}-001.png"


def tree(folder, path=RELEASED, size=(240, 320), subjects=("001", "002"), view="090"):
    walks = enumerate(product(subjects, ["01", "05"]))
    return write(folder, {path.format(*key, view): encode(figure(n, size)) for n, key in walks})


@pytest.mark.parametrize(
    ("changes", "cause", "refused"),
    [
        ({"size": (300, 400)}, "frames of 400x300, not 320x240", False),
        ({"view": "045"}, "a walk 001/nm-01/045", False),
        ({"path": "{0}/nm-{1}/{2}/0001.png"}, "frames named 0001.png", True),
        ({"subjects": ("001", "125")}, "a walk 125/nm-01/090", True),
    ],
)
def test_it_is_the_users_own_and_a_possible_copy_stays_in_the_leak_check(
    tmp_path, model, no_mlflow, changes, cause, refused
):
    root = tree(tmp_path / "lab", **changes)
    assert gaitbench.add_data(root)["name"].tolist() == ["lab"]
    notes = " ".join(gaitbench.show_data("lab").notes)
    assert cause in notes
    assert "partial copy" not in notes
    assert len(load("lab", height=32).walks) == 4
    (protocol := tmp_path / "mine.toml").write_text(PROTOCOL)
    if refused:
        with pytest.raises(GaitbenchError, match="overlap the test subjects of lab/mine"):
            entries_of(model(PRETRAINED), protocol)
        add(root, layout="like-casia-b")
    (entry,) = entries_of(model(PRETRAINED), protocol)
    assert (entry.board.protocol, entry.board.complete) == ("lab/mine", True)


@pytest.mark.parametrize("size", [(240, 320), (120, 160), (400, 150)])
def test_a_real_partial_copy_is_recognised_even_if_shrunk_or_cropped(tmp_path, size):
    assert add(tree(tmp_path / "lab", size=size)).info.layout == "casia-b"


def test_the_user_can_say_that_it_is_a_copy(tmp_path):
    assert add(tree(tmp_path / "lab", size=(300, 400)), layout="casia-b").name == "casia-b"


@pytest.mark.parametrize(
    ("path", "layout"),
    [
        ("ann/00_1/ann-00_1-001.png", "casia-a"),
        ("001/fn00/001.png", "casia-c"),
        ("00001/00/100/001.png", "ou-mvlp"),
        ("500/U0_D0/01_0/001.png", "ccpg"),
        ("2024/01-walk/090/090.pkl", "sustech1k"),
        ("2024/WALK1/90_1.avi/a.pkl", "ccgr-mini"),
    ],
)
def test_the_other_layouts_do_not_capture_a_users_tree(tmp_path, path, layout):
    frame = figure(0, (480, 640))
    data = encode(frame) if path.endswith("png") else pickle.dumps(slow_align(frame)[None])
    dataset = add(write(tmp_path / "lab", {path: data}))
    assert (dataset.name, dataset.info.layout) == ("lab", f"like-{layout}")


def test_no_layout_captures_the_example_of_another(tmp_path):
    layouts = [each for each in all_layouts() if each.detect and each.example.endswith(".pkl")]
    layouts = [each for each in layouts if not each.poses_only and each.name != "freegait"]
    assert len(layouts) >= 3
    for layout in layouts:
        files = {layout.example: pickle.dumps(slow_align(figure(0))[None])}
        assert add(write(tmp_path / layout.name, files)).info.layout == layout.name
