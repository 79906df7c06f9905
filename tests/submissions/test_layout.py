"""A built-in that is a folder behaves like one that is a single file."""

import importlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gaitbench
from gaitbench.harness.plugin.source import model_classes
from gaitbench.runner.built_ins import built_ins
from gaitbench.runner.results.stored import stored_entries

EDIT_AND_SUBMIT = """
import pathlib, gaitbench

def submit():
    return gaitbench.submit("gaitbase", "walkers/per-view", parameters={"steps": 0}, workers=0)

before = submit()
assert "installed" in gaitbench.__file__, "Only the copy may be edited."
part = pathlib.Path(gaitbench.__file__).parent / "submissions" / "shared" / "strips.py"
part.write_text(part.read_text().replace("cut.mean(dim=2) + cut.amax(dim=2)", "cut.amin(dim=2)"))
assert not submit()["value"].equals(before["value"]), "The edit was not run."
"""


def test_every_built_in_is_listed_by_its_name():
    assert list(built_ins()) == [
        *("backbone", "background", "clustering-frcnn", "colour-net", "colour-tracker"),
        *("deepgaitv2", "dsg", "flow-imbo"),
        *("gaitbase", "gaitset", "gei", "mask-rcnn", "msdcs-phga", "multi-gait"),
        *("opengait", "pca-lda", "person-segmenter", "person-tracker", "pose-net", "skeleton-lda"),
        *("small-net", "tracked-gei", "triplet-branch"),
    ]


@pytest.mark.parametrize("name", [n for n, p in built_ins().items() if p.stem == p.parent.name])
def test_a_folder_exports_the_models_of_its_entry(name):
    stem = built_ins()[name].stem
    package = importlib.import_module(f"gaitbench.submissions.{stem}")
    models = model_classes(getattr(package, stem), name).values()
    assert {getattr(package, exported) for exported in package.__all__} == set(models)


@pytest.mark.usefixtures("walkers", "no_mlflow")
def test_an_edit_to_a_shared_part_is_run_identified_and_shown(tmp_path, monkeypatch):
    copy = tmp_path / "installed" / "gaitbench"
    shutil.copytree(Path(gaitbench.__file__).parent, copy)
    monkeypatch.setenv("PYTHONPATH", str(copy.parent))
    # Both runs are in one process, which must not keep the old module.
    subprocess.run([sys.executable, "-c", EDIT_AND_SUBMIT], check=True, cwd=tmp_path)
    entries = stored_entries()
    assert len({entry.submission.model_id for entry in entries}) == 2
    for entry in entries:
        assert entry.submission.sources.keys() == entry.submission.files.keys()
        assert {"gaitbase.py", "shared/strips.py"} < entry.submission.sources.keys()
    edited = ["amin" in entry.submission.sources["shared/strips.py"] for entry in entries]
    assert sorted(edited) == [False, True]
