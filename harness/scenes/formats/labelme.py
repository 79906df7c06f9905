"""LabelMe's files: one for each image, with shapes that a group id may join into one instance."""

import base64
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter

from ...arrays import Floats
from ...errors import GaitbenchError
from ...files import images
from ...files.folders import File
from .. import annotations, masks
from ..source_items import Extent, Row
from .documents import Coordinate, Listed, Side, check_polygons, read_json

_IGNORE, _BACKGROUND = "__ignore__", "_background_"
_NO_AREA = {"point", "points", "line", "linestrip"}


class Shape(BaseModel):
    """One polygon, rectangle, circle or mask in a LabelMe file."""

    label: str = Field(min_length=1, coerce_numbers_to_str=True)
    points: Listed[tuple[Coordinate, Coordinate]]
    group_id: int | None = None
    shape_type: str | None = None  # Early versions drew only polygons.
    mask: str | None = None


class Drawing(BaseModel):
    """The content of a LabelMe file: an image's name and size, and its shapes."""

    shapes: Listed[Shape]
    image_path: str = Field("", alias="imagePath")
    image_data: str | None = Field(None, alias="imageData")
    height: Side | None = Field(None, alias="imageHeight")
    width: Side | None = Field(None, alias="imageWidth")


_DRAWING = TypeAdapter(Drawing)


def read_drawing(file: File) -> Drawing:
    return read_json(file, _DRAWING, "LabelMe shapes")


def instances(file: File, extent: Extent, *, labels_are_subjects: bool = False) -> Iterator[Row]:
    """Yield a row for each instance. A rectangle alone is a box with no mask."""
    drawing = read_drawing(file)
    if drawing.height and drawing.width:
        extent.check_size(drawing.height, drawing.width, file.where)
    groups: defaultdict[tuple[str, str, int], list[tuple[Shape, str]]] = defaultdict(list)
    for number, shape in enumerate(drawing.shapes):
        if shape.shape_type in _NO_AREA or shape.label == _BACKGROUND:
            continue
        label = annotations.as_label(shape.label)
        if labels_are_subjects and label not in (annotations.PERSON, _IGNORE):
            # Whoever is cut in two by another walker is drawn as two polygons with one name.
            key = label, label, 0
        elif shape.group_id is not None:
            key = label, f"{label}-{shape.group_id}", 0
        else:
            key = label, "", number
        groups[key].append((shape, f"{file.where}, shapes[{number}] ({shape.label})"))
    for (label, identity, _), shapes in groups.items():
        region = _region(shapes, extent)
        if label == _IGNORE:
            yield region | {"crowd": True}
        elif label == identity:
            yield region | {"identity": identity, "subject": label}
        else:
            yield region | {"identity": identity, "label": label}


@dataclass(frozen=True)
class Embedded:
    """The image inside a LabelMe file."""

    file: File

    @property
    def where(self) -> str:
        return f"{self.file.where}, imageData"

    def read(self) -> bytes:
        return _from_base64(read_drawing(self.file).image_data or "", self.where)


def _region(shapes: list[tuple[Shape, str]], extent: Extent) -> dict[str, Any]:
    if all(s.shape_type == "rectangle" and s.label != _IGNORE for s, _ in shapes):
        corners = np.concatenate([_outline(shape, entry) for shape, entry in shapes])
        box = [*corners.min(axis=0), *np.ptp(corners, axis=0)]
        return dict(zip(annotations.BOX, box, strict=True))
    size = extent.height, extent.width
    parts = [
        _painted(shape, entry, *size)
        if shape.shape_type == "mask"
        else masks.from_polygons([_outline(shape, entry).ravel().tolist()], *size)
        for shape, entry in shapes
    ]
    return annotations.from_mask(masks.union(parts, *size), *size)


def _outline(shape: Shape, entry: str) -> Floats:
    points = np.array(shape.points, float)
    match shape.shape_type or "polygon", len(points):
        case "rectangle", 2 | 4:
            (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
            return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
        case "circle", 2:
            turn, radius = np.linspace(0, 2 * np.pi, 64), np.hypot(*(points[1] - points[0]))
            return np.asarray(points[0] + radius * np.stack([np.cos(turn), np.sin(turn)], axis=1))
        case "polygon" | "oriented_rectangle", _:
            check_polygons([points.ravel().tolist()], entry)
            return points
    raise GaitbenchError(
        f"{entry} is a {shape.shape_type} of {len(points)} points, which gaitbench can't fill. "
        "Draw it again as a polygon, or delete it."
    )


def _painted(shape: Shape, entry: str, height: int, width: int) -> bytes:
    """Place a mask shape, whose picture fills the box between its two points."""
    patch = images.as_mask(images.decode(_from_base64(shape.mask or "", entry), entry))
    corners = np.array(shape.points).astype(int).reshape(-1, 2)
    # LabelMe's corners may be fractions, which moves the far edge by up to a pixel.
    if len(corners) != 2 or np.abs(corners[1] - corners[0] + 1 - patch.shape[::-1]).max() > 1:
        raise GaitbenchError(
            f"{entry} has a mask of {patch.shape[1]} x {patch.shape[0]} pixels, which is not the "
            "size of the box between its points. Draw it again, or delete it."
        )
    rows, columns = np.nonzero(patch) + corners[0, ::-1, None]
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    mask = np.zeros((height, width), bool)
    mask[rows[inside], columns[inside]] = True
    return masks.encode(mask)


def _from_base64(text: str, entry: str) -> bytes:
    try:
        return base64.b64decode(text)
    except ValueError:
        raise GaitbenchError(f"{entry} is not base64. Save the file again in LabelMe.") from None
