"""Writing scene data sets into the store."""

import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from ...data import forms
from ...data.store import store_folder
from ...data.store.info import Info, Origin
from ...data.store.ingest import check_name_is_free
from ...data.store.tables import write_table
from ...errors import GaitbenchError
from ...progress import Progress
from .. import annotations
from ..source_items import Footage, Row
from .copying import copy
from .scene_set import ITEMS, MEDIA, TRUTH

_ROWS_AT_ONCE = 50_000  # As dictionaries, rows take ten times the memory that a table does.


def write_scenes(name: str, origin: Origin, found: Sequence[Footage], progress: Progress) -> None:
    """Store footage as the data set `name`: all of it, or on any failure nothing."""
    _check_names(found)
    with store_folder.write_lock(name, progress), store_folder.draft() as draft:
        check_name_is_free(name, origin.source)
        edition = draft / "edition"
        (edition / MEDIA).mkdir(parents=True)
        listed: list[dict[str, Any]] = []
        truth = _tabulate(_copy_all(found, edition / MEDIA, listed, progress))
        items = _items(found, listed, truth)
        write_table(truth, edition / TRUTH)
        write_table(items, edition / ITEMS)
        info = Info(
            **origin.model_dump(),
            edition=uuid.uuid4().hex,
            form=forms.SCENES,
            walks=len(items),
            frames=int(items["frames"].sum()),
            blank_frames=0,
            empty_walks=0,
        )
        store_folder.commit(name, edition, info)


def _copy_all(
    found: Sequence[Footage], media: Path, listed: list[dict[str, Any]], progress: Progress
) -> Iterator[Row]:
    """Copy each item and describe it in `listed`, yielding its annotations."""
    progress("Copying scenes", 0, len(found))
    for item, footage in enumerate(found):
        digest, extent = copy(footage, media)
        yield from ({**row, "item": item} for row in footage.truth(extent))
        listed.append(
            {
                # A path need not be valid UTF-8, and a table's text must be.
                "name": footage.name.encode(errors="replace").decode(),
                "frames": extent.frames,
                "height": extent.height,
                "width": extent.width,
                "digest": digest,
                "video": footage.video is not None,
                "annotated": None if footage.annotated is None else list(footage.annotated),
            }
        )
        progress("Copying scenes", item + 1, len(found))


def _tabulate(rows: Iterable[Row]) -> pd.DataFrame:
    remaining = iter(rows)
    batches = iter(lambda: list(islice(remaining, _ROWS_AT_ONCE)), [])
    return annotations.join(map(annotations.table, batches))


def _items(
    found: Sequence[Footage], listed: list[dict[str, Any]], truth: pd.DataFrame
) -> pd.DataFrame:
    items = pd.DataFrame(listed)
    in_frame = annotations.people(truth).groupby(["item", "frame"]).size()
    items["walkers"] = in_frame.groupby("item").max().reindex(items.index, fill_value=0)
    labels = pd.DataFrame([footage.labels for footage in found], index=items.index).fillna("")
    return items.join(labels.loc[:, (labels != "").any()].astype("str"))


def _check_names(found: Sequence[Footage]) -> None:
    for name, count in Counter(footage.name for footage in found).most_common(1):
        if count > 1:
            first, second, *_ = (footage.entry for footage in found if footage.name == name)
            raise GaitbenchError(f"{first} and {second} are both the scene {name}. Remove one.")
