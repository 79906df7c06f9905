"""Keeping the cache, `cache/CATEGORY/KEY`, under its size limit.

Whoever uses a folder holds `KEY.lock` beside it, and touches that file. Only the files that
`owned` has recorded are counted and removed.
"""

import itertools
import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from ...errors import GaitbenchError
from ...files.ownership import OwnedFolder
from ...home import home
from .legacy import cached_files

SETTING = "GAITBENCH_CACHE_GB"
DEFAULT_GB = 50.0
TRIM_SECONDS = 30
LONG_SECONDS = 60
GRACE_SECONDS = 30 * 86400
"""Work that took `LONG_SECONDS` or more is kept as if it was used this much later."""

_CHECKPOINTS = "checkpoints-name"


@dataclass(frozen=True)
class CacheFolder:
    """One folder of the cache, with its size in bytes and the time of its last use."""

    path: Path
    size: int
    used: float

    @property
    def category(self) -> str:
        return self.path.parent.name

    def priority(self) -> float:
        """Return a sort key. The folder with the lowest is removed first."""
        try:
            took_long = float((self.path / "seconds").read_text()) >= LONG_SECONDS
        except (OSError, ValueError):
            took_long = self.category == "fits"  # It was cut short, and holds checkpoints.
        return self.used + GRACE_SECONDS if took_long else self.used


def owned(folder: Path) -> OwnedFolder:
    """Return the record through which a folder of the cache is written and removed."""
    return OwnedFolder(folder, cached_files, pinned=True)


@contextmanager
def checkpoint_folder(folder: Path) -> Iterator[Path]:
    """Yield where the fit in `folder` keeps checkpoints, and record those that it writes.

    A new fit never starts among files that outlived the removal of an earlier one, since it would
    resume from them. The name's file is older than any checkpoint, so it is removed before them.
    """
    if not (folder / _CHECKPOINTS).exists():
        names = (f"checkpoints-{n}" if n > 1 else "checkpoints" for n in itertools.count(1))
        free = next(name for name in names if not os.path.lexists(folder / name))
        owned(folder).write(_CHECKPOINTS, free.encode())
    name = (folder / _CHECKPOINTS).read_text()
    owned(folder).add(f"{name}.arriving")  # For a checkpoint on its way from a node.
    with owned(folder).lease(name) as checkpoints:
        yield checkpoints


def note_seconds(folder: Path, seconds: float) -> None:
    """Record how long a folder's content took to make."""
    owned(folder).write("seconds", f"{seconds:.1f}".encode())


def limit() -> float:
    """Return the most bytes that the cache may hold."""
    text = os.environ.get(SETTING, "").strip()
    with suppress(ValueError):
        if (gigabytes := float(text or DEFAULT_GB)) >= 0:
            return gigabytes * 1e9
    raise GaitbenchError(f"{SETTING} is {text!r}. Set it to a number of gigabytes, or to inf.")


def contents() -> list[CacheFolder]:
    """Return the folders of the cache that gaitbench made."""
    found = []
    for path in (home() / "cache").glob("*/*"):
        with suppress(OSError):  # Another run has just removed it.
            if path.is_dir() and not path.is_symlink() and owned(path).files():
                found.append(_measured(path))
    return found


def trim() -> list[CacheFolder]:
    """Remove folders until the cache is within its limit, and return them."""
    max_bytes = limit()
    return [] if math.isinf(max_bytes) else _shrink(max_bytes)


@contextmanager
def kept_within_limit() -> Iterator[Callable[[], None]]:
    """Trim the cache when this block ends. Yield a function to call between jobs.

    A trim measures the whole cache, so that function trims only once in `TRIM_SECONDS`.
    """
    limit()  # A wrong setting is refused before any work.
    last = time.monotonic()

    def trim_if_due() -> None:
        nonlocal last
        if time.monotonic() - last >= TRIM_SECONDS:
            trim()
            last = time.monotonic()

    try:
        yield trim_if_due
    finally:
        trim()


def clear() -> list[CacheFolder]:
    """Remove every folder that is not in use, and return them."""
    return _shrink(-1)


def _shrink(max_bytes: float) -> list[CacheFolder]:
    folders, removed = contents(), []
    size = sum(folder.size for folder in folders)
    for folder in sorted(folders, key=CacheFolder.priority) if size > max_bytes else []:
        if size > max_bytes and _remove(folder.path):
            size -= folder.size
            removed.append(folder)
    return removed


def _measured(path: Path) -> CacheFolder:
    stats = [path.lstat()]
    with suppress(FileNotFoundError):
        stats.append(path.with_suffix(".lock").stat())
    return CacheFolder(path, owned(path).size(), max(info.st_mtime for info in stats))


def _remove(path: Path) -> bool:
    try:
        # The lock's file stays, or two runs could each lock a file of that name.
        with FileLock(path.with_suffix(".lock"), timeout=0):
            owned(path).remove()
    except Timeout:
        return False
    return True
