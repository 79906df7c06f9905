"""Hashes of values and files."""

import hashlib
import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import xxhash


def fingerprint(*values: Any) -> str:
    """Return a hash of JSON-like values that doesn't depend on the order of their keys."""
    return xxhash.xxh3_128_hexdigest(json.dumps(values, sort_keys=True, default=repr).encode())


def file_digest(path: Path) -> str | None:
    """Return a hash of a file's content, or None if it can't be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
    except OSError:
        return None


def remembered_digest(path: Path) -> str | None:
    """Return `file_digest`, and read the file again only if it has changed since."""
    with suppress(OSError):
        return _digest_at(path, path.stat().st_ctime_ns)
    return None


@lru_cache(maxsize=65536)
def _digest_at(path: Path, changed: int) -> str | None:
    return file_digest(path)
