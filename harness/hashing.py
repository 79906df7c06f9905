"""Stable names for values."""

import json
from typing import Any

import xxhash


def fingerprint(*values: Any) -> str:
    """Return a hash of JSON-like values that doesn't depend on the order of their keys."""
    return xxhash.xxh3_128_hexdigest(json.dumps(values, sort_keys=True, default=repr).encode())
