"""A submission's file that gaitbench generated from a class, and that is not on the disk."""

import linecache
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

CHOSEN = "__submitted__"
"""The list of the submitted classes, in a generated file. Its other classes are only helpers."""


@dataclass(frozen=True)
class GeneratedFile:
    """The code, and the path where it counts as lying. As text, it is the file's name."""

    path: Path
    code: bytes

    def __fspath__(self) -> str:
        return self.path.name

    __str__ = __fspath__


@contextmanager
def shown_in_tracebacks(path: Path, code: bytes) -> Iterator[None]:
    """Let `traceback` and `inspect` find the lines of a file that is not on the disk."""
    lines = [f"{line}\n" for line in code.decode().split("\n")]
    linecache.cache[str(path)] = len(code), None, lines, str(path)
    try:
        yield
    finally:
        linecache.cache.pop(str(path), None)


@contextmanager
def as_if_on_disk(path: Path, code: bytes) -> Iterator[None]:
    """Show a file's lines in tracebacks, and let subprocesses import it, as a loader's may."""
    with shown_in_tracebacks(path, code), tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        text = f"__file__ = {str(path)!r}\nexec(compile({code!r}, {str(copy)!r}, 'exec'))\n"
        copy.write_text(text, encoding="utf-8")
        sys.path.insert(0, folder)
        try:
            yield
        finally:
            sys.path.remove(folder)
