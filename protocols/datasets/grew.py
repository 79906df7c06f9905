"""GREW: passers-by from hundreds of cameras, as released and as OpenGait rearranges it.

A walk's run is its video id. Training and testing reuse numbers for different people, so the
training subjects end in `train`, as OpenGait's do. The competition's probes have no subject.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from ...harness.arrays import Pixels
from ...harness.data.alignment import align_walk, only_scale
from ...harness.data.readers.array_files import pickle_folders
from ...harness.data.readers.frame_folders import frame_folders
from ...harness.data.readers.layouts import Layout, any_form
from ...harness.data.readers.pose_folders import pose_folders
from ...harness.data.recordings import Recording
from ...harness.files.tree import Tree

_SUBJECT, _VIDEO = r"(?P<subject>\d{5})", r"(?P<Run>[a-z\d]{8})"
_UNSORTED = "gallery, as released"
_PLACES = [
    (f"train/{_SUBJECT}", "train"),
    (f"{_SUBJECT}train/00", "train"),
    (f"{_SUBJECT}/01", "gallery"),
    (f"{_SUBJECT}/02", "probe"),
    (f"gallery/{_SUBJECT}", _UNSORTED),
    (r"(?:probe|03)", ""),  # FastPoseGait writes 03/VIDEO, and OpenGait probe/03/VIDEO.
]

Form = Callable[..., Iterable[Recording]]


def _find(tree: Tree, forms: tuple[Form, ...]) -> Iterator[Recording]:
    finders = [partial(_walks, form, *place) for form in forms for place in _PLACES]
    walks = sorted(any_form(*finders)(tree), key=lambda walk: walk.key)
    if not any(walk.labels["subject"] for walk in walks):
        return  # A folder named probe is not enough to go by.
    if unlabelled := sum(not walk.labels["subject"] for walk in walks):
        tree.remarks.append(
            f"{unlabelled:,} walks are the competition's probes. They have no subject, and take "
            "no part in any score."
        )
    seen: Counter[str] = Counter()
    for walk in walks:
        subject, role = walk.labels["subject"], walk.labels["role"]
        if role == _UNSORTED:
            role = {0: "gallery", 1: "probe"}.get(seen[subject], "")
            seen[subject] += 1
        yield replace(walk, labels={**walk.labels, "role": role})


def _walks(form: Form, place: str, role: str, tree: Tree) -> Iterator[Recording]:
    for walk in form(tree, f"{place}/{_VIDEO}", subject="", condition="", view="", role=role):
        subject = walk.labels["subject"] + "train" * (role == "train")
        yield replace(walk, labels={**walk.labels, "subject": subject})


def released_frames(tree: Tree, pattern: str, **fixed: str) -> Iterator[Recording]:
    walks = frame_folders(tree, pattern, prefer=None, **fixed)
    return (replace(walk, align=_as_released, aligned=True) for walk in walks)


def _as_released(frames: Iterable[Pixels], height: int) -> Iterator[Pixels | None]:
    """They come aligned, and published checkpoints have seen them as they are, blank ones too."""
    held = list(frames)
    shapes = {frame.shape for frame in held}
    upright = len(shapes) == 1 and all(rows >= columns for rows, columns in shapes)
    return (only_scale if upright else align_walk)(held, height)


GREW = Layout(
    "grew",
    example="train/00001/4XPn5Z28/00001.png",
    find=partial(_find, forms=(released_frames, pickle_folders)),
)

GREW_POSE = Layout(
    "grew-pose",
    example="train/00001/4XPn5Z28/00001_2d_pose.txt",
    find=partial(_find, forms=(pose_folders,)),
)
