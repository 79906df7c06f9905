"""A user's own data: a CSV file with a row for each walk."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from ..errors import GaitbenchError
from .array_files import npy_walk, pickle_walk
from .energy_images import energy_walk
from .folders import IMAGE_SUFFIXES, VIDEO_SUFFIXES, DiskFolder, entries, file_at, suffix_of
from .frame_folders import frame_walk
from .layouts import Layout
from .manifest_rows import FILES, REQUIRED, Problem, Row, read_rows
from .naming import natural
from .recordings import LABELS, Recording
from .tree import Tree
from .video_walks import video_walk

ROLES = ("train", "gallery", "probe")

_USUAL_NAME = "manifest.csv"
_TEXT = {"csv", "tsv", "txt"}
_WORKBOOKS = {"xlsx", "xls", "ods", "numbers"}
_MOST_LISTED = 50


def manifest_at(path: Path) -> Path | None:
    """Return the manifest that a path names, or that a folder holds under the usual name."""
    if path.is_dir():
        return path / _USUAL_NAME if (path / _USUAL_NAME).is_file() else None
    if suffix_of(path.name) in _WORKBOOKS:
        raise GaitbenchError(f'{path} is a workbook. Save it as "CSV UTF-8", and add that file.')
    return path if suffix_of(path.name) in _TEXT else None


def default_name(manifest: Path) -> str:
    """Name a data set for its manifest, or for the folder of one that has the usual name."""
    name = manifest.parent.name if manifest.stem.lower() == MANIFEST.name else manifest.stem
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[^a-z0-9._]+", "-", plain)[:64].strip("._-") or "my-data"


def _find(tree: Tree) -> list[Recording]:
    """Return the walks that the manifest at the tree's root lists, or report all its problems."""
    problems: list[Problem] = []
    rows = read_rows(file_at(tree.root), REQUIRED, problems)
    for row in rows:
        row.cells.update({label: "" for label in LABELS if label not in row.cells})
        if "role" in row.cells:
            row.cells["role"] = row.cells["role"].lower()
        problems += (Problem(row.line, text) for text in _cell_faults(row.cells))
    tree.remarks += dict.fromkeys(_unify_spellings(rows, problems))
    tree.remarks += _tell_apart(rows, problems)
    walks = []
    for row in filter(lambda row: row.cells["path"], rows):
        try:
            walks.append(_walk(tree.root.parent, row.cells))
        except GaitbenchError as error:
            problems.append(Problem(row.line, str(error).removesuffix(".")))
    if problems:
        raise _refusal(tree.root, problems)
    if not any(walk.length for walk in walks):
        raise GaitbenchError(f"{tree.root} lists no walk with any frames. Add a row for each walk.")
    if idle := [row.line for row in rows if row.cells.get("role") == ""]:
        tree.remarks.append(f"{len(idle):,} of the walks have no role, such as on line {idle[0]}.")
    return walks


MANIFEST = Layout("manifest", example=_USUAL_NAME, find=_find)


def _cell_faults(cells: dict[str, str]) -> Iterator[str]:
    yield from (f"its {name} is empty" for name in REQUIRED if not cells[name])
    if cells.get("role") not in (*ROLES, "", None):
        yield f"its role is {cells['role']!r}. Give train, gallery or probe, or leave it empty"


def _unify_spellings(rows: list[Row], problems: list[Problem]) -> Iterator[str]:
    """Spell NM as nm, if most rows do, and yield a remark. Ann and ann might be two people."""
    for column in (*LABELS, "camera"):
        spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
        held = [(row, row.cells[column]) for row in rows if row.cells.get(column)]
        for _, cell in held:
            spellings[_gist(cell)][cell] += 1
        for row, cell in held:
            ((usual, _),) = spellings[_gist(cell)].most_common(1)
            if cell != usual and column == "subject":
                fault = f"its subject is {cell!r}, and elsewhere {usual!r}. Spell them alike"
                problems.append(Problem(row.line, f"{fault}, or make them differ by more"))
            elif cell != usual:
                row.cells[column] = usual
                yield f"The {column} {cell!r} was read as {usual!r}."


def _gist(label: str) -> str:
    return label.casefold().rstrip(".")


