"""The record that `gaitbench extract` leaves beside the masks of each video."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ...errors import GaitbenchError
from ...files.folders import file_at
from ...plurals import counted
from ..recordings import VIDEO, Recording

RECORD = "extraction.json"


class Extraction(BaseModel):
    """How the folders of masks beside this record were made.

    Attributes:
        video: The video's path, as the manifest gives it.
        video_digest: A hash of the video's file.
        masks_digest: A hash of all the masks.
        passes: By each folder's name, what seems wrong with its masks, or "".
    """

    video: str
    video_digest: str
    segmenter: str
    masks_digest: str
    passes: dict[str, str]


def extraction_in(folder: Path) -> Extraction | None:
    """Return the record in a folder, if it has one."""
    if not (path := folder / RECORD).is_file():
        return None
    try:
        return Extraction.model_validate_json(file_at(path).read())
    except ValidationError:
        raise GaitbenchError(
            f"{path} is damaged. Delete its folder, and extract the video again."
        ) from None


def with_extractions(walks: Iterable[Recording], remarks: list[str]) -> list[Recording]:
    """Give each extracted walk its segmenter and its video, and remark on doubtful masks."""
    found, doubts, record_in = [], [], cache(extraction_in)
    for walk in walks:
        path = Path(walk.source)
        if walk.numbers and (record := record_in(path.parent)) and path.name in record.passes:
            doubts.append((walk.source, record.passes[path.name]))
            labels = {**walk.labels, VIDEO: walk.labels.get(VIDEO) or record.video}
            found.append(replace(walk, labels=labels, segmenter=record.segmenter))
        else:
            found.append(walk)
    remarks += doubt_remarks(doubts)
    return found


def doubt_remarks(doubts: Sequence[tuple[str, str]]) -> list[str]:
    """Return a sentence for each kind of doubt, from each pass's place and doubt."""
    remarks = []
    for kind in sorted({doubt for _, doubt in doubts} - {""}):
        places = [place for place, doubt in doubts if doubt == kind]
        remarks.append(
            f"The masks of {counted(len(places), 'pass', 'passes')} {kind}. One is {places[0]}. "
            "Look at them, and leave them out or use another --segmenter."
        )
    return remarks
