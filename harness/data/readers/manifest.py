"""A user's own data: a CSV file with a row for each walk."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from ...errors import GaitbenchError
from ...files.csv_table import Problem
from ...files.folders import file_at, suffix_of
from ...files.tree import Tree
from ...natural_sort import natural_key
from ..recordings import LABELS, Recording
from .extracted import with_extractions
from .manifest_files import row_walk
from .manifest_rows import ANY_INPUT, INPUT, REQUIRED, Row, is_file_column, read_rows

ROLES = ("train", "gallery", "probe")
USUAL_NAME = "manifest.csv"

_TABLES = {"csv", "tsv", "txt", "xlsx", "xlsm"}
_OTHER_WORKBOOKS = {"xls", "ods", "numbers"}


def manifest_at(path: Path) -> Path | None:
    """Return the manifest that a path names, or that a folder holds under the usual name."""
    if path.is_dir():
        usual = path / USUAL_NAME, (path / USUAL_NAME).with_suffix(".xlsx")
        return next(filter(Path.is_file, usual), None)
    if suffix_of(path.name) in _OTHER_WORKBOOKS:
        raise GaitbenchError(f"{path} is a workbook that gaitbench cannot read. Save it as .xlsx.")
    return path if suffix_of(path.name) in _TABLES else None


def default_name(manifest: Path) -> str:
    """Name a data set for its manifest, or for the folder of one that has the usual name."""
    name = manifest.parent.name if manifest.stem.lower() == "manifest" else manifest.stem
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[^a-z0-9._]+", "-", plain)[:64].strip("._-") or "my-data"


def read_manifest(tree: Tree, *, joining: bool = False) -> list[Recording]:
    """Return the walks that the manifest at the tree's root lists. Bad rows go to `tree.bad`.

    `joining` is for inputs that are joined to a stored data set. No run is made up for them.
    """
    problems: list[Problem] = []
    required = (ANY_INPUT, "subject") if joining else REQUIRED
    rows = read_rows(file_at(tree.root), required, problems, [ANY_INPUT])
    if joining:
        rows = [row for row in rows if any(_input_cells(row))]
    if rows and not problems and not any(row.cells["subject"] for row in rows):
        raise GaitbenchError(
            f"Every subject in {tree.root} is empty. Write in each row who the person is, such as "
            "s01, and delete the rows that you don't want. Then add it again."
        )
    sources = _source_columns(rows, joining)
    can_skip = not problems  # After a mistake in the table's form, no row can be trusted.
    for row in rows:
        row.cells.update({label: "" for label in LABELS if label not in row.cells})
        if "role" in row.cells:
            row.cells["role"] = row.cells["role"].lower()
        problems += (Problem(row.line, text) for text in _cell_problems(row.cells, sources))
    tree.remarks += dict.fromkeys(_unify_spellings(rows, problems))
    if not joining:
        tree.remarks += _tell_apart(rows)
    for first, *repeats in _clashes(rows):
        text = f"it has the same labels as line {first.line}. Give each walk a run of its own"
        problems += (Problem(row.line, text) for row in repeats)
    by_line = {}
    for line, cells in rows:
        try:
            if any(map(cells.get, sources)):
                by_line[line] = row_walk(tree.root.parent, cells)
        except GaitbenchError as error:
            problems.append(Problem(line, str(error).removesuffix(".")))
    for line, text in sorted(problems):
        tree.bad.add(f"line {line}: {text}.")
        by_line.pop(line, None)
    walks = with_extractions(by_line.values(), tree.remarks)
    if not can_skip or not any(walk.length for walk in walks):
        tree.bad.check(tree.root, rest=False)
        raise GaitbenchError(f"{tree.root} lists no walk with any frames. Add a row for each walk.")
    if idle := [row.line for row in rows if row.cells.get("role") == ""]:
        tree.remarks.append(f"{len(idle):,} of the walks have no role, such as on line {idle[0]}.")
    return walks


def _source_columns(rows: list[Row], joining: bool) -> list[str]:
    """Return the columns of which each row must fill one: `path`, unless no row needs a path."""
    if not rows or (not joining and any(row.cells.get("path") for row in rows)):
        return ["path"]
    return [name for name in rows[0].cells if name.startswith(INPUT)] or ["path"]


def _input_cells(row: Row) -> Iterator[str]:
    return (cell for name, cell in row.cells.items() if name.startswith(INPUT) and cell)


def _cell_problems(cells: dict[str, str], sources: list[str]) -> Iterator[str]:
    if not any(map(cells.get, sources)):
        yield f"its {sources[0]} is empty"
    if not cells["subject"]:
        yield "its subject is empty. Write who the person is, or delete the row"
    if cells.get("role") not in (*ROLES, "", None):
        yield f"its role is {cells['role']!r}. Give train, gallery or probe, or leave it empty"


def _unify_spellings(rows: list[Row], problems: list[Problem]) -> Iterator[str]:
    """Spell NM as nm if most rows do, with a remark. For subjects, it is a problem instead."""
    for column in (*LABELS, "camera"):
        spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
        held = [(row, row.cells[column]) for row in rows if row.cells.get(column)]
        for _, cell in held:
            spellings[_normalised(cell)][cell] += 1
        for row, cell in held:
            ((usual, _),) = spellings[_normalised(cell)].most_common(1)
            if cell != usual and column == "subject":
                text = f"its subject is {cell!r}, and elsewhere {usual!r}. Spell them alike"
                problems.append(Problem(row.line, f"{text}, or make them differ by more"))
            elif cell != usual:
                row.cells[column] = usual
                yield f"The {column} {cell!r} was read as {usual!r}."


def _normalised(label: str) -> str:
    # pandas writes 7 as 7.0 in a column that has gaps.
    return re.sub(r"(?<=\d)\.0+$", "", label.casefold().rstrip("."))


def _tell_apart(rows: list[Row]) -> Iterator[str]:
    """Give each of the walks with equal labels a run of its own, and yield a remark on it."""
    if any(not first.cells["run"] for first, *_ in _clashes(rows)):
        for group in _alike([row for row in rows if not row.cells["run"]]):
            for number, row in enumerate(sorted(group, key=_row_order), 1):
                row.cells["run"] = str(number)
        yield "Walks without a run were numbered from 1, in the order of their paths."
    if clashes := _clashes(rows):
        for group in clashes:
            others = (name for name in group[0].cells if not is_file_column(name))
            differing = [name for name in others if len({row.cells[name] for row in group}) > 1]
            for row in group:
                pieces = (row.cells[name] for name in ("run", *differing))
                row.cells["run"] = "-".join(filter(None, pieces))
        example = clashes[0][0]
        yield (
            "Walks with equal labels had what tells them apart added to their run, such as "
            f"{example.cells['run']!r} on line {example.line}."
        )


def _alike(rows: list[Row]) -> list[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row.cells[label] for label in LABELS)].append(row)
    return list(groups.values())


def _clashes(rows: list[Row]) -> list[list[Row]]:
    return [group for group in _alike(rows) if len(group) > 1]


def _row_order(row: Row) -> tuple[object, ...]:
    path = row.cells.get("path") or next(_input_cells(row), "")
    return natural_key(path.replace("\\", "/")), sorted(row.cells.items())
