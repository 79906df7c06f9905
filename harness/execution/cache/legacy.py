"""Recognising the files of a cache that was written before gaitbench recorded what it made."""

import json
import re
from contextlib import suppress
from pathlib import Path

from ...hashing import file_digest

_KEY = re.compile(r"[0-9a-f]{32}")


def cached_files(folder: Path) -> list[str]:
    """Return the files in a cache folder whose content shows that gaitbench wrote them.

    Nothing lists a fit's checkpoints, so their folder is removed only if it is empty.
    """
    category, keyed = folder.parent.name, _KEY.fullmatch(folder.name)
    with suppress(OSError, ValueError, TypeError):
        if category == "fits" and keyed and _is_pickle(folder / "fit.pickle", b"state"):
            return ["fit.pickle", "steps", "seconds", "checkpoints"]
        if category == "outputs" and keyed:
            form = json.loads((folder / "form.json").read_bytes())
            if {"shape", "dtype", "noise"} <= set(form):
                return ["form.json", "index", "values"]
        if category == "received-1":
            return [path.name for path in folder.iterdir() if _was_received(path)]
    return []


def _was_received(path: Path) -> bool:
    """Tell whether a node stored this file, which is then named for its content's hash."""
    if not (_KEY.fullmatch(path.stem) and path.is_file()):
        return False
    return _is_pickle(path, b"gaitbench.harness.data") or file_digest(path) == path.stem


def _is_pickle(path: Path, word: bytes) -> bool:
    with path.open("rb") as file:
        start = file.read(64)
    return start.startswith(b"\x80") and word in start
