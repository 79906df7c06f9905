"""Folders for work in progress. Each has a lock beside it, released when its process ends."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..home import home
from .ownership import OwnedFolder


@contextmanager
def temporary(parent: Path | None = None, *, spare_seconds: float = 0) -> Iterator[Path]:
    """Yield a new folder, by default in the home, and delete it afterwards.

    It first deletes those that killed processes have left, unless the process was still alive in
    the last `spare_seconds`.
    """
    parent = parent or home() / ".scratch"
    parent.mkdir(parents=True, exist_ok=True)
    for old in parent.glob("*/"):
        with suppress(Timeout, OSError):
            changed = _owned(old).last_change()
            if changed is not None and time.time() - changed >= spare_seconds:
                with _lock(old).acquire(blocking=False):
                    remove(old)
    folder = parent / uuid.uuid4().hex
    try:
        with _lock(folder), _owned(folder).lease():
            yield folder
    finally:
        remove(folder)


def remove(folder: Path) -> None:
    """Delete a folder from `temporary` whose process is done with it, or has died."""
    with suppress(OSError):
        _owned(folder).remove()
        folder.with_suffix(".lock").unlink()


def _owned(folder: Path) -> OwnedFolder:
    return OwnedFolder(folder, pinned=True)


def _lock(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"), thread_local=False)
