"""Annotation tables, from the masks, boxes and tracks that a user gives as arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats, as_array
from ...errors import GaitbenchError
from ...scenes import annotations, masks
from .checks import labels, numbers

Size = tuple[int, int]


def detection_tables(
    kind: str, truth: dict[str, Any], predictions: dict[str, Any]
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the images, the truth and the predictions, for "mask" or "box".

    Each side maps a column to an argument's name and its value, which is a list with an array for
    each image. The column "region" holds the masks or the boxes.
    """
    if (truth["label"][1] is None) != (predictions["label"][1] is None):
        raise GaitbenchError("Give both `true_labels` and `predicted_labels`, or neither.")
    count = len(truth["region"][1])
    for name, value in [*truth.values(), *predictions.values()]:
        if value is not None and len(value) != count:
            raise GaitbenchError(
                f"`{name}` must have an entry for each of the {count:,} images, but it has "
                f"{len(value):,}."
            )
    sizes: dict[int, Size] = {}
    tables = [
        annotations.table(row for image in range(count) for row in _rows(kind, side, image, sizes))
        for side in (truth, predictions)
    ]
    shapes = [sizes.get(image, (1, 1)) for image in range(count)]
    items = pd.DataFrame(shapes, columns=["height", "width"])
    return items.assign(name=items.index.astype(str), frames=1), tables[0], tables[1]


def _rows(kind: str, side: dict[str, Any], image: int, sizes: dict[int, Size]) -> list[Any]:
    """Return one image's rows. `sizes` records its size, which both sides must agree on."""
    given = {
        column: (value[image], f"{name}[{image}]")
        for column, (name, value) in side.items()
        if value is not None
    }
    regions, name = given.pop("region")
    regions = as_array(regions, name)
    if regions.shape[:1] == (0,):
        rows: list[dict[str, Any]] = []
    elif kind == "box":
        boxes = _boxes(numbers(regions, name, "[instances, 4]", (2,)), name)
        rows = [dict(zip(annotations.BOX, box, strict=True)) for box in boxes.tolist()]
    else:
        rows = _mask_rows(regions, name)
        if sizes.setdefault(image, regions.shape[1:]) != regions.shape[1:]:
            raise GaitbenchError(
                f"The masks of `{name}` are {regions.shape[1:]}, but the image's true masks are "
                f"{sizes[image]}. Resize the predictions to the truth."
            )
    for column, (values, name) in given.items():
        if column == "label":
            # The prefix keeps a user's label apart from those with a meaning, such as "ignored".
            values = np.char.add("class ", labels(values, name, len(rows), "instances"))
        else:
            values = numbers(values, name, "[instances]", (1,))
            if len(values) != len(rows):
                raise GaitbenchError(
                    f"`{name}` has {len(values):,} values for {len(rows):,} instances."
                )
        for row, value in zip(rows, values.tolist(), strict=True):
            row[column] = value
    return [row | {"item": image} for row in rows]


def _mask_rows(stack: Any, name: str) -> list[dict[str, Any]]:
    if stack.ndim != 3 or 0 in stack.shape:
        raise GaitbenchError(
            f"`{name}` must be [instances, height, width], but its shape is {stack.shape}."
        )
    if stack.dtype != bool and not any(((stack == 0) | (stack == on)).all() for on in (1, 255)):
        raise GaitbenchError(
            f"`{name}` must hold only 0 and 1, or 0 and 255. For probabilities, pass `masks > 0.5`."
        )
    return [annotations.from_mask(masks.encode(mask != 0), *mask.shape) for mask in stack]


def _boxes(boxes: Floats, name: str) -> Floats:
    if boxes.shape[1] != 4 or (boxes[:, 2:] < 0).any():
        raise GaitbenchError(
            f"Each box in `{name}` must be x, y, width and height, with no negative size."
        )
    return boxes


def track_tables(truth: Any, predictions: Any) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the clips, the truth and the predictions, from one clip or a list of clips."""
    clips = _clips(truth), _clips(predictions)
    if len(clips[0]) != len(clips[1]):
        raise GaitbenchError(
            f"`truth` has {len(clips[0]):,} clips, but `predictions` has {len(clips[1]):,}. "
            "Give an empty array for a clip with no tracks."
        )
    tables = _tracks(clips[0], "truth"), _tracks(clips[1], "predictions")
    frames = pd.concat(tables).groupby("item")["frame"].unique()
    annotated = [np.sort(frames.get(item, np.zeros(0, int))) for item in range(len(clips[0]))]
    items = pd.DataFrame({"annotated": pd.Series(annotated, dtype=object), "frames": 0})
    return items.assign(name=items.index.astype(str)), *tables


def _clips(given: Any) -> Sequence[Any]:
    if isinstance(given, list | tuple) and given:
        first = as_array(given[0], "the first clip")
        return given if first.ndim == 2 or not first.size else [given]
    return given if getattr(given, "ndim", 0) == 3 else [given]


def _tracks(clips: Sequence[Any], side: str) -> pd.DataFrame:
    tables = []
    for item, clip in enumerate(clips):
        name = f"{side}[{item}]" if len(clips) > 1 else side
        if not as_array(clip, name).size:
            continue
        rows = numbers(clip, name, "[boxes, 6]", (2,)).astype(float)
        if rows.shape[1] != 6 or (rows[:, :2] % 1).any() or not (abs(rows[:, 0]) < 2**31).all():
            raise GaitbenchError(
                f"Each row of `{name}` must be six numbers: frame, id, x, y, width and height. "
                "The frame and the id are whole numbers."
            )
        frames, ids = rows[:, :2].astype(np.int64).T
        boxes = pd.DataFrame(_boxes(rows[:, 2:], name), columns=annotations.BOX)
        tables.append(
            annotations.table(boxes.assign(item=item, frame=frames, identity=ids.astype(str)))
        )
    return annotations.join(tables)
