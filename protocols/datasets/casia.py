"""The CASIA sets A (outdoors), B (eleven views) and C (infrared, at night)."""

from collections.abc import Iterator
from functools import partial

from ...harness.data.readers.energy_images import energy_images
from ...harness.data.readers.layouts import Layout
from ...harness.data.readers.path_labels import labelled_files
from ...harness.data.readers.pose_folders import pose_folders
from ...harness.data.readers.video_walks import video_walk
from ...harness.data.recordings import Recording
from ...harness.files.tree import Tree
from .forms import ANY_VIEW, frames_or_pickles

_SUBJECT, _VIEW = r"(?P<subject>\d{3})", r"(?P<view>\d{3})"
_TAKE = r"(?P<condition>nm|bg|cl)-(?P<run>\d\d)"
_FILE_NAME = f"{_SUBJECT}-{_TAKE}-{_VIEW}"


def _videos(tree: Tree) -> Iterator[Recording]:
    folders = tree.having("avi")
    backgrounds = {
        (labels["subject"], labels["view"]): file
        for labels, file in labelled_files(folders, rf"{_SUBJECT}-bkgrd-{_VIEW}\.avi")
    }
    without = []
    for labels, video in labelled_files(folders, rf"{_FILE_NAME}\.avi"):
        background = backgrounds.get((labels["subject"], labels["view"]))
        if background is None:
            without.append(video.where)
        yield video_walk(labels, video, background)
    if without:
        tree.remarks.append(
            f"{len(without):,} of the videos have no background video, such as {without[0]}. "
            "Their own median stood in for it."
        )


CASIA_A = Layout(
    "casia-a",
    example="fyc/00_3/fyc-00_3-001.png",
    find=frames_or_pickles(
        r"(?P<subject>[a-z]+)/(?P<view>00|45|90)_(?P<run>\d)", ANY_VIEW, condition="nm"
    ),
)

CASIA_B = Layout(
    "casia-b",
    example="001/bg-01/000/001-bg-01-000-001.png",
    find=frames_or_pickles(f"{_SUBJECT}/{_TAKE}/{_VIEW}"),
)

CASIA_B_GEI = Layout(
    "casia-b-gei",
    example="001/nm-01/001-nm-01-090.png",
    find=partial(energy_images, folder=r"\d{3}/(?:nm|bg|cl)-\d\d", file=_FILE_NAME),
)

CASIA_B_POSE = Layout(
    "casia-b-pose",
    example="001/bg-01/000/000.pkl",
    find=partial(pose_folders, pattern=f"{_SUBJECT}/{_TAKE}/{_VIEW}"),
)

CASIA_B_VIDEO = Layout("casia-b-video", example="001-nm-01-090.avi", find=_videos)

CASIA_C = Layout(
    "casia-c",
    example="001/fn00/057.png",
    # The release splits a walk over two folders, and OpenGait makes a pickle of each.
    find=frames_or_pickles(
        rf"{_SUBJECT}/(?P<condition>f[nsqb])(?P<run>\d\d)", ANY_VIEW, pieces=True, view="090"
    ),
)
