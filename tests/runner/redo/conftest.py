import os
import shutil
import textwrap
from pathlib import Path

import pytest

import gaitbench

WALKERS = {"subjects": 6, "frames": 4, "views": (54, 90), "runs": (2, 0, 0), "seed": 3}
PROTOCOL = """dataset = "few"
[protocols.runs]
kind = "identification"
train = { subject = "first 2" }
test = { subject = "not first 2" }
gallery = { run = "01" }
probe = { run = "02" }
[protocols.views]
like = "runs"
gallery = { view = "054" }
probe = { view = "090" }
"""
IMPORTS = "import json, os, sys, numpy as np\nfrom pathlib import Path\nimport gaitbench\n"
PRIVATE = "ann-private"


class Lab:
    """A project in a folder with a private name, and a way to leave it for an empty one."""

    def __init__(self, root, monkeypatch):
        self.root, self.project, self.patch = root, root / PRIVATE / "work", monkeypatch
        self.write("own.toml", PROTOCOL)
        monkeypatch.chdir(self.project)

    def write(self, name, text):
        (path := self.project / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text((IMPORTS if name.endswith(".py") else "") + textwrap.dedent(text))
        return path

    def submit(self, file, protocols="own.toml", **options):
        return gaitbench.submit(file, protocols, workers=0, quiet=True, **options)

    def leave(self, name, *, home=False):
        """Go to an empty folder, and perhaps to an empty home."""
        (folder := self.root / name).mkdir()
        self.patch.chdir(folder)
        if home:  # It is relative, although a redo changes the working folder.
            self.patch.setenv("GAITBENCH_HOME", os.path.relpath(self.root / f"{name}-home"))

    def bundle(self, scores, **options):
        gaitbench.bundle(scores["id"][0], path := self.root / "bundle.zip", **options)
        return path


@pytest.fixture(scope="session")
def few_walkers(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GAITBENCH_HOME", str(home := tmp_path_factory.mktemp("few")))
        gaitbench.add_walkers("few", **WALKERS)
    return home


@pytest.fixture
def lab(home, few_walkers, tmp_path, monkeypatch):
    shutil.copytree(few_walkers, home, dirs_exist_ok=True)
    return Lab(tmp_path, monkeypatch)


def redo(entry, **options):
    return gaitbench.redo(entry, workers=0, **options)


def assert_same(again, scores):
    """Compare the tables themselves, and then what the redo says of them."""
    columns = ["id", "board", "metric", "value", "low", "high", "seeds"]
    first, second = (t.sort_values(columns, ignore_index=True)[columns] for t in (scores, again))
    assert first.equals(second), again.attrs
    assert again["same_score"].all()
    assert again["same_id"].all()
    assert not list(Path().iterdir())
