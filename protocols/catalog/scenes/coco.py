"""A COCO annotation file, with its images somewhere near it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ....harness.errors import GaitbenchError
from ....harness.files.folders import Folder
from ....harness.scenes.formats.coco import read_coco_truth
from ....harness.scenes.source_items import Extent, Footage, Row
from ...datasets.layouts import Marker, SceneLayout
from ...datasets.spec import DatasetSpec

_SPLIT = re.compile(r"(?<![a-z])(train|val|test)(?:ing|id|idation)?(?![a-z])")


def _read(markers: list[Marker], notes: list[str]) -> Iterator[Footage]:
    lacking = []
    for marker in markers:
        if found := list(_footage(marker, named_by_file=len(markers) > 1)):
            yield from found
        else:
            lacking.append(marker.file.where)
    if len(lacking) == len(markers):
        raise GaitbenchError(
            f"Found none of the images that {lacking[0]} lists. Put them beside it, or in a "
            "folder named images. To score results without images, use `gaitbench score`."
        )
    notes += (f"Left out {where}, as none of its images is here." for where in lacking)


def _footage(marker: Marker, *, named_by_file: bool) -> Iterator[Footage]:
    items, truth = read_coco_truth(marker.file)
    names = items["name"].tolist()
    holders = _likely_folders(marker)
    holder = next((folder for folder in holders if any(map(folder.file, names))), None)
    if holder is None:
        return
    rows: defaultdict[int, list[Row]] = defaultdict(list)
    for row in truth.to_dict("records"):
        rows[row["item"]].append({str(column): value for column, value in row.items()})
    described = items[["name", "image_id", "height", "width"]].itertuples(True, None)
    for item, name, image_id, height, width in described:
        entry = f"{marker.file.where}, image {image_id}"
        if (image := holder.file(name)) is None:
            raise GaitbenchError(
                f"{entry} is the file {name}, which is not in {holder.where}. "
                "Put it there, or remove the entry and its annotations."
            )
        yield Footage(
            name=f"{marker.prefix}{marker.file.stem}/{name}" if named_by_file else name,
            entry=entry,
            truth=partial(_checked, rows[item], height, width, entry),
            stills=[image],
            labels={"role": _role(marker)},
        )


def _likely_folders(marker: Marker) -> Iterator[Folder]:
    # instances_val2017.json goes with val2017/, and train.json with train/ or images/train/.
    split = marker.file.stem.removeprefix("instances_")
    for base in (".", ".."):
        for path in (split, f"images/{split}", ".", "images", "data", "JPEGImages"):
            if folder := marker.folder.folder(f"{base}/{path}"):
                yield folder


def _role(marker: Marker) -> str:
    split = _SPLIT.search(f"{marker.file.name}/{marker.prefix}".lower())
    return "" if split is None else "train" if split[1] == "train" else "test"


def _checked(rows: list[Row], height: int, width: int, entry: str, extent: Extent) -> list[Row]:
    extent.check_size(height, width, entry)
    return rows


_LAYOUT = SceneLayout(
    "coco",
    "a COCO annotation file with its images",
    # COCO's own download has three more kinds of annotation for the same images.
    re.compile(r"/(?!captions_|person_keypoints_|image_info_)[^/]*\.json$"),
    _read,
    head=re.compile(rb'"(images|annotations|categories)"\s*:\s*\[\s*\{'),
)
DATASET = DatasetSpec(Path(__file__).with_suffix(".toml"), [_LAYOUT])
