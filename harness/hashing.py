"""Hashes of values and files."""

import hashlib
import json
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
