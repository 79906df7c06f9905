"""Gait3D: shoppers filmed by a supermarket's cameras."""

from functools import partial

from ...harness.data.readers.layouts import Layout
from ...harness.data.readers.pose_folders import pose_folders
from .forms import frames_or_pickles

_WALK = r"(?P<subject>\d{4})/(?P<view>camid\d+_videoid\d+)/(?P<run>seq\d+)"

GAIT3D = Layout(
    "gait3d",
    example="0000/camid0_videoid2/seq0/human_crop_f11627.png",
    find=frames_or_pickles(_WALK, condition=""),
)

GAIT3D_POSE = Layout(
    "gait3d-pose",
    example="0000/camid0_videoid2/seq0/human_crop_f11627.txt",
    find=partial(pose_folders, pattern=_WALK, condition=""),
)
