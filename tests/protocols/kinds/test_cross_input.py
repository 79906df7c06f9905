"""Protocols that enrol with one input and probe with another."""

import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from tests.driving import submit
from tests.harness.data.trees import figure, npy, slow_align, write
from tests.protocols.entries import entries_of

PROTOCOL = """
dataset = "lab"
[protocols.cross]
kind = "cross-input"
gallery_input = "{}"
probe_input = "{}"
train = {{ subject = "0" }}
test = {{ subject = "not 0" }}
gallery = {{ run = "1" }}
probe = {{ run = "2" }}
"""
MODEL = """
class Both(Recognizer):
    inputs = ["silhouettes", "heat"]

    def fit(self, train):
        self.seen = [(hasattr(walk, "pixels"), hasattr(walk, "heat")) for walk in train]
        assert self.seen == [(True, False), (False, True)] * 2, self.seen

    def embed(self, walk):
        assert hasattr(walk, "pixels") != hasattr(walk, "heat")
        return (walk.heat.mean(axis=0) if hasattr(walk, "heat") else walk.gei).ravel()
"""


@pytest.fixture
def lab(tmp_path, no_mlflow):
    """Adds walks with 3 silhouettes and 2 frames of heat. The heat of a probe is `shown`'s."""

    def lab(shown):
        files, rows = {}, ["path,input.heat,subject,run"]
        for subject in range(4):
            for run in (1, 2):
                # Only the gallery's silhouettes and the probes' heat show the right person.
                body = slow_align(figure(subject if run == 1 else 9 + subject))[:, 10:54]
                heat = slow_align(figure(shown[subject] if run == 2 else 20))[:, 10:54]
                files[f"{subject}-{run}.npy"] = npy(np.stack([body] * 3))
                files[f"{subject}-{run}-heat.npy"] = npy(np.stack([heat / 255] * 2))
                rows.append(f"{subject}-{run}.npy,{subject}-{run}-heat.npy,{subject},{run}")
        root = write(tmp_path / "lab", files | {"manifest.csv": "\n".join(rows).encode()})
        gaitbench.add_data(root)

    return lab


def protocol(folder, gallery="silhouettes", probe="heat"):
    return write(folder, {"p.toml": PROTOCOL.format(gallery, probe).encode()}) / "p.toml"


def test_each_side_has_only_its_own_input_and_new_probes_are_not_read_from_the_cache(
    lab, model, tmp_path
):
    entries = []
    for shown in ([0, 1, 2, 3], [0, 1, 3, 2]):
        lab(shown)
        entries += entries_of(model(MODEL), protocol(tmp_path))
    assert [entry.estimate("rank1").value for entry in entries] == pytest.approx([1, 1 / 3])
    assert entries[0].board.id != entries[1].board.id
    train = gaitbench.training_walks(str(protocol(tmp_path)), inputs=["heat", "silhouettes"])
    assert [len(walk) for walk in train] == [3, 2, 3, 2]


def test_another_protocol_can_lend_its_training_walks(lab, model, tmp_path):
    lab([0, 1, 2, 3])
    lender = write(tmp_path, {"lender.toml": PROTOCOL.format("silhouettes", "heat").encode()})
    own = PROTOCOL.format("silhouettes", "heat").replace('train = { subject = "0" }', "")
    write(tmp_path, {"own.toml": own.encode()})
    table = submit(model(MODEL), str(tmp_path / "own.toml"), train_on=str(lender / "lender.toml"))
    assert table["value"]["rank1"] == 1


def test_the_other_direction_is_another_board(lab, model, tmp_path):
    lab([0, 1, 2, 3])
    file = model(MODEL.replace("def fit", "def unused"))
    one, other = (
        entries_of(file, protocol(tmp_path, *sides))[0]
        for sides in (("silhouettes", "heat"), ("heat", "silhouettes"))
    )
    assert one.board.id != other.board.id
    assert other.estimate("rank1").value == pytest.approx(1 / 3)  # Its whole gallery ties.


@pytest.mark.parametrize(
    ("old", "new", "probe", "cause"),
    [
        ('"silhouettes", "heat"]', '"silhouettes"]', "heat", 'inputs = ."silhouettes", "heat"'),
        ("mean(axis=0)", "mean(axis=0) + np.random.rand()", "heat", "failed the preflight"),
        ("mean(axis=0)", "mean(axis=1)[0]", "heat", "shape"),
        ('"heat"]', '"masks"]', "masks", "on both sides"),
        ("class", "class", "silhouettes", "two different inputs"),
    ],
)
def test_what_would_spoil_the_score_is_refused(lab, model, tmp_path, old, new, probe, cause):
    lab([0, 1, 2, 3])
    with pytest.raises(GaitbenchError, match=cause):
        entries_of(model(MODEL.replace(old, new)), protocol(tmp_path, probe=probe))
