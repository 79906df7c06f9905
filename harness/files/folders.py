"""Folders of files, read in the same way whether they lie on disk or came out of an archive.

A folder holds no list of its files, so that memory follows the walks and not the frames.
"""

import io
import os
import stat
import struct
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

from ..errors import GaitbenchError
from . import limits

IMAGE_SUFFIXES = frozenset({"png", "jpg", "jpeg", "bmp", "tif", "tiff", "pgm", "pbm", "webp"})
VIDEO_SUFFIXES = frozenset({"avi", "mp4", "m4v", "mov", "mkv", "webm", "mpg", "mpeg", "mts", "wmv"})

# A spool is one file into which an archive's members are copied, each after its name.
_RECORD = struct.Struct("<IQ")  # the lengths of the name and of the content


class File(NamedTuple):
    """A file, or where `size` is given, that many bytes of a spool. `where` is for messages."""

    name: str
    where: str
    path: str
    offset: int = 0
    size: int | None = None

    def read(self) -> bytes:
        try:
            with open(self.path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path a frame is slow)
                facts = os.fstat(file.fileno())
                if not stat.S_ISREG(facts.st_mode):  # A pipe has no size, and would read as empty.
                    raise GaitbenchError(f"{self.where} is no ordinary file. Save it as one.")
                size = facts.st_size if self.size is None else self.size
                if size > limits.FILE_BYTES:
                    raise GaitbenchError(
                        f"{self.where} is over the limit of {limits.FILE_BYTES >> 20} MB a file. "
                        "Replace or delete it, and add the data again."
                    )
                file.seek(self.offset)
                return file.read(size)
        except OSError as error:
            raise unreadable(self.where, error) from None

    def open(self) -> io.BufferedIOBase:
        """Return it as a stream, so that a long video on disk is never held whole."""
        if self.size is not None:
            return io.BytesIO(self.read())
        try:
            return Path(self.path).open("rb")
        except OSError as error:
            raise unreadable(self.where, error) from None


def file_at(path: Path) -> File:
    return File(path.name, str(path), str(path))


@dataclass
class Folder(ABC):
    """`parts` is its path, from the name of what was added on; an archive counts as a folder."""

    parts: tuple[str, ...]
    where: str
    suffixes: Counter[str] = field(default_factory=Counter, kw_only=True)

    @property
    def images(self) -> int:
        return sum(count for suffix, count in self.suffixes.items() if suffix in IMAGE_SUFFIXES)

    @abstractmethod
    def files(self) -> Iterator[File]:
        """List the files directly inside, in no fixed order."""


@dataclass
class DiskFolder(Folder):
    def files(self) -> Iterator[File]:
        for entry in entries(self.where):
            if entry.is_file():
                yield File(entry.name, entry.path, entry.path)


@dataclass
class SpooledFolder(Folder):
    """`spans` are the stretches of the spool that hold its files: one, in most archives."""

    spool: str
    spans: list[tuple[int, int]] = field(default_factory=list)

    def add(self, spool: IO[bytes], name: str, size: int) -> None:
        """Start a file in the spool. The caller writes its `size` bytes next."""
        encoded = name.encode(errors="surrogatepass")
        start = spool.tell()
        end = start + spool.write(_RECORD.pack(len(encoded), size) + encoded) + size
        if self.spans and self.spans[-1][1] == start:
            start = self.spans.pop()[0]
        self.spans.append((start, end))
        self.suffixes[suffix_of(name)] += 1

    def files(self) -> Iterator[File]:
        with Path(self.spool).open("rb") as spool:
            for start, end in self.spans:
                while spool.seek(start) < end:
                    name_size, size = _RECORD.unpack(spool.read(_RECORD.size))
                    name = spool.read(name_size).decode(errors="surrogatepass")
                    offset = start + _RECORD.size + name_size
                    yield File(name, f"{self.where}/{name}", self.spool, offset, size)
                    start = offset + size


def entries(folder: str) -> Iterator[os.DirEntry[str]]:
    """List a folder on disk, less what operating systems leave in it."""
    try:
        with os.scandir(folder) as listing:
            yield from (entry for entry in listing if not is_system_file(entry.name))
    except OSError as error:
        raise unreadable(folder, error) from None


def is_system_file(name: str) -> bool:
    return name.startswith("._") or name in {"__MACOSX", ".DS_Store", ".git", "@eaDir", "Thumbs.db"}


def suffix_of(name: str) -> str:
    _, dot, suffix = name.rpartition(".")
    return suffix.lower() if dot else ""


def unreadable(where: str, error: OSError) -> GaitbenchError:
    return GaitbenchError(
        f"Can't read {where}: {error.strerror}. Mend or remove it, and add the data again."
    )
