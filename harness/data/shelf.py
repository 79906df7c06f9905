"""Where data sets lie in the home folder, and how one changes without being seen half-written.

data/NAME/info.json   names the current edition; replacing this file is the commit
data/NAME/EDITION/    its tables and frames
data/.drafts/ID/      work in progress
data/.locks/
"""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from .. import scratch
from ..errors import GaitbenchError
from ..home import home
from .info import FORMAT, Info
from .progress import Progress, silent

_NAME = re.compile(r"[a-z0-9]([a-z0-9._-]{0,62}[a-z0-9])?")
_INFO = "info.json"


def names() -> list[str]:
    found = (path.parent.name for path in _root().glob(f"*/{_INFO}"))
    return sorted(filter(_NAME.fullmatch, found))


def folder(name: str) -> Path:
    if not _NAME.fullmatch(name):
        raise GaitbenchError(
            f"{name!r} can't name a data set. Use up to 64 lower-case letters and digits, "
            "with '-', '_' or '.' between them, such as my-lab."
        )
    return _root() / name


def read_info(name: str) -> Info | None:
    """Return what is known about a data set, or None if there is none of that name."""
    try:
        fields = json.loads((folder(name) / _INFO).read_bytes())
        if fields["format"] > FORMAT:
            raise GaitbenchError(
                f"The data set {name} was stored by a newer gaitbench (format {fields['format']}; "
                f"this one reads {FORMAT}), and is left as it is. Upgrade gaitbench."
            )
        return Info.model_validate(fields)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError):
        raise damaged(name) from None


class DamagedError(GaitbenchError):
    """A stored data set that can't be read, and may be removed."""


def damaged(name: str) -> DamagedError:
    return DamagedError(
        f"The stored data set in {folder(name)} is damaged. "
        f"Remove it with `gaitbench data remove {name}`, and add it again."
    )


def steady(name: str) -> FileLock:
    """Return the lock held for the moment it takes to open, commit or remove an edition."""
    return _lock(f"{folder(name).name}.open")


@contextmanager
def changing(name: str, progress: Progress = silent) -> Iterator[None]:
    """Be the only one who changes a data set. The same thread may nest this."""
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
    except OSError as error:
        raise GaitbenchError(
            f"Can't go on at {error.filename or _root()}: {error.strerror or error}. Nothing was "
            "changed. Check that path's permissions and the free space in GAITBENCH_HOME."
        ) from None


def commit(name: str, edition: Path, info: Info) -> None:
    """Make a finished draft the data set's current edition."""
    home_of_set = folder(name)
    _write_info(edition, info)
    with steady(name):
        home_of_set.mkdir(exist_ok=True)
        current = edition.rename(home_of_set / info.edition)
        (current / _INFO).replace(home_of_set / _INFO)
        for old in home_of_set.iterdir():
            if old.is_dir() and old != current:
                shutil.rmtree(old, ignore_errors=True)


def amend(name: str, addition: Path, info: Info, replaced: str | None) -> None:
    """Move a finished folder into the current edition, in place of the folder `replaced`."""
    edition = folder(name) / info.edition
    _write_info(addition, info)
    with steady(name):
        (addition.rename(edition / addition.name) / _INFO).replace(folder(name) / _INFO)
        if replaced:
            shutil.rmtree(edition / replaced, ignore_errors=True)


def _write_info(place: Path, info: Info) -> None:
    (place / _INFO).write_text(json.dumps(info.model_dump(), indent=2))


def _lock(name: str) -> FileLock:
    locks = _root() / ".locks"
    locks.mkdir(parents=True, exist_ok=True)
    return FileLock(locks / name, is_singleton=True)


def _root() -> Path:
    return home() / "data"
