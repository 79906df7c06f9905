"""The HID competitions' releases. Their folders look like GREW's, so `--layout hid` picks them.

A walk's run is its video id. The probes have no subject, and the training subjects end in `train`.
"""

from collections.abc import Iterator
from pathlib import Path

from ...harness.data.readers.frame_folders import frame_folders
from ...harness.data.readers.path_labels import PathPattern
from ...harness.data.recordings import Recording
from ...harness.files.tree import Tree
from ..datasets.layouts import WalkLayout
from ..datasets.spec import DatasetSpec
from .grew import mark_training_subject

_PATTERNS = {"subject": r"\d+", "run": r"[\w-]+", "_before": r"(?:\w+_)?", "_after": r"(?:_\w+)?"}
_PATH_OF_ROLE = {
    "train": "{_before}train/{subject}/{run}",
    "gallery": "{_before}gallery/{subject}/{run}",
    "": "{_before}probe{_after}/{run}",
}


def _find(tree: Tree) -> Iterator[Recording]:
    for role, path in _PATH_OF_ROLE.items():
        pattern = PathPattern(path, _PATTERNS, {"role": role})
        yield from map(mark_training_subject, frame_folders(tree, pattern, alignment="none"))


_EXAMPLE = "gallery/0500/VIDEO/001.png, and probe/VIDEO/001.png"
DATASET = DatasetSpec(
    Path(__file__).with_suffix(".toml"), [WalkLayout("hid", _EXAMPLE, _find, detect=False)]
)
