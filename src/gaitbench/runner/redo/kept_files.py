"""Copies of small data files, and of arrays that were given in Python, which only a redo reads.

They may be biometric, so they stay in the home's cache and never enter the database.
"""

import shutil
from collections.abc import Callable
from pathlib import Path

from ...harness.execution.cache.size_limit import owned
from ...harness.files import scratch
from ...harness.hashing import file_digest
from ...harness.home import home

_NAME = "content"


def kept_path(digest: str) -> Path:
    """Return where the copy with this hash is, unless the cache was trimmed."""
    return home() / "cache" / "inputs" / digest / _NAME


def keep(write: Callable[[Path], object], suffix: str = "") -> Path:
    """Keep the file that `write` makes, and return its path. Its folder's name is its hash."""
    with scratch.temporary() as folder:
        write(draft := folder / f"{_NAME}{suffix}")
        path = kept_path(str(file_digest(draft)))
        with owned(path.parent).drafted(_NAME) as moved:
            shutil.move(draft, moved)  # The cache may be on another disk.
    return path
