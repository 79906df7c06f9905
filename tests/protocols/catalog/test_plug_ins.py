"""Data sets from other packages: a TOML file alone, or one with a layout in Python."""

import io
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from gaitbench.harness.errors import GaitbenchError
from gaitbench.harness.registry import Registry
from gaitbench.protocols import dataset_protocols
from gaitbench.protocols.datasets import add, load, recordings_of, spec
from gaitbench.protocols.leaks.overlap import LeakCheck
from gaitbench.protocols.protocol import default_protocols, find_protocols, one_protocol
from tests.harness.data.trees import figure, frames_of, npy, slow_align, walk_files, write, zipped
from tests.protocols.catalog.hallway import hallway_files

ROOT = Path(__file__).parents[3]
HALLWAY = (ROOT / "examples/plugin/gaitbench_example/hallway.toml").read_text()
HALLWAY = HALLWAY.partition("[protocols.one-shot]")[0]  # That kind is not installed here.
LABELS = ["subject", "condition", "run", "view"]
FRAMES = [figure(seed) for seed in range(3)]
PROTOCOL = """
[protocols.first]
kind = "identification"
gallery = { run = "1" }
probe = { run = "not 1" }
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Return a function that installs a package with these files and one entry point."""

    def forget():
        vars(spec.DATASETS).clear()
        Registry.__init__(spec.DATASETS, "gaitbench.datasets", spec.DatasetSpec, spec._load)
        spec.datasets_by_layout.cache_clear()
        dataset_protocols._protocols_of.cache_clear()

    def install(entry, files=None):
        package = {f"lab_data/{name}": text for name, text in (files or {}).items()} | {
            "lab_data/__init__.py": "",
            "lab_data-1.dist-info/METADATA": "Name: lab-data\nVersion: 1\n",
            "lab_data-1.dist-info/entry_points.txt": f"[gaitbench.datasets]\n{entry}\n",
        }
        site = write(tmp_path / "site", {name: text.encode() for name, text in package.items()})
        monkeypatch.syspath_prepend(site)
        forget()

    yield install
    forget()
    for name in [name for name in sys.modules if name.startswith("lab_data")]:
        del sys.modules[name]


def lab(install, tables):
    install("lab = lab_data:lab.toml", {"lab.toml": f'dataset = "lab"\n{tables}\n{PROTOCOL}'})


@pytest.mark.parametrize("form", ["folder", "zip"])
def test_a_toml_file_alone_gives_a_layout_with_inputs_and_protocols(install, tmp_path, form):
    install("hallway = lab_data:hallway.toml", {"hallway.toml": HALLWAY})
    files = hallway_files(subjects=6)
    files["person-09/bag-1/widths-side.npy"] = npy(np.ones((3, 64), np.float32))
    root = write(tmp_path / "d", files if form == "folder" else {"d.zip": zipped(files)})
    dataset = add(root)
    assert (dataset.name, len(dataset.walks), dataset.info.empty_walks) == ("hallway", 36, 0)
    assert dataset.walks[LABELS].iloc[0].tolist() == ["01", "bag", "1", "front"]
    assert any("widths for 1 walk" in note for note in dataset.info.notes())
    with recordings_of("hallway") as recordings:
        widths = np.array(recordings[0].inputs["widths"]())
    assert npy(widths) == files["person-01/bag-1/widths-front.npy"]
    applied = one_protocol("hallway/per-view").over(dataset.walks, None)
    assert (len(applied.split.train), len(applied.split.gallery)) == (24, 4)
    assert not applied.complete()
    assert find_protocols("hallway/robustness")


def test_the_manuals_python_layout_reads_its_walks(install, tmp_path):
    page = (ROOT / "docs/extending/data-set.md").read_text()
    code = re.search(r"```python\n(.*?)```", page, re.S)[1]
    files = {"takes.py": code, "takes.toml": f'dataset = "takes"\n{PROTOCOL}'}
    install("takes = lab_data.takes:DATASET", files)
    np.savez(file := io.BytesIO(), subject="Ann", masks=FRAMES)
    dataset = add(write(tmp_path / "d", {"takes/7.npz": file.getvalue()}))
    assert dataset.walks[LABELS].to_numpy().tolist() == [["Ann", "", "7", ""]]
    np.testing.assert_array_equal(frames_of(dataset), [slow_align(frame) for frame in FRAMES])


def test_a_loose_layout_is_used_only_by_name_and_keeps_case(install, tmp_path):
    lab(install, '[layouts.lab]\nexample = "a/1/1.png"\nframes = "{subject}/{run}"\ndetect = false')
    assert add(write(tmp_path / "c", walk_files("001/fn00", FRAMES))).name == "casia-c"
    dataset = add(write(tmp_path / "d", walk_files("Ann/1", FRAMES)), layout="lab")
    assert dataset.walks[LABELS].to_numpy().tolist() == [["Ann", "", "1", ""]]
    assert dataset.info.notes() == []


