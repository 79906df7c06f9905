"""Finding the files of a data set that was stored before gaitbench recorded what it made."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_ID = "[0-9a-f]{32}"
_TABLES = ("walks.parquet", "duplicates.parquet", "footage.png", "items.parquet", "truth.parquet")
_PACKED = re.compile(rf"\d+|rgb-1|estimates-1|poses-{_ID}")
_UNINDEXED = re.compile(rf"masks-1/{_ID}\.arrow|misses-1/{_ID}\.(jpg|npz)")


def edition_named(folder: Path) -> str | None:
    """Return the edition that a folder's `info.json` names, or None if it is not gaitbench's."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        fields = json.loads((folder / "info.json").read_bytes())
        if {"format", "layout"} <= fields.keys() and re.fullmatch(_ID, fields["edition"]):
            return str(fields["edition"])
    return None


def stored_files(folder: Path) -> list[str]:
    """Return `info.json`, if it is gaitbench's, and the files of the edition that it names."""
    if (name := edition_named(folder)) is None:
        return []
    edition = folder / name
    paths = [path for path in _edition_files(edition) if path.is_file()]
    return ["info.json", *(path.relative_to(folder).as_posix() for path in paths)]


def _edition_files(edition: Path) -> Iterator[Path]:
    import pandas as pd

    yield from (edition / name for name in _TABLES)
    for index in edition.glob("*/index.parquet"):
        if _PACKED.fullmatch(index.parent.name):
            yield index
            yield index.with_name("frames.lz4" if index.parent.name.isdecimal() else "blocks")
    with suppress(OSError, ValueError, KeyError):
        digests = pd.read_parquet(edition / "items.parquet", columns=["digest"])["digest"]
        yield from (edition / "media" / digest for digest in digests)
    for path in edition.glob("*/*"):
        if _UNINDEXED.fullmatch(path.relative_to(edition).as_posix()):
            yield path
