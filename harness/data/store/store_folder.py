"""Where data sets are in the home folder, and how they are changed atomically.

data/NAME/info.json   names the current edition; replacing this file is the commit
data/NAME/EDITION/    its tables and frames
data/.drafts/ID/      work in progress
data/.locks/

The user may keep files here too, such as the download. `owned` records which are gaitbench's.
"""

import filecmp
import json
import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ...errors import GaitbenchError
from ...files import scratch
from ...files.ownership import OwnedFolder
from ...home import home
from ...progress import Progress, silent
from .info import Info
from .old_store import edition_named, format_of, from_stored, stored_files, to_stored

_NAME = re.compile(r"[a-z0-9]([a-z0-9._-]{0,62}[a-z0-9])?")
_INFO = "info.json"
MISSES = "misses-1"  # Raise the number with any change to the kept files.
"""The folder of an edition that holds pictures of what models got wrong."""


def names() -> list[str]:
    found = (path.parent.name for path in _root().glob(f"*/{_INFO}"))
    return sorted(name for name in found if _NAME.fullmatch(name) and _has_info(name))


def folder(name: str) -> Path:
    if not _NAME.fullmatch(name):
        raise GaitbenchError(
            f"{name!r} can't name a data set. Use up to 64 lower-case letters and digits, "
            "with '-', '_' or '.' between them, such as my-lab."
        )
    return _root() / name


def owned(name: str) -> OwnedFolder:
    """Return the record of a data set's stored files."""
    return OwnedFolder(folder(name), stored_files)


def stored_folders() -> set[str]:
    """Return the real paths of the editions and the drafts, which are no part of any download."""
    root = _root().resolve()
    editions = (place / name for place in root.glob("*/") if (name := edition_named(place)))
    return {str(path) for path in (*editions, root / ".drafts")}


def read_info(name: str) -> Info | None:
    """Return what is known about a data set, or None if there is none of that name."""
    try:
        fields = json.loads((folder(name) / _INFO).read_bytes())
        if fields["format"] > format_of(fields):
            raise GaitbenchError(
                f"The data set {name} was stored by a newer gaitbench (format {fields['format']}), "
                "and is left as it is. Upgrade gaitbench."
            )
        return Info.model_validate(from_stored(fields))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, KeyError, TypeError):
        if _INFO not in owned(name).files():
            return None
        raise damaged(name) from None


class DamagedError(GaitbenchError):
    """A stored data set that can't be read, and may be removed."""


def damaged(name: str) -> DamagedError:
    return DamagedError(
        f"The stored data set in {folder(name)} is damaged. "
        f"Remove it with `gaitbench data remove {name}`, and add it again."
    )


def read_lock(name: str) -> FileLock:
    """Return the lock held for the moment it takes to open, commit or remove an edition."""
    return _lock(f"{folder(name).name}.open")


@contextmanager
def write_lock(name: str, progress: Progress = silent) -> Iterator[None]:
    """Hold the lock for changing a data set. The same thread may take it again."""
    lock = _lock(f"{folder(name).name}.change")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        progress(f"Waiting for another gaitbench that is changing {name}", 0, None)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def draft() -> Iterator[Path]:
    """Yield an empty folder beside the data sets, and delete what is left of it afterwards."""
    try:
        with scratch.temporary(_root() / ".drafts") as path:
            yield path
    except (OSError, sqlite3.OperationalError) as error:
        where, cause = getattr(error, "filename", None), getattr(error, "strerror", None)
        raise GaitbenchError(
            f"Can't go on at {where or _root()}: {cause or error}. Nothing was changed. Check "
            "that path's permissions, and the free space in GAITBENCH_HOME and in TMPDIR."
        ) from None


def check_writable(name: str) -> None:
    """Raise if a file of the user's lies where the data set would need to write."""
    for path in (folder(name), folder(name) / _INFO):
        if path.is_file() and not _has_info(name):
            raise GaitbenchError(
                f"{path} is not a file of gaitbench's, and a data set named {name} would replace "
                "it. Pick another name with --name, or move that file."
            )


def commit(name: str, edition: Path, info: Info) -> None:
    """Make a finished draft the data set's current edition, and delete the earlier ones."""
    _keep_misses(name, edition)
    with read_lock(name):
        check_writable(name)
        owned(name).move_in(edition, info.edition)
        _write_info(name, info)
        owned(name).remove(lambda file: file.partition("/")[0] not in (_INFO, info.edition))


def _keep_misses(name: str, edition: Path) -> None:
    """Copy the pictures of misses into a draft, if it holds the same data as the current edition.

    Other data starts with none, since it may have been added again to leave someone out.
    """
    current = folder(name) / (edition_named(folder(name)) or "")
    if (current / MISSES).is_dir():
        files = [path.relative_to(edition) for path in edition.rglob("*") if path.is_file()]
        if len(filecmp.cmpfiles(edition, current, files, shallow=False)[0]) == len(files):
            shutil.copytree(current / MISSES, edition / MISSES, symlinks=True)


def add_to_edition(name: str, addition: Path, info: Info, replaced: str | None) -> None:
    """Move a finished folder into the current edition, in place of the folder `replaced`."""
    with read_lock(name):
        owned(name).move_in(addition, f"{info.edition}/{addition.name}")
        _write_info(name, info)
        owned(name).remove(lambda file: file.split("/")[:2] == [info.edition, replaced])


def install(name: str, finished: Path, place: Path) -> None:
    """Move a finished file or folder from a draft to its `place` in a data set's edition."""
    inside = place.relative_to(folder(name))
    with read_lock(name):
        if not (folder(name) / inside.parts[0]).is_dir():
            raise GaitbenchError(f"{name} has just been replaced or removed. Try again.")
        owned(name).move_in(finished, inside.as_posix())


def remove(name: str) -> None:
    """Delete a data set's stored files, even if they are damaged."""
    with write_lock(name), read_lock(name):
        with suppress(DamagedError):
            read_info(name)  # refuses a newer format
        record = owned(name)
        record.add()  # Keeps what was adopted, before the index that names it is deleted.
        record.remove(lambda file: file == _INFO)
        record.remove()


def _has_info(name: str) -> bool:
    """Return whether gaitbench wrote `info.json`, even if this version can't read it."""
    try:
        return read_info(name) is not None
    except GaitbenchError:
        return True


def _write_info(name: str, info: Info) -> None:
    owned(name).write(_INFO, json.dumps(to_stored(info.model_dump()), indent=2).encode())


def _lock(name: str) -> FileLock:
    locks = _root() / ".locks"
    locks.mkdir(parents=True, exist_ok=True)
    return FileLock(locks / name, is_singleton=True)


def _root() -> Path:
    return home() / "data"