def test_walks_that_differ_only_in_another_label_are_refused_not_dropped(install, tmp_path):
    lab(install, '[layouts.lab]\nexample = "x-probe/a/1.png"\nframes = "x-{role}/{subject}"')
    files = walk_files("x-gallery/a", FRAMES[:1]) | walk_files("x-probe/a", FRAMES[1:])
    with pytest.raises(GaitbenchError, match=r"x-gallery/a and .*x-probe/a have the same subject"):
        add(write(tmp_path / "d", files))


def test_a_bad_array_in_an_archive_is_named_by_its_place_there(install, tmp_path):
    lab(install, '[layouts.lab]\nexample = "lab-a.npy"\ninputs.depth = "lab-{subject}.npy"')
    root = write(tmp_path, {"d.zip": zipped({"lab-a.npy": npy(np.ones((3, 2)))[:-4]})})
    with pytest.raises(GaitbenchError, match=r"d\.zip/lab-a\.npy"):
        add(root / "d.zip")


@pytest.mark.parametrize(
    ("tables", "problem"),
    [
        ('[layouts.lab]\nexample = "a/1.png"', "it has no path"),
        ('[layouts.lab]\nexample = "a/1.png"\nframe = "{subject}"', "the nearest is `frames`"),
        ('[layouts.lab]\nexample = "a/1.png"\nframes = "{run}"', "has no {subject}"),
        ('[layouts.lab]\nexample = "a/1.png"\nframes = "p{subject}"', "its example"),
        ('[layouts.lab]\nexample = "a/b/1.png"\nframes = "{subject}/{frames}"', "fills a column"),
        ('[layouts.lab]\nexample = "a.npy"\ninputs.gei = "{subject}.npy"', "can't name an input"),
        ('[layouts.casia-b]\nexample = "a/1.png"\nframes = "{subject}"', "both use the name"),
        (
            'labels.patterns.subject = "("\n[layouts.lab]\nexample = "a/1"\nframes = "{subject}"',
            "not a valid regular expression",
        ),
        (
            'labels.patterns.subjet = "a"\n[layouts.lab]\nexample = "a/1"\nframes = "{subject}"',
            "no path has {subjet}",
        ),
    ],
)
def test_a_mistake_in_the_file_is_named(install, tables, problem):
    lab(install, tables)
    with pytest.raises(GaitbenchError, match=r"lab\.toml") as error:
        spec.all_layouts()
    assert problem in str(error.value)


def test_the_entry_point_and_the_file_must_agree_on_the_name(install):
    install("other = lab_data:hallway.toml", {"hallway.toml": HALLWAY})
    with pytest.raises(GaitbenchError, match='must say dataset = "other"'):
        spec.all_layouts()


def test_data_whose_plug_in_is_gone_opens_and_is_not_taken_for_another(install, tmp_path):
    lab(install, '[layouts.casia-b-lab]\nexample = "pa/1.png"\nframes = "p{subject}"')
    add(write(tmp_path / "d", walk_files("pa", FRAMES)))
    install("")
    assert len(load("casia-b-lab").walks) == 1
    assert dataset_protocols.entry_for("casia-b-lab").general
    with pytest.raises(GaitbenchError, match="install that plug-in"):
        load("casia-b-lab", height=32)


@pytest.mark.parametrize("fault", ["not TOML", '[protocols.odd]\nkind = "absent"'])
def test_a_broken_plug_in_stops_only_what_may_need_it(install, walkers, tmp_path, fault):
    layout = '[layouts.lab-video]\nexample = "pa/1.png"\nframes = "p{subject}"\n'
    lab(install, layout + fault)
    tested = one_protocol("walkers/per-view").over(load("walkers").walks, None)

    def refused(call, *arguments):
        with pytest.raises(GaitbenchError, match=r"lab\.toml"):
            call(*arguments)

    assert LeakCheck().refuse_declared(["ImageNet", "casia-b"], tested) == []
    refused(LeakCheck().refuse_declared, ["lab"], tested)
    assert add(write(tmp_path / "c", walk_files("001/fn00", FRAMES)), layout="casia-c")

    lab(install, layout)
    add(write(tmp_path / "d", walk_files("pa", FRAMES)), name="mine")
    lab(install, layout + fault)
    assert find_protocols("walkers/*")
    for pattern in ("mine/first", "lab/first", "*/first"):
        refused(find_protocols, pattern)
    refused(default_protocols)
    # Without the plug-in, nothing says whose walks `mine` holds.
    refused(LeakCheck().refuse_declared, ["mine"], tested)


def test_each_built_in_file_is_registered():
    files = {path.resolve() for path in (ROOT / "protocols/catalog").rglob("*.toml")}
    assert files <= {each.file.resolve() for each in spec.DATASETS.all().values()}
