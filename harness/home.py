"""The one folder that holds all state."""

import errno
import os
import sys
import tempfile
from functools import cache
from pathlib import Path

from platformdirs import user_data_path

from .errors import GaitbenchError


def home() -> Path:
    """Return `GAITBENCH_HOME`, or the platform's user data folder, creating it if need be."""
    chosen = os.environ.get("GAITBENCH_HOME")
    path = Path(chosen).expanduser().absolute() if chosen else user_data_path("gaitbench")
    try:
        # Private, because silhouettes and embeddings are biometric data.
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise GaitbenchError(
            f"Can't use {path} as gaitbench's home: {error.strerror}. "
            "Set GAITBENCH_HOME to a folder that you can write to."
        ) from None
    _check_locks(path)
    return path


@cache
def _check_locks(folder: Path) -> None:
    """Refuse a disk that has no file locks. Commands would wait there forever, or clash."""
    if sys.platform == "win32":
        return
    import fcntl

    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            for lock in (fcntl.flock, fcntl.lockf):  # We use the first, and SQLite the second.
                lock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                lock(file, fcntl.LOCK_UN)
    except OSError as error:
        # A home that is full or read-only can still be read.
        if error.errno in (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP):
            raise GaitbenchError(
                f"Can't use {folder} as gaitbench's home: its disk has no file locks, as on some "
                "NFS and Lustre mounts. Set GAITBENCH_HOME to a folder on another disk, or ask "
                "for this one to be mounted with locks."
            ) from None
