"""Gait3D: shoppers filmed by a supermarket's cameras."""

from ...harness.data.layouts import Layout
from .forms import frames_or_pickles

GAIT3D = Layout(
    "gait3d",
    example="0000/camid0_videoid2/seq0/human_crop_f11627.png",
    find=frames_or_pickles(
        r"(?P<subject>\d{4})/(?P<view>camid\d+_videoid\d+)/(?P<run>seq\d+)", condition=""
    ),
)
