"""COCO's instance annotations and results."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple, NotRequired

import pandas as pd
from pydantic import BeforeValidator, Discriminator, Field, FiniteFloat, Tag, TypeAdapter
from typing_extensions import TypedDict  # Before Python 3.12, pydantic refuses that of `typing`.

from ...errors import GaitbenchError
from ...files.folders import File
from ...garbage_collection import paused_collection
from ...natural_sort import natural_key
from .. import annotations, masks
from .documents import FARTHEST, Coordinate, Listed, Side, as_file, check_polygons, read_json

_Id = int | str
_Place = Annotated[float, Field(gt=-FARTHEST, lt=FARTHEST, allow_inf_nan=False)]
_Length = Annotated[float, Field(ge=0, lt=FARTHEST, allow_inf_nan=False)]
_Box = tuple[_Place, _Place, _Length, _Length]


class _Runs(TypedDict):
    size: tuple[int, int]
    counts: str | Listed[Annotated[int, Field(ge=0)]]


_Segmentation = Annotated[
    Annotated[_Runs, Tag("rle")] | Annotated[Listed[Listed[Coordinate]], Tag("polygons")],
    Discriminator(lambda value: "rle" if isinstance(value, dict) else "polygons"),
]


class _Instance(TypedDict):
    image_id: _Id
    category_id: _Id
    # Some write [] for no box.
    bbox: NotRequired[Annotated[_Box | None, BeforeValidator(lambda box: box or None)]]
    segmentation: NotRequired[_Segmentation | None]


class _Annotation(_Instance):
    id: NotRequired[_Id | None]
    area: NotRequired[_Length | None]
    iscrowd: NotRequired[bool]


class _Result(_Instance):
    score: FiniteFloat


class _Image(TypedDict):
    id: _Id
    file_name: NotRequired[str]
    height: Side
    width: Side


class _Category(TypedDict):
    id: _Id
    name: NotRequired[str]


class _Document(TypedDict):
    images: Annotated[Listed[_Image], Field(min_length=1)]
    annotations: Listed[_Annotation]
    categories: Listed[_Category]


class _Canvas(NamedTuple):
    item: int
    height: int
    width: int


_TRUTH, _RESULTS = TypeAdapter(_Document), TypeAdapter[list[_Result]](Listed[_Result])
_COLUMNS = ["item", "label", "mask", *annotations.BOX, "area"]


@paused_collection()
def read_coco_truth(
    path: str | Path | File, faults: dict[int, list[str]] | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the items and the truth of an annotation file, with no need of its images.

    The items have `name`, `frames`, `height`, `width` and `image_id` (as text), and
    `items.attrs["categories"]` gives the label of each category's id. With `faults`, a bad
    annotation is not raised, but is listed there under its item, or under -1.
    """
    file = as_file(path)
    document = read_json(file, _TRUTH, "COCO annotations")
    for kind, listed in (("images", document["images"]), ("categories", document["categories"])):
        _check_ids((str(entry["id"]) for entry in listed), f"{file.where}, {kind}")
    # In the order of their ids, which is how COCO breaks ties between scores.
    images = sorted(document["images"], key=lambda image: natural_key(str(image["id"])))
    items = pd.DataFrame(
        [
            (i.get("file_name") or str(i["id"]), 1, i["height"], i["width"], str(i["id"]))
            for i in images
        ],
        columns=["name", "frames", "height", "width", "image_id"],
    )
    used = {str(annotation["category_id"]) for annotation in document["annotations"]}
    items.attrs["categories"] = _labels(document["categories"], used)
    return items, _truth(document["annotations"], items, file.where, faults)


@paused_collection()
def read_coco_results(path: str | Path | File, items: pd.DataFrame) -> pd.DataFrame:
    """Return the predictions in a result file, for the items that `read_coco_truth` gave."""
    file = as_file(path)
    results = read_json(file, _RESULTS, "COCO results")
    canvases, labels, where = _canvases(items), items.attrs["categories"], file.where
    rows = []
    for number, result in enumerate(results):
        # Given a box and a mask, COCO sorts a result into its sizes by the box.
        area = box[2] * box[3] if (box := result.get("bbox")) else None
        row = _row(result, area, canvases, labels, f"{where}, result [{number}]")
        rows.append((*row, result["score"]))
    return annotations.table(pd.DataFrame(rows, columns=[*_COLUMNS, "score"]))


