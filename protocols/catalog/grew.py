"""GREW: passers-by from hundreds of cameras, as released and as OpenGait rearranges it.

A walk's run is its video id. Training and testing reuse numbers for different people, so the
training subjects end in `train`, as OpenGait's do. The competition's probes have no subject.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...harness.data.readers.frame_folders import frame_folders
from ...harness.data.readers.path_labels import PathPattern
from ...harness.data.readers.pickle_folders import pickle_folders
from ...harness.data.readers.skeletons.pose_folders import pose_folders
from ...harness.data.recordings import Recording
from ...harness.files.tree import Tree
from ..datasets.layouts import WalkLayout, first_found
from ..datasets.spec import DatasetSpec

# FastPoseGait writes the probes as 03/VIDEO, and OpenGait as probe/03/VIDEO.
_PATTERNS = {"subject": r"\d{5}", "run": r"[a-z\d]{8}", "_probes": "probe|03"}
_BY_ORDER = "by order"  # As released: a subject's first walk is the gallery, its second the probe.
_ROLE_OF_PATH = {
    "train/{subject}/{run}": "train",
    "{subject}train/00/{run}": "train",
    "{subject}/01/{run}": "gallery",
    "{subject}/02/{run}": "probe",
    "gallery/{subject}/{run}": _BY_ORDER,
    "{_probes}/{run}": "",
}

Reader = Callable[[Tree, PathPattern], Iterable[Recording]]


def mark_training_subject(walk: Recording) -> Recording:
    """Add `train` to a training walk's subject, so that it differs from the test subject's."""
    if walk.labels["role"] != "train":
        return walk
    return replace(walk, labels={**walk.labels, "subject": walk.labels["subject"] + "train"})


def _find(tree: Tree, readers: Iterable[Reader]) -> Iterator[Recording]:
    found = (
        map(mark_training_subject, read(tree, PathPattern(path, _PATTERNS, {"role": role})))
        for read in readers
        for path, role in _ROLE_OF_PATH.items()
    )
    walks = sorted(first_found(found), key=lambda walk: walk.key)
    if not any(walk.labels["subject"] for walk in walks):
        return  # A folder named probe is not enough to recognise GREW.
    if unlabelled := sum(not walk.labels["subject"] for walk in walks):
        tree.remarks.append(
            f"{unlabelled:,} walks are the competition's probes. They have no subject, and take "
            "no part in any score."
        )
    seen: Counter[str] = Counter()
    for walk in walks:
        subject, role = walk.labels["subject"], walk.labels["role"]
        if role == _BY_ORDER:
            role = {0: "gallery", 1: "probe"}.get(seen[subject], "")
            seen[subject] += 1
        yield replace(walk, labels={**walk.labels, "role": role})


DATASET = DatasetSpec(
    Path(__file__).with_suffix(".toml"),
    [
        WalkLayout(
            "grew",
            "train/00001/4XPn5Z28/00001.png",
            partial(_find, readers=[partial(frame_folders, alignment="none"), pickle_folders]),
        ),
        WalkLayout(
            "grew-pose",
            "train/00001/4XPn5Z28/00001_2d_pose.txt",
            partial(_find, readers=[pose_folders]),
            poses_only=True,
        ),
    ],
)
