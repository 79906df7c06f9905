"""SUSTech1K, released as pickles. Of a walk's sixteen, the camera's silhouettes are read."""

from functools import partial

from ...harness.data.array_files import pickle_folders
from ...harness.data.layouts import Layout

SUSTECH1K = Layout(
    "sustech1k",
    example="0000/00-nm/000/06-000-Camera-Sils_aligned.pkl",
    find=partial(
        pickle_folders,
        pattern=r"(?P<subject>\d{4})/(?P<run>\d\d)-(?P<condition>[^/]+)/(?P<view>\d{3}(?:-[a-z]+)?)",
    ),
)
