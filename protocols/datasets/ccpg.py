"""CCPG: people in several outfits, filmed by ten cameras."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ...harness.data.alignment import align_by_area, align_walk
from ...harness.data.readers.array_files import pickle_folders
from ...harness.data.readers.frame_folders import frame_folders
from ...harness.data.readers.layouts import Layout, any_form
from ...harness.data.readers.pose_folders import pose_folders
from ...harness.data.recordings import Recording
from ...harness.files.tree import Tree
from .forms import with_capitals

_WALK = r"(?P<subject>\d{3})/(?P<condition>u\d+_d\d+(?:_bg)?)/(?P<view>\d\d)_(?P<run>\d+)"
_BY_AREA = partial(align_walk, each=align_by_area)


def _frames(tree: Tree) -> Iterator[Recording]:
    # Its colour crops are JPEG files, under the same names as the masks.
    return (replace(walk, align=_BY_AREA) for walk in frame_folders(tree, _WALK, prefer="png"))


CCPG = Layout(
    "ccpg",
    example="006/U0_D0_BG/07_0/00000005.png",
    find=with_capitals(any_form(_frames, partial(pickle_folders, pattern=_WALK))),
)

CCPG_POSE = Layout(
    "ccpg-pose",
    example="006/U0_D0_BG/07_0/07_0.pkl",
    find=with_capitals(partial(pose_folders, pattern=_WALK)),
)
