"""Folders for work in progress.

PARENT/ID/work/   the folder that is handed out
PARENT/ID.lock    held for as long as its process lives
"""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from .home import home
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
                    _remove(old)
    root = parent / uuid.uuid4().hex
    try:
        with _lock(root), _owned(root).lease("work") as folder:
            yield folder
    finally:
        _remove(root)


def remove(folder: Path) -> None:
    """Delete a folder from `temporary` whose process has died."""
    _remove(folder.parent)


def _remove(root: Path) -> None:
    with suppress(OSError):
        _owned(root).remove()
        root.with_suffix(".lock").unlink()


def _owned(root: Path) -> OwnedFolder:
    return OwnedFolder(root, pinned=True)


def _lock(root: Path) -> FileLock:
    return FileLock(root.with_suffix(".lock"), thread_local=False)
