"""The HID competitions' releases: frames until 2022, and pickles since.

A walk's run is its video id. The probes have no subject, and the training subjects end in `train`.
The folders of frames look like GREW's, so only `--layout hid` picks them.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ...harness.data.readers.frame_folders import frame_folders
from ...harness.data.readers.path_labels import PathPattern
from ...harness.data.readers.pickle_folders import pickle_folders
from ...harness.data.recordings import Recording
from ...harness.files.tree import Tree
from ..datasets.layouts import WalkLayout
from ..datasets.spec import DatasetSpec
from .grew import mark_training_subject

_PATTERNS = {"subject": r"\d+", "run": r"[\w-]+", "_before": r"(?:\w+_)?", "_after": r"(?:_\w+)?"}
_PATH_OF_ROLE = {
    "train": "{_before}train/{subject}/{run}",
    "gallery": "{_before}gallery/{subject}/{run}",
    "": "{_before}probe{_after}/{run}",
}
_PROBE_PICKLES = PathPattern("{_before}probe{_after}/{condition}/{run}", _PATTERNS, {"role": ""})
_OTHER_PICKLES = PathPattern("{subject}/{condition}/{run}", _PATTERNS, {"role": "gallery"})
_TRAINING_PICKLES = PathPattern("{_before}train/{subject}/*/*", _PATTERNS)


def _frames(tree: Tree) -> Iterator[Recording]:
    for role, path in _PATH_OF_ROLE.items():
        pattern = PathPattern(path, _PATTERNS, {"role": role})
        yield from map(mark_training_subject, frame_folders(tree, pattern, alignment="none"))


def _pickles(tree: Tree) -> Iterator[Recording]:
    """Read the release, or OpenGait's tree of it, in which the subjects lie beside `probe`."""
    training = [f for _, found in _TRAINING_PICKLES.folders(tree.having("pkl")) for f in found]
    trained = {folder.where for folder in training}
    tested = replace(tree, folders=[each for each in tree.folders if each.where not in trained])
    for walk in (
        *pickle_folders(tested, _PROBE_PICKLES),
        *pickle_folders(tested, _OTHER_PICKLES),
        *pickle_folders(
            replace(tree, folders=training), replace(_OTHER_PICKLES, fixed={"role": "train"})
        ),
    ):
        labels = dict(walk.labels)
        if labels["run"] == "default":  # OpenGait's older script puts the video id first.
            labels |= {"run": labels["condition"], "condition": ""}
        yield mark_training_subject(replace(walk, labels=labels))


def _frames_or_pickles(tree: Tree) -> list[Recording]:
    walks = list(_frames(tree))
    return walks if any(walk.length for walk in walks) else list(_pickles(tree))


def _recognised_pickles(tree: Tree) -> list[Recording]:
    """Return a release that has its unlabelled probes. GREW's are all of the type 03."""
    probes = _PROBE_PICKLES.folders(tree.having("pkl"))
    if all(labels["condition"] == "03" for labels, _ in probes):
        return []
    walks = list(_pickles(tree))
    return walks if any(walk.labels["subject"] for walk in walks) else []


DATASET = DatasetSpec(
    Path(__file__).with_suffix(".toml"),
    [
        WalkLayout(
            "hid",
            "gallery/0500/VIDEO/001.png, and probe/VIDEO/001.png",
            _frames_or_pickles,
            detect=False,
        ),
        WalkLayout("hid", "probe_phase1/TYPE/VIDEO/VIDEO.pkl, and gallery/", _recognised_pickles),
    ],
)
