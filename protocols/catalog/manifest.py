"""A user's own walks, listed in a CSV file."""

from pathlib import Path

from ...harness.data.readers.manifest import USUAL_NAME, read_manifest
from ..datasets.layouts import MANIFEST, WalkLayout
from ..datasets.spec import DatasetSpec

DATASET = DatasetSpec(
    Path(__file__).with_suffix(".toml"),
    [WalkLayout(MANIFEST, USUAL_NAME, read_manifest, detect=False)],
)
