"""Which of this machine's files a sandbox is shown."""

import site
import sys
from pathlib import Path

import pytest

from gaitbench import GaitbenchError, Sandbox
from gaitbench.harness.plugin.source import Source
from gaitbench.harness.sandbox import bubblewrap, model_files
from gaitbench.harness.sandbox.model_files import ModelFiles


def tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def chosen(script, **parameters):
    files = ModelFiles.named_by(Source.read(script, parameters))
    return {str(path.relative_to(files.root)) for path in files.paths}


def test_a_model_gets_what_it_names_inside_its_folder(tmp_path):
    root = tmp_path / "project"
    named = {
        "model.py": f"import net.layers; ['data', 'home', '..', '.', {str(root / 'tax')!r}]",
        "net/layers.py": "from pathlib import Path; Path(__file__).parent / 'sizes.yaml'",
        "net/sizes.yaml": "weights: runs/best.pt",
        "runs/best.pt": "",
        "data/a/b.npy": "",
        "given.npy": "",
    }
    others = ["tax", "runs/last.pt", "net/notes.md", "data/.token", "data/env/pyvenv.cfg", "../a"]
    tree(root, named | dict.fromkeys([*others, "home/labels"], ""))
    (root / "data/link").symlink_to(tmp_path / "a")
    (root / "data/loop").symlink_to(root)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GAITBENCH_HOME", str(root / "home"))
        given = {"a": root / "given.npy", "b": tmp_path / "a"}
        assert chosen(root / "model.py", **given) == set(named)


def test_relative_imports_reach_no_further_than_the_package(tmp_path):
    package = {"__init__.py": "", "base.py": "", "models/a.py": "from ..base import *"}
    package["models/a.py"] += "\nfrom ...private import *"
    tree(tmp_path / "package", package | {"../private.py": ""})
    assert chosen(tmp_path / "package/models/a.py") == set(package)


def test_a_model_in_the_users_own_folder_gets_only_itself(tmp_path, monkeypatch):
    tree(tmp_path, {"model.py": "'Documents'", "Documents/tax": ""})
    assert chosen(tmp_path / "model.py") == {"model.py", "Documents/tax"}
    monkeypatch.setenv("HOME", str(tmp_path))
    assert chosen(tmp_path / "model.py") == {"model.py"}


def test_too_many_files_are_refused(tmp_path, monkeypatch):
    tree(tmp_path / "upload", dict.fromkeys("abc", ""))
    monkeypatch.setattr(model_files, "MOST_FILES", 2)
    with pytest.raises(GaitbenchError, match="over 2 files"):
        ModelFiles.in_folder(tmp_path / "upload")


def test_an_environment_in_a_project_shows_neither_the_project_nor_the_home(tmp_path, monkeypatch):
    packages = tmp_path / "project/lib/site-packages"
    tree(tmp_path / "project", {"pyvenv.cfg": "", "lib/site-packages/home/labels": "", "tax": ""})
    monkeypatch.setenv("GAITBENCH_HOME", str(packages / "home"))
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "project"))
    monkeypatch.setattr(site, "getsitepackages", lambda: [str(packages)])
    words = bubblewrap.arguments(Sandbox(), Path("/given"), None)

    def after(option):
        paths = [Path(words[at + 1]) for at, word in enumerate(words) if word == option]
        return [path for path in paths if path.is_relative_to(tmp_path)]

    assert after("--ro-bind") == [packages, tmp_path / "project/pyvenv.cfg"]
    assert after("--tmpfs") == [packages / "home"]
