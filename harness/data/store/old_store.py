"""What the first release stored differently: its list of files, and its place for poses."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

_ID = "[0-9a-f]{32}"
_TABLES = ("walks.parquet", "duplicates.parquet", "footage.png", "items.parquet", "truth.parquet")
_PACKED = re.compile(rf"\d+|rgb-1|estimates-1|poses-{_ID}")
_UNINDEXED = re.compile(rf"masks-1/{_ID}\.arrow|misses-1/{_ID}\.(jpg|npz)")


def from_stored(fields: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of `Info` for those of an `info.json`, which has poses apart."""
    if not (poses := fields.get("poses")):
        return fields
    constants = {"joint_layout": poses["layout"], "joints": poses["joints"]}
    inputs = {**fields.get("inputs", {}), "pose": {**poses, "constants": constants}}
    main = {} if fields.get("silhouettes", True) else {"main_input": "pose"}
    return {**main, **fields, "inputs": inputs}


def to_stored(fields: dict[str, Any]) -> dict[str, Any]:
    """Reverse `from_stored`, so that the first release can still read a data set's poses."""
    inputs = dict(fields["inputs"])
    if poses := dict(inputs.pop("pose", {})):
        constants = poses.pop("constants")
        poses |= {"layout": constants["joint_layout"], "joints": constants["joints"]}
    stored = {**fields, "inputs": inputs, "poses": poses or None}
    return stored | {"format": format_of(stored)}


def format_of(stored: dict[str, Any]) -> int:
    """Return the format of an `info.json`: the lowest that no older gaitbench would misread.

    Format 1 has no input but silhouettes and poses. The first release would fail on any other, or
    forget it when it joins poses.
    """
    return 2 if stored.get("inputs") else 1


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
