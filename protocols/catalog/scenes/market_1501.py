"""Market-1501: crops of people, named like `0002_c1s1_000451_03.jpg` for subject 2, camera 1."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ....harness.metrics.identification.labels import JUNK
from ....harness.scenes.source_items import Extent, Footage, Row
from ...datasets.layouts import Marker, SceneLayout
from ...datasets.spec import DatasetSpec

_ROLES = {"bounding_box_train": "train", "bounding_box_test": "gallery", "query": "probe"}
_CROP = re.compile(rf"/({'|'.join(_ROLES)})/(-1|\d+)_c(\d+)[^/]*\.(?:jpe?g|png)$", re.ASCII)


def _read(markers: list[Marker], notes: list[str]) -> Iterator[Footage]:
    junk = 0
    for file, parent, _ in markers:
        name = f"{parent.name}/{file.name}"
        folder, subject, camera = _CROP.findall(f"/{name.lower()}")[0]
        if subject == JUNK:  # Distractors, subject 0000, stay and match no probe.
            junk += 1
            continue
        labels = {"subject": subject, "camera": camera, "role": _ROLES[folder]}
        yield Footage(name, file.where, partial(_whole_crop, subject), [file], labels=labels)
    if junk:
        notes.append(f"Junk crops (subject -1) left out, as the benchmark does: {junk:,}.")


def _whole_crop(subject: str, extent: Extent) -> list[Row]:
    box = {"x": 0, "y": 0, "width": extent.width, "height": extent.height}
    return [{"identity": subject, "subject": subject, **box}]


_LAYOUT = SceneLayout(
    "market-1501", "bounding_box_test/0001_c1s1_001051_03.jpg and query/", _CROP, _read
)
DATASET = DatasetSpec(Path(__file__).with_suffix(".toml"), [_LAYOUT])
