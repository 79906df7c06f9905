"""A COCO annotation file, with its images somewhere near it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PureWindowsPath

from ....harness.errors import GaitbenchError
from ....harness.files.bad_files import BadFilesError
from ....harness.files.folders import Folder
from ....harness.scenes.formats.coco import read_coco_truth
from ....harness.scenes.source_items import Extent, Footage, Found, Row
from ...datasets.layouts import Marker, SceneLayout
from ...datasets.spec import DatasetSpec

_SPLIT = re.compile(r"(?<![a-z])(train|val|test)(?:ing|id|idation)?\d*(?![a-z])")


def _read(markers: list[Marker], notes: list[str]) -> Iterator[Found]:
    lacking = []
    for marker in markers:
        try:
            found = list(_footage(marker, markers, notes))
        except GaitbenchError as error:
            found = [error]
        yield from found
        if not found:
            lacking.append(marker.file.where)
    if len(lacking) == len(markers):
        raise GaitbenchError(
            f"Found none of the images that {lacking[0]} lists. Put them beside it, or in a "
            "folder named images. To score results without images, use `gaitbench score`."
        )
    notes += (f"Left out {where}, as none of its images is here." for where in lacking)


def _footage(marker: Marker, markers: list[Marker], notes: list[str]) -> Iterator[Found]:
    faults: dict[int, list[str]] = {}
    items, truth = read_coco_truth(marker.file, faults)
    listed = items["name"].tolist()
    # Label Studio lists each image by its path on the server, and exports it without that path.
    for names in (listed, [PureWindowsPath(name).name for name in listed]):
        if holder := next((f for f in _likely_folders(marker) if any(map(f.file, names))), None):
            break
    else:
        return
    if names is not listed:
        _check_distinct(marker, dict(zip(listed, names, strict=True)))
        notes.append(f"The images of {marker.file.where} were found by name in {holder.where}.")
    rows: defaultdict[int, list[Row]] = defaultdict(list)
    for row in truth.to_dict("records"):
        rows[row["item"]].append({str(column): value for column, value in row.items()})
    prefix = f"{marker.prefix}{marker.file.stem}/" if len(markers) > 1 else ""
    labels = {"role": _role(marker, markers)}
    described = items.assign(name=names)[["name", "image_id", "height", "width"]]
    for item, name, image_id, height, width in described.itertuples(True, None):
        entry = f"{marker.file.where}, image {image_id}"
        if (image := holder.file(name)) is None:
            faults.setdefault(item, []).append(
                f"{entry} is the file {name}, which is not in {holder.where}. "
                "Put it there, or remove the entry and its annotations."
            )
        elif item not in faults:
            checked = partial(_checked, rows[item], height, width, entry)
            yield Footage(prefix + name, entry, checked, [image], labels=labels)
    yield from (BadFilesError(*problems) for problems in faults.values())


def _check_distinct(marker: Marker, names: dict[str, str]) -> None:
    """Refuse two listed paths that end in one name, since its file could be either image."""
    paths: dict[str, str] = {}
    for path, name in names.items():
        if paths.setdefault(name, path) != path:
            raise GaitbenchError(
                f"{marker.file.where} lists {paths[name]} and {path}, but those folders are not "
                f"here, so {name} could be either. Put the images at the listed paths."
            )


def _likely_folders(marker: Marker) -> Iterator[Folder]:
    # instances_val2017.json goes with val2017/, and train.json with train/ or images/train/.
    split = marker.file.stem.removeprefix("instances_")
    for base in (".", ".."):
        for path in (split, f"images/{split}", ".", "images", "data", "JPEGImages"):
            if folder := marker.folder.folder(f"{base}/{path}"):
                yield folder


def _role(marker: Marker, markers: list[Marker]) -> str:
    """Return the role that the nearest name in the file's path gives its images."""
    own = _names_in_path(marker)
    shared = set(own).intersection(*map(_names_in_path, markers))
    # A folder that holds everything, such as `walk-test.coco`, names the download and no split.
    names = [name for name in own if name not in shared]
    for name in [*names, own[0], *filter(_SPLIT.fullmatch, own)]:
        roles = {"train" if word == "train" else "test" for word in _SPLIT.findall(name)}
        if len(roles) == 1:
            return roles.pop()
    return ""


def _names_in_path(marker: Marker) -> list[str]:
    return f"{marker.prefix}{marker.file.stem}".lower().split("/")[::-1]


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