def _tell_apart(rows: list[Row], problems: list[Problem]) -> Iterator[str]:
    """Give walks with equal labels a run each, and yield a remark on it. Results name walks so."""
    if any(not first.cells["run"] for first, *_ in _clashes(rows)):
        for group in _alike([row for row in rows if not row.cells["run"]]):
            for number, row in enumerate(sorted(group, key=_row_order), 1):
                row.cells["run"] = str(number)
        yield "Walks without a run were numbered from 1, in the order of their paths."
    if clashes := _clashes(rows):
        for group in clashes:
            others = (name for name in group[0].cells if name not in FILES)
            differing = [name for name in others if len({row.cells[name] for row in group}) > 1]
            for row in group:
                pieces = (row.cells[name] for name in ("run", *differing))
                row.cells["run"] = "-".join(filter(None, pieces))
        example = clashes[0][0]
        yield (
            "Walks with equal labels had what tells them apart added to their run, such as "
            f"{example.cells['run']!r} on line {example.line}."
        )
    for first, *repeats in _clashes(rows):
        fault = f"it has the same labels as line {first.line}. Give each walk a run of its own"
        problems += (Problem(row.line, fault) for row in repeats)


def _alike(rows: list[Row]) -> list[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row.cells[label] for label in LABELS)].append(row)
    return list(groups.values())


def _clashes(rows: list[Row]) -> list[list[Row]]:
    return [group for group in _alike(rows) if len(group) > 1]


def _row_order(row: Row) -> tuple[object, ...]:
    return natural(row.cells["path"].replace("\\", "/")), sorted(row.cells.items())


def _walk(folder: Path, cells: dict[str, str]) -> Recording:
    labels = {name: cell for name, cell in cells.items() if name not in FILES}
    path = _existing(folder, cells["path"])
    suffix = "" if path.is_dir() else suffix_of(path.name)
    empty = _existing(folder, cells["background"]) if cells.get("background") else None
    if empty and suffix not in VIDEO_SUFFIXES:
        raise GaitbenchError(f"it has a background, but {path} is no video. Empty that cell")
    if empty and suffix_of(empty.name) not in VIDEO_SUFFIXES | IMAGE_SUFFIXES:
        raise GaitbenchError(f"its background, {empty}, is no image or video. Give one of those")
    if path.is_dir():
        return frame_walk(labels, [_frame_folder(path)])
    if suffix in VIDEO_SUFFIXES:
        return video_walk(labels, file_at(path), file_at(empty) if empty else None)
    if suffix in IMAGE_SUFFIXES:
        return energy_walk(labels, file_at(path))
    if suffix == "npy":
        return npy_walk(labels, path)
    if suffix == "pkl":
        return pickle_walk(labels, file_at(path))
    raise GaitbenchError(
        f"{path} is of no known kind. Give a folder of frames, an energy image, a .npy or .pkl "
        f"array, or a video ({', '.join(sorted(VIDEO_SUFFIXES))})"
    )


def _existing(folder: Path, cell: str) -> Path:
    # Windows writes backslashes, and macOS may store an accent apart from its letter.
    forward = cell.replace("\\", "/")
    for spelling in (cell, forward, *(unicodedata.normalize(f, forward) for f in ("NFC", "NFD"))):
        path = folder / spelling
        # Unlike Path's methods, these never raise, whatever the cell holds.
        if os.path.isdir(path) or os.path.isfile(path):  # noqa: PTH112, PTH113
            return path
    raise GaitbenchError(
        f"there is nothing at {folder / forward}. Give a path from the manifest's own folder"
    )


def _frame_folder(path: Path) -> DiskFolder:
    listed = list(entries(str(path)))
    suffixes = Counter(suffix_of(entry.name) for entry in listed if entry.is_file())
    folder = DiskFolder((path.name,), str(path), suffixes=suffixes)
    if listed and not folder.images:
        raise GaitbenchError(
            f"{path} holds no images, only the likes of {listed[0].name}. "
            "Give one walk's own folder or file"
        )
    return folder


def _refusal(path: Path, problems: list[Problem]) -> GaitbenchError:
    lines = [f"\n  line {line}: {text}." for line, text in sorted(problems)[:_MOST_LISTED]]
    if len(problems) > _MOST_LISTED:
        lines.append(f"\n  and {len(problems) - _MOST_LISTED:,} more.")
    count = f"{len(problems):,} problem{'s' * (len(problems) > 1)}"
    return GaitbenchError(f"{path} has {count}, so nothing was added:{''.join(lines)}")
