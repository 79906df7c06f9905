"""A CSV with a row for each clip: its footage, and its folder of LabelMe files."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ....harness.data.readers.manifest_rows import read_rows
from ....harness.errors import GaitbenchError
from ....harness.files.bad_files import BadFilesError
from ....harness.files.csv_table import Problem
from ....harness.files.folders import Folder, suffix_of
from ....harness.files.workbook import top_as_csv
from ....harness.scenes.source_items import Footage, Found, or_error
from ...datasets.layouts import Marker, SceneLayout
from ...datasets.spec import DatasetSpec
from .labelme import frame_clip, video_clip

_LABELS = ("role", "view", "camera", "condition")
_ROLES = ("train", "gallery", "probe")
_HEADER = r"(?im)^(?=[^\r\n]*\bpath\b)(?=[^\r\n]*\bannotations\b)[^\r\n,;\t]*[,;\t]"


def _read(markers: list[Marker], notes: list[str]) -> Iterator[Found]:
    if len(markers) > 1:
        raise GaitbenchError(
            f"{markers[0].file.where} and {markers[1].file.where} are both manifests. "
            "Give the path of the one to add."
        )
    file, folder, _ = markers[0]
    problems: list[Problem] = []
    rows = read_rows(file, ("path", "annotations"), problems)
    if problems:  # After a mistake in the table's form, no row can be trusted.
        raise BadFilesError(*(f"{file.where}, line {line}: {text}." for line, text in problems))
    for line, cells in rows:
        row = {re.sub(r"[ -]", "_", column): cell for column, cell in cells.items()}
        yield or_error(_labelled_clip, row, folder, f"{file.where}, line {line}")


def _labelled_clip(row: dict[str, str], parent: Folder, entry: str) -> Footage:
    labels = {label: row.get(label, "") for label in _LABELS}
    labels["role"] = labels["role"].lower()
    if labels["role"] not in ("", *_ROLES):
        raise GaitbenchError(
            f"{entry}: there is no role {row['role']!r}. Give one of {', '.join(_ROLES)}."
        )
    clip = _clip(row, parent, entry)
    return replace(clip, name=row.get("name") or row["path"], entry=entry, labels=labels)


def _clip(row: dict[str, str], parent: Folder, entry: str) -> Footage:
    for column in ("path", "annotations"):
        if not row.get(column):
            raise GaitbenchError(
                f"{entry}: its {column} cell is empty. Fill it, or remove the row."
            )
    folder = parent.folder(row["annotations"])
    if not (drawings := folder.with_suffix({"json"}) if folder else []):
        raise GaitbenchError(
            f"{entry}: {row['annotations']} is no folder of LabelMe files. "
            "Give that folder's path, relative to the manifest."
        )
    if video := parent.file(row["path"]):
        first = row.get("first_frame")
        if first and not re.fullmatch(r"-?[0-9]{1,9}(\.0*)?", first):
            raise GaitbenchError(f"{entry}: first_frame is {first!r}. Give a whole number.")
        first_frame = int(float(first)) if first else None
        return video_clip(video, drawings, first_frame, labels_are_subjects=True)
    if frames := parent.folder(row["path"]):
        return frame_clip(frames, drawings)
    raise GaitbenchError(
        f"{entry}: there is no video or folder {row['path']}. "
        "Give its path, relative to the manifest."
    )


class _TableLayout(SceneLayout):
    """A layout whose marker is a table: text that has its `head`, or a workbook that has."""

    def is_marked_by(self, marker: Marker) -> bool:
        if suffix_of(marker.file.name) != "xlsx":
            return super().is_marked_by(marker)
        with suppress(GaitbenchError):  # A download may hold any workbook.
            text = top_as_csv(marker.file.read(), marker.file.where)
            return bool(self.head and self.head.search(text))
        return False


_LAYOUT = _TableLayout(
    "scene-manifest",
    "a CSV with the columns path and annotations, and a row for each clip",
    re.compile(r"\.[ct]sv$"),
    _read,
    head=re.compile(_HEADER.encode()),
    has_priority=True,  # The LabelMe files that it lists are not a second data set.
)
DATASET = DatasetSpec(Path(__file__).with_suffix(".toml"), [_LAYOUT])
