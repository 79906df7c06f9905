"""Folders for work in progress. Each has a lock beside it, which dies with its process."""

import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from .home import home


def claim(parent: Path, *, spare_seconds: float = 0) -> tuple[Path, FileLock]:
    """Return a new folder and its lock, held. Delete those that killed processes have left.

    One that changed in the last `spare_seconds` is kept.
    """
    parent.mkdir(parents=True, exist_ok=True)
    for old in parent.glob("*/"):
        with suppress(Timeout, OSError):
            if time.time() - old.stat().st_mtime >= spare_seconds:
                with _lock(old).acquire(blocking=False):
                    remove(old)
    folder = parent / uuid.uuid4().hex
    lock = _lock(folder)
    lock.acquire()
    folder.mkdir()
    return folder, lock


@contextmanager
def temporary(parent: Path | None = None) -> Iterator[Path]:
    """Give a folder, by default in the home, that outlasts a kill only until the next is made."""
    folder, lock = claim(parent or home() / ".scratch")
    try:
        yield folder
    finally:
        lock.release()
        remove(folder)


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        folder.with_suffix(".lock").unlink()


def _lock(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"), thread_local=False)
