"""SUSTech1K, released as pickles. Of a walk's sixteen, the camera's silhouettes or poses count."""

from functools import partial

from ...harness.data.readers.array_files import pickle_folders
from ...harness.data.readers.layouts import Layout
from ...harness.data.readers.pose_folders import pose_folders

_WALK = r"(?P<subject>\d{4})/(?P<run>\d\d)-(?P<condition>[^/]+)/(?P<view>\d{3}(?:-[a-z]+)?)"

SUSTECH1K = Layout(
    "sustech1k",
    example="0000/00-nm/000/06-000-Camera-Sils_aligned.pkl",
    find=partial(pickle_folders, pattern=_WALK),
)

SUSTECH1K_POSE = Layout(
    "sustech1k-pose",
    example="0000/00-nm/000/03-000-Camera-Pose.pkl",
    find=partial(pose_folders, pattern=_WALK),
)
