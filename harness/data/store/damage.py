"""The errors for stored data that no longer matches its checksum."""

from collections.abc import Callable, Iterable
from pathlib import Path

from ..walk_names import walk_names
from .store_folder import DamagedError
from .tables import read_table

WALKS, ITEMS = "walks.parquet", "items.parquet"


def _damaged_part(name: str, part: str, file: Path) -> DamagedError:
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
    return _damaged_part(edition.parent.name, f"the walk {walk}", file)


def damaged_scene(file: Path) -> DamagedError:
    """Return the error for a scene's file, `NAME/EDITION/media/DIGEST`."""
    edition = file.parents[1]
    try:
        items = read_table(edition / ITEMS)
        scene = items["name"][items["digest"] == file.name].iloc[0]
    except (OSError, ValueError, KeyError, IndexError):
        return DamagedError(f"The stored scene {file} is gone or damaged. Add its data set again.")
    return _damaged_part(edition.parent.name, f"the scene {scene}", file)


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
