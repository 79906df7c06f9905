"""The HID competitions' releases. Their folders look like GREW's, so `--layout hid` picks them.

A walk's run is its video id. The probes have no subject, and the training subjects end in `train`.
"""

from collections.abc import Iterator
from dataclasses import replace

from ...harness.data.readers.layouts import Layout
from ...harness.data.recordings import Recording
from ...harness.files.tree import Tree
from .grew import released_frames

_SUBJECT, _VIDEO = r"(?P<subject>\d+)", r"(?P<Run>[\w-]+)"
_PLACES = {
    "train": rf"(?:\w+_)?train/{_SUBJECT}/{_VIDEO}",
    "gallery": rf"(?:\w+_)?gallery/{_SUBJECT}/{_VIDEO}",
    "": rf"(?:\w+_)?probe(?:_\w+)?/{_VIDEO}",
}


def _find(tree: Tree) -> Iterator[Recording]:
    for role, place in _PLACES.items():
        for walk in released_frames(tree, place, subject="", condition="", view="", role=role):
            subject = walk.labels["subject"] + "train" * (role == "train")
            yield replace(walk, labels={**walk.labels, "subject": subject})


HID = Layout("hid", example="gallery/0500/VIDEO/001.png, and probe/VIDEO/001.png", find=_find)
