"""A user's own walks, listed in a CSV file, or one walk in a file of its own."""

from pathlib import Path

from ...harness.data.readers.manifest import USUAL_NAME, read_manifest
from ...harness.data.readers.skeletons.pose_folders import lone_pose_file
from ..datasets.layouts import MANIFEST, WalkLayout
from ..datasets.spec import DatasetSpec

DATASET = DatasetSpec(
    Path(__file__).with_suffix(".toml"),
    [
        WalkLayout(MANIFEST, USUAL_NAME, read_manifest, detect=False),
        WalkLayout("alphapose", "alphapose-results.json", lone_pose_file, poses_only=True),
    ],
)
