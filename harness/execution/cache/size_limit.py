"""Keeping the cache, `cache/CATEGORY/KEY`, under its size limit.

Whoever uses a folder holds `KEY.lock` beside it, and touches that file. Only the files that
`owned` has recorded are counted and removed. A fit that took long may be the only copy of its
weights, so it is outside the limit, and only `clear` removes it.
"""

import itertools
import math
import os
import threading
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
"""A fit that has run for this long is never trimmed."""

_CHECKPOINTS, _SECONDS = "checkpoints-name", "seconds"


@dataclass(frozen=True)
class CacheFolder:
    """One folder of the cache, with its size in bytes and the time of its last use."""

    path: Path
    size: int
    used: float

    @property
    def category(self) -> str:
        return self.path.parent.name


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


@contextmanager
def timed(folder: Path) -> Iterator[None]:
    """Add the time of this block to that of a fit's earlier attempts."""
    earlier, start = _seconds(folder), time.monotonic()

    def note(seconds: float) -> None:
        with suppress(OSError):  # A full disk is reported by the fit itself.
            owned(folder).write(_SECONDS, f"{seconds:.1f}".encode())

    note(earlier)
    # A fit that is killed records nothing at its end.
    timer = threading.Timer(max(LONG_SECONDS - earlier, 0), note, [max(earlier, LONG_SECONDS)])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        note(earlier + time.monotonic() - start)


def is_long_fit(folder: Path) -> bool:
    """Tell whether a folder holds a fit, finished or not, that must not be trimmed."""
    return _seconds(folder) >= LONG_SECONDS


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
    if math.isinf(max_bytes := limit()):
        return []
    folders, removed = [folder for folder in contents() if not is_long_fit(folder.path)], []
    size = sum(folder.size for folder in folders)
    for folder in sorted(folders, key=lambda folder: folder.used):
        if size > max_bytes and _remove(folder.path, keep=is_long_fit):
            size -= folder.size
            removed.append(folder)
    return removed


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
    return [folder for folder in contents() if _remove(folder.path)]


def _seconds(folder: Path) -> float:
    """Return how long a folder's fit has run. If it has begun and nothing says, that is long."""
    try:
        return float((folder / _SECONDS).read_text())
    except (OSError, ValueError):
        return LONG_SECONDS if (folder / _CHECKPOINTS).exists() else 0.0


def _measured(path: Path) -> CacheFolder:
    stats = [path.lstat()]
    with suppress(FileNotFoundError):
        stats.append(path.with_suffix(".lock").stat())
    return CacheFolder(path, owned(path).size(), max(info.st_mtime for info in stats))


def _remove(path: Path, keep: Callable[[Path], bool] = lambda path: False) -> bool:
    try:
        # The lock's file stays, or two runs could each lock a file of that name.
        with FileLock(path.with_suffix(".lock"), timeout=0):
            if keep(path):  # Its fit may have ended since the cache was measured.
                return False
            owned(path).remove()
    except Timeout:
        return False
    return True
