"""Hashes of files' contents."""

import hashlib
import itertools
import os
import re
import stat
import time
from pathlib import Path
from typing import NamedTuple

import xxhash

from .code import code_digest

LARGEST_TEXT = 2**20
"""A larger file is treated as data, and not as settings."""
MOST_SETTINGS = 200
"""A text file with more decimal numbers than this is data too, such as weights in JSON."""
CLOCK_TICK_SECONDS = 2.0
"""The coarsest timestamps of any disk. A second write within one tick may not change them."""


class FileContent(NamedTuple):
    """A regular file's hash, and its bytes if it is code or a small text."""

    digest: str
    text: bytes | None

    @property
    def holds_data(self) -> bool:
        """Whether the file could hold weights, and not only settings."""
        if self.text is None:
            return True
        numbers = re.finditer(rb"\d\.\d", self.text)
        return any(itertools.islice(numbers, MOST_SETTINGS, None))


class FileReader:
    """Hashes files, and remembers each hash until the file changes or the run ends."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, ...], FileContent] = {}

    def of(self, path: str) -> FileContent | None:
        """Return what a path holds now, or None if it is no regular file that can be read."""
        try:
            if not stat.S_ISREG(Path(path).stat().st_mode):
                return None
            with Path(path).open("rb") as file:
                info = os.fstat(file.fileno())
                is_code = path.endswith(".py")
                stamp = (info.st_dev, info.st_ino, info.st_size, is_code)
                times = (info.st_mtime_ns, info.st_ctime_ns)
                if known := self._known.get(stamp + times):
                    return known
                settled = time.time() - info.st_ctime > CLOCK_TICK_SECONDS
                if is_code:
                    content = FileContent(code_digest(text := file.read()), text)
                elif info.st_size <= LARGEST_TEXT:
                    text = file.read()
                    digest = xxhash.xxh3_128_hexdigest(text)
                    content = FileContent(digest, None if b"\0" in text else text)
                else:
                    digest = hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
                    content = FileContent(digest, None)
        except (OSError, ValueError):
            return None
        if settled:
            self._known[stamp + times] = content
        return content
