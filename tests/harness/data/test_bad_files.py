"""All of a data set's bad files are reported at once, and the rest can be added."""

import errno
import pickle
import sqlite3

import numpy as np
import pytest
from typer.testing import CliRunner

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.cli import app
from gaitbench.harness.data.modalities.array import ArrayModality
from gaitbench.harness.data.store.dataset import dataset_info, dataset_names
from gaitbench.harness.progress import silent
from gaitbench.protocols.dataset_view import open_dataset_view
from gaitbench.protocols.datasets import add, load
from gaitbench.protocols.protocol import one_protocol
from gaitbench.runner.boards import board_row
from tests.harness.data.trees import (
    encode,
    figure,
    frames_of,
    given,
    npy,
    skeletons,
    slow_align,
    small_set,
    walk_files,
    write,
)

HEADER = "path,subject,role,pose,input.marks,rgb"
GOOD = ["a,1,gallery,p.npy,m.npy,", "b,1,probe,p.npy,m.npy,", "c,9,gallery,q.npy,m.npy,"]
BAD = {
    "broken,2,probe,p.npy,m.npy,": ["broken/1.png", "broken/3.png"],
    "v.mp4,3,probe,p.npy,m.npy,": ["v.mp4"],
    "w.pkl,4,probe,p.npy,m.npy,": ["w.pkl"],
    "d,5,probe,cut.pkl,m.npy,": ["cut.pkl"],
    "e,6,probe,p.npy,text.npy,": ["text.npy"],
    "f,7,probe,p.npy,m.npy,colour": ["colour/001.png"],
    "gone,8,probe,p.npy,m.npy,": ["line 11: there is nothing"],
}


@pytest.fixture
def lab(tmp_path):
    files = {
        "broken/1.png": b"",
        "broken/2.png": encode(figure(0)),
        "broken/3.png": encode(figure(0))[:50],
        "v.mp4": bytes(100),
        "w.pkl": pickle.dumps(np.zeros((1, 64, 44)))[:-20],
        "cut.pkl": b"",
        "text.npy": b"text",
        "colour/001.png": b"",
        "p.npy": npy(skeletons(0, frames=1)),
        "q.npy": npy(skeletons(1, frames=1)),
        "m.npy": npy(np.ones((1, 3))),
        "all.csv": "\n".join([HEADER, *GOOD, *BAD]).encode(),
        "good.csv": "\n".join([HEADER, *GOOD]).encode(),
    }
    for seed, name in enumerate("abcdef"):
        files |= walk_files(name, [figure(seed)])
    return write(tmp_path / "lab", files)


def test_the_bad_files_of_every_reader_are_in_one_error(lab):
    with pytest.raises(GaitbenchError, match=r"(?s)has 8 problems.*--skip-bad") as refusal:
        add(lab / "all.csv")
    assert [
        name for names in BAD.values() for name in names if name not in str(refusal.value)
    ] == []
    assert dataset_names() == []


def test_the_rest_is_added_as_a_partial_copy_on_a_board_of_its_own(lab):
    added = CliRunner().invoke(app, ["data", "add", str(lab / "all.csv"), "--skip-bad"])
    assert added.exit_code == 0, added.output
    gaitbench.add_data(lab / "good.csv", quiet=True)
    assert gaitbench.list_data()[["count", "bad_files"]].to_numpy().tolist() == [[3, 8], [3, 0]]
    note = gaitbench.show_data("all", quiet=True).notes[0]
    assert "8 bad files or rows, so this is a partial copy" in note
    assert all(name in note for names in BAD.values() for name in names)
    np.testing.assert_array_equal(given("all", ["pose"], 2).pose, skeletons(1, frames=1))
    np.testing.assert_array_equal(frames_of(load("all", height=32), 2), [slow_align(figure(2), 32)])
    partial, whole = (
        board_row(
            one_protocol(f"{name}/gallery-probe").on(open_dataset_view(name, silent)),
            synthetic=False,
        )
        for name in ("all", "good")
    )
    assert (partial.complete, whole.complete) == (False, True)
    assert partial.id != whole.id


@pytest.mark.parametrize("rows", [["gone,1", "v.mp4,2"], ["a,1", 'b,"2', "c,3"]])
def test_skipping_needs_a_rest_and_a_table_whose_rows_are_clear(lab, rows):
    write(lab, {"m.csv": "\n".join(["path,subject", *rows]).encode()})
    with pytest.raises(GaitbenchError, match="nothing was added") as refusal:
        add(lab / "m.csv", skip_bad=True)
    assert "--skip-bad" not in str(refusal.value)


def test_a_damaged_archive_is_reported_with_the_bad_frames_and_can_be_skipped(tmp_path):
    root = write(tmp_path / "b", small_set() | {"003.tgz": b"cut", "001/nm-01/000/004.png": b""})
    with pytest.raises(GaitbenchError, match=r"(?s)2 problems.*003\.tgz.*004\.png"):
        add(root)
    assert len(add(root, skip_bad=True).walks) == 3


def test_a_long_list_is_written_out_whole(lab, home):
    write(lab, {"m.csv": "\n".join(["path,subject", *(f"no{n},{n}" for n in range(60))]).encode()})
    with pytest.raises(GaitbenchError, match=r"and 10 more\. All are listed in .*bad-files\.txt"):
        add(lab / "m.csv")
    assert len((home / "reports/bad-files.txt").read_text().splitlines()) == 60


def test_skipping_a_joined_file_keeps_its_walk_and_is_counted(lab):
    write(lab, {"m.csv": b"path,subject\na,1\nb,2", "p.csv": b"pose,subject\np.npy,1\ncut.pkl,2"})
    add(lab / "m.csv")
    with pytest.raises(GaitbenchError, match=r"cut\.pkl"):
        gaitbench.add_data(lab / "p.csv", to="m", quiet=True)
    row = gaitbench.add_data(lab / "p.csv", to="m", skip_bad=True, quiet=True).iloc[0]
    assert (row["count"], row["bad_files"], dataset_info("m").left_out) == (2, 1, [])
    assert "pose (1)" in row["inputs"]


def test_a_full_disk_is_named_and_is_no_bad_file(lab, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(ArrayModality, "pack", full)
    with pytest.raises(GaitbenchError, match=r"No space left on device\. Nothing was changed"):
        add(lab / "good.csv", skip_bad=True)
    connect = sqlite3.connect

    def connect_with_no_room(path):
        database = connect(path)
        database.execute("PRAGMA max_page_count = 1")
        return database

    monkeypatch.setattr(sqlite3, "connect", connect_with_no_room)
    with pytest.raises(GaitbenchError, match=r"disk is full\. Nothing was changed"):
        add(lab / "good.csv")
    assert dataset_names() == []