def _truth(
    listed: list[_Annotation], items: pd.DataFrame, where: str, faults: dict[int, list[str]] | None
) -> pd.DataFrame:
    canvases, labels, rows = _canvases(items), items.attrs["categories"], []
    for number, annotation in enumerate(listed):
        named = "" if annotation.get("id") is None else f" (id {annotation['id']})"
        entry = f"{where}, annotations[{number}]{named}"
        try:
            row = _row(annotation, annotation.get("area"), canvases, labels, entry)
        except GaitbenchError as error:
            if faults is None:
                raise
            canvas = canvases.get(str(annotation["image_id"]))
            faults.setdefault(canvas.item if canvas else -1, []).append(str(error))
            continue
        rows.append((*row, annotation.get("iscrowd", False)))
    return annotations.table(pd.DataFrame(rows, columns=[*_COLUMNS, "crowd"]))


def _row(
    instance: _Instance,
    area: float | None,
    canvases: Mapping[str, _Canvas],
    labels: Mapping[str, str],
    entry: str,
) -> tuple[Any, ...]:
    """Return the values of `_COLUMNS`. A mask is measured only for what the file leaves out."""
    if (canvas := canvases.get(str(instance["image_id"]))) is None:
        raise GaitbenchError(
            f"{entry} has the image id {instance['image_id']}, which the annotations' images don't "
            "list. Remove that entry, or use the annotation file that lists its image."
        )
    if (label := labels.get(str(instance["category_id"]))) is None:
        known = ", ".join(f"{number} ({name})" for number, name in list(labels.items())[:5])
        raise GaitbenchError(
            f"{entry} has the category id {instance['category_id']}, which the annotations' "
            f"categories don't list. Use their ids, such as {known}."
        )
    item, height, width = canvas
    box, mask = instance.get("bbox"), None
    if segmentation := instance.get("segmentation"):
        mask = _mask(segmentation, (height, width), entry)
        box = box or masks.box(mask, height, width)
        area = masks.area(mask, height, width) if area is None else area
    elif not box:
        raise GaitbenchError(f"{entry} has no bbox and no segmentation. Give it one, or remove it.")
    return item, label, mask, *box, box[2] * box[3] if area is None else area


def _mask(segmentation: _Runs | list[list[float]], size: tuple[int, int], entry: str) -> bytes:
    if isinstance(segmentation, list):
        check_polygons(segmentation, entry)
        return masks.from_polygons(segmentation, *size)
    if segmentation["size"] != size:
        raise GaitbenchError(
            f"{entry} has a mask of size {list(segmentation['size'])}, but its image's height and "
            f"width are {list(size)}. Encode masks at the size of their image."
        )
    try:
        return masks.from_runs(segmentation["counts"], *size)
    except ValueError:
        raise GaitbenchError(
            f"{entry} has run lengths that make no mask of size {list(size)}. "
            "Encode it again, at the size of its image."
        ) from None


def _canvases(items: pd.DataFrame) -> dict[str, _Canvas]:
    described = items[["image_id", "height", "width"]].itertuples(True, None)
    return {image: _Canvas(item, height, width) for item, image, height, width in described}


def _labels(categories: list[_Category], used: set[str]) -> dict[str, str]:
    labels, taken = dict[str, str](), set[str]()
    # Used ones are named first. Roboflow lists an empty parent category, often of the same name.
    for category in sorted(categories, key=lambda category: str(category["id"]) not in used):
        key = str(category["id"])
        name = annotations.as_label(category.get("name") or key)
        # Categories that share a name are still scored apart.
        labels[key] = f"{name} {key}" if name in taken else name
        taken.add(name)
    return labels


def _check_ids(ids: Iterable[str], entry: str) -> None:
    listed = pd.Index(list(ids))
    if listed.has_duplicates:
        raise GaitbenchError(
            f"{entry}: the id {listed[listed.duplicated()][0]} is there twice. Give each its own."
        )
