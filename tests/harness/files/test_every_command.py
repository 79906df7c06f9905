"""Every command runs in a home that is full of the user's files, and leaves them intact."""

import os
import shlex
import signal
import socket
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pytest
import typer

from gaitbench import GaitbenchError
from gaitbench.cli import app
from gaitbench.protocols.datasets.walkers import Walkers, write_casia_b_tree
from tests.driving import COMMAND, run, wait_until
from tests.protocols.datasets.test_videos import RIGHT, video, walking

KEY = "0123456789abcdef" * 2
FOLDERS = [
    *(".outputs", ".scratch", "competitions/cup/entries", "competitions/cup/sheets", "sheets"),
    *("cache/fits", "cache/outputs", "cache/received-1", "cache/huggingface/hub", "packages"),
    *("data/.drafts", "data/.locks", "data/walkers", "data/casia-b", "mlflow/artifacts", "workers"),
    "removed-data",
    "cache/inputs",
    *("intake/entries", "intake/incoming"),
]
"""Each gets files under the names that gaitbench itself would use, and under others."""
NAMES = ["mine/notes.txt", f"{KEY}/values", f"{KEY}/fit.pickle", f"{KEY}.lock", "a.removed/file"]
OTHERS = ["sheets/walkers.png", "mlflow/name", "mlflow/partial-1.db", "data/theirs/info.json"]
OTHERS += ["competitions/cup/refused.txt", "mlflow.lock"]

FITTED = """
class Fitted(Recognizer):
    def fit(self, train):
        (train.folder / "checkpoint").write_text("trained")
        self.offset = 1.0

    def embed(self, walk):
        return walk.silhouettes.mean(axis=0).ravel() + self.offset
"""
COMMANDS = """
data generate --subjects 10 --frames 8 --view 0 --view 90 --runs 6 1 1
data add {home}/data/casia-b
data add {home}/data/casia-b
extract walk.avi lab --segmenter background
extract walk.avi lab --segmenter background
data list
data show walkers
data show casia-b --sheet sheet.png
protocols
submissions
new started.py
check {model} --workers 0
submit {model} -p walkers/per-view --workers 1
submit {model} -p walkers/per-view --workers 0 --fresh
bundle Fitted fitted.zip
redo fitted.zip --trust --workers 0
run suite.toml --workers 0
score embeddings.npz
weights Fitted trained
weights Fitted trained
embed {model} walkers walkers.npz --weights trained --workers 0
picture walkers/segmentation scene.png --frame 0
status
logs Fitted
cancel Fitted
results
compare Fitted GEI
table table.tex
plot cmc.svg
export paper -p walkers/per-view
export site --site
export results.zip
import results.zip
withdraw Fitted
export paper -p walkers/per-view
export site --site
restore Fitted
competition create cup walkers/per-view cup.zip --public 0.5
competition export cup again.zip
validate {model} cup.zip --workers 0
predict {model} cup.zip sent.csv --workers 0
competition score cup sent.csv --team Us
competition list
intake token Us
intake start --competition cup --leaderboard-port 0
intake teams
intake entries
intake revoke Us
entries http://lab.invalid
competition reveal cup --yes
leaderboard
mlflow
doctor
cache
cache --clear
data remove casia-b
data remove walkers
""".strip().splitlines()


def names(command, words=()):
    if not hasattr(command, "commands"):
        return {" ".join(words)}
    return {n for word, inner in command.commands.items() for n in names(inner, (*words, word))}


def test_no_command_is_left_out():
    for name in names(typer.main.get_command(app)):
        assert any(f"{line} ".startswith(f"{name} ") for line in COMMANDS), f"Add `{name}` above."


def serve(words):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]

    def listening():
        assert server.poll() is None
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(
        [*COMMAND, *words, "--port", str(port)], start_new_session=True
    ) as server:
        try:
            wait_until(listening)
        finally:
            os.killpg(server.pid, signal.SIGINT)


def execute(words):
    if words[0] in ("leaderboard", "mlflow") or words[:2] == ["intake", "start"]:
        serve(words)
    elif words[-2:] == ["--workers", "1"]:  # Through Ray.
        done = run(*words)
        assert done.returncode == 0, done.stderr
    elif words[0] == "cancel":
        with pytest.raises(GaitbenchError, match="not under way"):
            app(words, standalone_mode=False)
    elif words[0] == "entries":  # It is refused before any request.
        with pytest.raises(GaitbenchError, match="plain HTTP"):
            app(words, standalone_mode=False)
    else:
        assert not app(words, standalone_mode=False)


def test_the_user_s_files_stay_intact(home, model, tmp_path, monkeypatch, no_mlflow):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "suite.toml").write_text(
        'protocols = ["walkers/per-view"]\n[[runs]]\nsubmission = "gei"\n'
    )
    labels = {"subject": list("abab"), "role": ["gallery", "gallery", "probe", "probe"]}
    np.savez("embeddings.npz", embeddings=np.tile(np.eye(2), (2, 1)), **labels)
    video(tmp_path / "walk.avi", walking(RIGHT))
    write_casia_b_tree(home / "data" / "casia-b", Walkers(subjects=1, views=(90,), frames=8))
    for name in [*(f"{folder}/{name}" for folder in FOLDERS for name in NAMES), *OTHERS]:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(f"My {name}")
        os.utime((home / name).parent, (0, 0))  # Long unused, so first in line to be cleared.
    with closing(sqlite3.connect(home / "mlflow" / "mlflow.db")) as database:
        database.execute("CREATE TABLE mine (note)")
    mine = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
    known = {path.name for path in home.iterdir()} | {"results.db", "mlflow+2"}

    for line in COMMANDS:
        words = shlex.split(line.format(home=home, model=model(FITTED)))
        with monkeypatch.context() as patch:
            if words[0] in ("mlflow", "doctor"):  # One copy of all results is quicker than many.
                patch.delenv("MLFLOW_TRACKING_URI")
            execute(words)
        lost = [p for p, content in mine.items() if not p.is_file() or p.read_bytes() != content]
        assert not lost, line
        # The user also drops a file into every folder that gaitbench has made so far.
        for folder in tmp_path.rglob("*/"):
            if folder.is_dir() and (note := folder / "dropped.txt") not in mine:
                note.write_bytes(mine.setdefault(note, b"mine"))

    assert (home / "mlflow+2" / "mlflow.db").exists()
    made = {path.name for path in home.glob("*/")} - known
    assert not made, "Add these to FOLDERS."
    for folder in ("cache/fits", "cache/outputs", "data/walkers", "data/casia-b", "sheets"):
        left = {path for path in (home / folder).rglob("*") if path.is_file()} - mine.keys()
        assert not {path for path in left if path.suffix != ".lock"}
