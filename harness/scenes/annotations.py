"""The annotation table, for truth and predictions: a row for each instance in each frame.

item       the row of `Scenes.items`
frame      from 0, and 0 for an image
identity   a track's name within its item, or ""
subject    the person across items, or "" if unknown
label      the class, such as "person"
x, y, width, height   the box in pixels, as COCO has it
mask       COCO's compressed run lengths at the item's size, or None
area       in pixels: the mask's, or else the box's
crowd      a region that need not be found, and where a prediction is no error
score      a prediction's confidence, and 1 for truth
hidden     nothing of the person can be seen, so the box shows someone or something else
"""

import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from . import masks

PERSON = "person"
IGNORED = "ignored"
"""The label of truth that is not to be found or learnt from, and that excuses no prediction."""

BOX = ["x", "y", "width", "height"]
COLUMNS: dict[str, Any] = {
    "item": "int64",
    "frame": "int64",
    "identity": "str",
    "subject": "str",
    "label": "str",
    **dict.fromkeys(BOX, "float64"),
    "mask": object,
    "area": "float64",
    "crowd": "bool",
    "score": "float64",
    "hidden": "bool",
}
_DEFAULTS: dict[str, Any] = {
    "item": 0,
    "frame": 0,
    "identity": "",
    "subject": "",
    "label": PERSON,
    "crowd": False,
    "score": 1.0,
    "hidden": False,
}


def table(rows: Iterable[Mapping[str, Any]] | pd.DataFrame = ()) -> pd.DataFrame:
    """Make the table from rows, or from some of its columns. Only the box has no default."""
    given = pd.DataFrame(rows if isinstance(rows, pd.DataFrame) else list(rows))
    if unknown := set(given.columns) - set(COLUMNS):
        raise ValueError(f"Annotations have no columns {sorted(unknown)}.")
    filled = given.reset_index(drop=True).reindex(columns=list(COLUMNS))
    if filled[BOX].isna().any(axis=None):
        raise ValueError("Every annotation needs a box. `from_mask` gives a mask's.")
    for name, default in _DEFAULTS.items():
        if name not in given:
            filled[name] = default
        elif filled[name].hasnans:
            filled[name] = filled[name].astype(object).fillna(default)
    filled["area"] = filled["area"].fillna(filled["width"] * filled["height"])
    filled["mask"] = filled["mask"].astype(object).where(filled["mask"].notna(), None)
    return filled.astype(COLUMNS)


def from_mask(counts: bytes, height: int, width: int) -> dict[str, Any]:
    """Return the fields of a row that follow from its mask: `mask`, `area` and the box."""
    box = dict(zip(BOX, masks.box(counts, height, width), strict=True))
    return {"mask": counts, "area": masks.area(counts, height, width), **box}


def join(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Stack any number of tables, including none."""
    return pd.concat([table(), *tables], ignore_index=True)


def boxes(annotations: pd.DataFrame) -> Floats:
    """Return `[rows, 4]`."""
    return annotations[BOX].to_numpy(np.float64)


def as_text(truth: pd.DataFrame) -> pd.DataFrame:
    """Return the cells that a board's identity hashes. `hidden` changes only `reid` boards."""
    return truth.drop(columns="hidden").astype("str").fillna("")


def people(annotations: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that are one person each."""
    return annotations[(annotations["label"] == PERSON) & ~annotations["crowd"]]


def as_label(name: str) -> str:
    """Return the label of a class that a file names, with one spelling for people."""
    name = unicodedata.normalize("NFC", name.strip())
    return PERSON if name.lower() in {PERSON, "pedestrian"} else name
