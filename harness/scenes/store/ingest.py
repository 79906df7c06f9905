"""Writing scene data sets into the store."""

import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import pandas as pd

from ...data import forms
from ...data.store import store_folder
from ...data.store.info import Info, Origin
from ...data.store.ingest import check_name_is_free
from ...data.store.tables import write_table
from ...errors import GaitbenchError
from ...files.bad_files import BadFiles
from ...progress import Progress
from .. import annotations
from ..source_items import Extent, Footage, Found, Row
from .copying import copy
from .scene_set import ITEMS, MEDIA, TRUTH

_ROWS_AT_ONCE = 50_000  # As dictionaries, rows take ten times the memory that a table does.


def write_scenes(
    name: str,
    origin: Origin,
    found: Sequence[Found],
    progress: Progress,
    bad: BadFiles,
) -> None:
    """Store footage as the data set `name`. Unless `bad` skips them, a bad file stores nothing."""
    _check_names([footage for footage in found if isinstance(footage, Footage)])
    with store_folder.write_lock(name, progress), store_folder.draft() as draft:
        check_name_is_free(name, origin.source)
        edition = draft / "edition"
        (edition / MEDIA).mkdir(parents=True)
        copied: list[tuple[Footage, str, Extent]] = []
        truth = _tabulate(_copy_all(found, edition / MEDIA, copied, progress, bad))
        bad.check(origin.source, rest=bool(copied))
        items = _items(copied, truth)
        for unused in {file.name for file in (edition / MEDIA).iterdir()} - set(items["digest"]):
            (edition / MEDIA / unused).unlink()  # It was copied for a scene that is left out.
        write_table(truth, edition / TRUTH)
        write_table(items, edition / ITEMS)
        info = Info(
            **origin.model_dump(exclude={"form"}),
            edition=uuid.uuid4().hex,
            form=forms.SCENES,
            walks=len(items),
            frames=int(items["frames"].sum()),
            blank_frames=0,
            empty_walks=0,
            left_out=bad.problems,
        )
        store_folder.commit(name, edition, info)


def _copy_all(
    found: Sequence[Found],
    media: Path,
    copied: list[tuple[Footage, str, Extent]],
    progress: Progress,
    bad: BadFiles,
) -> Iterator[Row]:
    """Copy each sound item, list it in `copied` with its digest, and yield its annotations."""
    progress("Copying scenes", 0, len(found))
    for done, footage in enumerate(found, 1):
        with bad.caught():
            if isinstance(footage, GaitbenchError):
                raise footage
            digest, extent = copy(footage, media)
            rows = list(footage.truth(extent))  # All are checked before any is kept.
            yield from ({**row, "item": len(copied)} for row in rows)
            copied.append((footage, digest, extent))
        progress("Copying scenes", done, len(found))


def _tabulate(rows: Iterable[Row]) -> pd.DataFrame:
    remaining = iter(rows)
    batches = iter(lambda: list(islice(remaining, _ROWS_AT_ONCE)), [])
    return annotations.join(map(annotations.table, batches))


def _items(copied: list[tuple[Footage, str, Extent]], truth: pd.DataFrame) -> pd.DataFrame:
    items = pd.DataFrame(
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
        for footage, digest, extent in copied
    )
    in_frame = annotations.people(truth).groupby(["item", "frame"]).size()
    items["walkers"] = in_frame.groupby("item").max().reindex(items.index, fill_value=0)
    labels = pd.DataFrame([footage.labels for footage, _, _ in copied], index=items.index).fillna(
        ""
    )
    return items.join(labels.loc[:, (labels != "").any()].astype("str"))


def _check_names(found: Sequence[Footage]) -> None:
    for name, count in Counter(footage.name for footage in found).most_common(1):
        if count > 1:
            first, second, *_ = (footage.entry for footage in found if footage.name == name)
            raise GaitbenchError(f"{first} and {second} are both the scene {name}. Remove one.")
