"""Reading annotation files as text or as checked JSON. Errors name the entry at fault."""

import io
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import from_json

from ...errors import GaitbenchError
from ...files import limits
from ...files.folders import File, file_at
from ...plurals import counted

Parsed = TypeVar("Parsed")

# A polygon is filled by walking its outline, so a wild coordinate would take all memory.
REACH = 4 * limits.IMAGE_SIDE
Coordinate = Annotated[float, Field(ge=-REACH, le=REACH, allow_inf_nan=False)]
FARTHEST = 2**31
"""No number of a box or a frame reaches it."""
Listed = Annotated[list[Parsed], Field(fail_fast=True)]
"""Only its first fault is kept, since a record of millions would fill the memory."""
Side = Annotated[int, Field(ge=1, le=limits.IMAGE_SIDE)]


def as_file(path: str | Path | File) -> File:
    return path if isinstance(path, File) else file_at(Path(path).expanduser())


def read_lines(file: File) -> list[str]:
    limits.check_lines(data := file.read(), file.where)
    try:
        return list(io.StringIO(data.decode("utf-8-sig"), newline=None))
    except UnicodeDecodeError:
        raise GaitbenchError(f"{file.where} is not UTF-8 text. Save it as UTF-8.") from None


def read_json(file: File, form: TypeAdapter[Parsed], what: str) -> Parsed:
    """Parse a file that should hold `what`, such as "COCO results"."""
    data = file.read()
    try:
        # Unlike Python's, this parser refuses half a surrogate pair, which no table can hold.
        return form.validate_python(from_json(data.decode(json.detect_encoding(data))))
    except ValidationError as error:
        problem = error.errors()[0]
        raise GaitbenchError(
            f"{file.where}, {_entry(problem['loc'])}: {_cause(problem)}. "
            f"Fix that entry, or give a file of {what}."
        ) from None
    except ValueError as error:
        raise GaitbenchError(
            f"{file.where} is not JSON: {error}. Fix it, or export the {what} again."
        ) from None


def check_polygons(polygons: Sequence[list[float]], entry: str) -> None:
    """Refuse an instance whose polygons enclose nothing, or would take too long to fill."""
    longest = 0.0
    for polygon in polygons:
        if len(polygon) % 2:
            raise GaitbenchError(
                f"{entry} has a polygon of {len(polygon)} numbers. "
                "Give an x and a y for each point."
            )
        if len(polygon) < 6:
            raise GaitbenchError(
                f"{entry} has a polygon of {counted(len(polygon) // 2, 'point')}, which encloses "
                "nothing. Give it three or more, or delete it."
            )
        # The outline is never longer than this, which takes far less time to find.
        longest += 2 * math.sqrt(len(polygon)) * math.hypot(*polygon)
    if longest <= limits.OUTLINE_PIXELS:
        return
    corners = (np.reshape(polygon, (-1, 2)) for polygon in polygons)
    length = sum(abs(np.diff(each, axis=0, append=each[:1])).sum() for each in corners)
    if length > limits.OUTLINE_PIXELS:
        raise GaitbenchError(
            f"{entry} has an outline over the limit of {limits.OUTLINE_PIXELS:,} pixels long. "
            "Draw it again, or delete it."
        )


def _entry(path: tuple[int | str, ...]) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).lstrip(".") or "at its top level"


def _cause(problem: Any) -> str:
    if problem["type"] == "missing":
        return "it is missing"
    if problem["type"] in ("model_type", "dict_type"):  # Pydantic's own words are Python's.
        return "it should be a JSON object"
    return str(problem["msg"]).replace("Input", "it", 1)
