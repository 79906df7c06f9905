"""The CASIA silhouette sets A (outdoors), B (eleven views) and C (infrared, at night)."""

from functools import partial

from ...harness.data.frame_folders import frame_folders
from ...harness.data.layouts import Layout

CASIA_A = Layout(
    "casia-a",
    example="fyc/00_3/fyc-00_3-001.png",
    find=partial(
        frame_folders, pattern=r"(?P<subject>[a-z]+)/(?P<view>00|45|90)_(?P<run>\d)", condition="nm"
    ),
)

CASIA_B = Layout(
    "casia-b",
    example="001/bg-01/000/001-bg-01-000-001.png",
    find=partial(
        frame_folders,
        pattern=r"(?P<subject>\d{3})/(?P<condition>nm|bg|cl)-(?P<run>\d\d)/(?P<view>\d{3})",
    ),
)

CASIA_C = Layout(
    "casia-c",
    example="001/fn00/057.png",
    find=partial(
        frame_folders, pattern=r"(?P<subject>\d{3})/(?P<condition>f[nsqb])(?P<run>\d\d)", view="090"
    ),
)
