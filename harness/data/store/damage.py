"""The errors for stored data that no longer matches its checksum."""

from collections.abc import Callable, Iterable
from pathlib import Path

from ..walk_names import walk_names
from .store_folder import DamagedError
from .tables import read_table

WALKS = "walks.parquet"


def damaged_part(name: str, part: str, file: Path) -> DamagedError:
    """Return the error for a `part` of the data set `name`, such as "the scene 12"."""
    return DamagedError(
        f"The stored data of {part} in {name} is damaged: it has changed in {file} since it was "
        f"written. Remove the data set with `gaitbench data remove {name}`, and add it again. "
        "Its results are kept."
    )


def damaged_walk(file: Path, row: int) -> DamagedError:
    """Return the error for a row of the walk table, whose input is in `NAME/EDITION/INPUT/FILE`."""
    edition = file.parents[1]
    try:
        (walk,) = walk_names(read_table(edition / WALKS).iloc[[row]])
    except (OSError, ValueError, KeyError, IndexError):
        walk = f"in row {row}"
    return damaged_part(edition.parent.name, f"the walk {walk}", file)


def check_rows(rows: Iterable[int], read: Callable[[int], object]) -> None:
    """Read all the rows of one input. If any is damaged, name the first and count the others."""
    first, count = None, 0
    for row in rows:
        try:
            read(row)
        except DamagedError as error:
            first, count = first or error, count + 1
    if first:
        raise DamagedError(f"{first} In all, {count:,} are damaged.") if count > 1 else first
