"""Keeping the cache, `cache/SORT/KEY`, under its size limit.

Whoever uses a folder holds `KEY.lock` beside it, and touches that file.
"""

import math
import os
import shutil
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import GaitbenchError
from ..home import home

SETTING = "GAITBENCH_CACHE_GB"
DEFAULT_GB = 50.0
LONG_SECONDS = 60
GRACE_SECONDS = 30 * 86400
"""What took long to make counts as used this much later than it was."""

_REMOVED = ".removed"


@dataclass(frozen=True)
class Cached:
    """One folder, with its size in bytes and the time of its last use."""

    path: Path
    size: int
    used: float

    @property
    def sort(self) -> str:
        return self.path.parent.name

    def worth(self) -> float:
        try:
            took_long = float((self.path / "seconds").read_text()) >= LONG_SECONDS
        except (OSError, ValueError):
            took_long = self.sort == "fits"  # It was cut short, and holds checkpoints.
        return self.used + GRACE_SECONDS * took_long


def note_seconds(folder: Path, seconds: float) -> None:
    """Record how long a folder's content took to make."""
    (folder / "seconds").write_text(f"{seconds:.1f}")


def limit() -> float:
    """Return the most bytes that the cache may hold."""
    text = os.environ.get(SETTING, "").strip()
    with suppress(ValueError):
        if (gigabytes := float(text or DEFAULT_GB)) >= 0:
            return gigabytes * 1e9
    raise GaitbenchError(f"{SETTING} is {text!r}. Set it to a number of gigabytes, or to inf.")


def contents() -> list[Cached]:
    found = []
    for path in (home() / "cache").glob("*/*"):
        if path.suffix != ".lock":
            with suppress(FileNotFoundError):  # Another run has just removed it.
                found.append(_measured(path))
    return found


def trim() -> list[Cached]:
    """Remove what is least worth keeping until the cache fits its limit, and return that."""
    most = limit()
    return [] if math.isinf(most) else _shrink(most)


def clear() -> list[Cached]:
    """Remove all that is not in use, and return it."""
    return _shrink(-1)


def _shrink(most: float) -> list[Cached]:
    for leftover in (home() / "cache").glob(f"*/*{_REMOVED}"):
        _delete(leftover)
    held, removed = contents(), []
    size = sum(cached.size for cached in held)
    for cached in sorted(held, key=Cached.worth) if size > most else []:
        if size > most and _remove(cached.path):
            size -= cached.size
            removed.append(cached)
    return removed


def _measured(path: Path) -> Cached:
    facts = [path.lstat()]
    with suppress(FileNotFoundError):
        facts.append(path.with_suffix(".lock").stat())
    size = 0 if path.is_dir() else facts[0].st_size
    for folder, _, names in () if path.is_symlink() else os.walk(path):
        for name in names:
            with suppress(FileNotFoundError):
                size += Path(folder, name).lstat().st_size
    return Cached(path, size, max(fact.st_mtime for fact in facts))


def _remove(path: Path) -> bool:
    # Renamed first, so that a kill leaves no part of a folder to be taken for the whole.
    aside = path.with_name(uuid.uuid4().hex + _REMOVED)
    try:
        # The lock's file stays, or two runs could each lock a file of that name.
        with FileLock(path.with_suffix(".lock"), timeout=0):
            path.rename(aside)
    except Timeout:
        return False
    except FileNotFoundError:
        return True
    _delete(aside)
    return True


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
