"""Folders of files, read in the same way whether they lie on disk or came out of an archive.

A folder keeps no list of its files unless one is looked up by name. So the memory that a data set
needs grows with its walks, not with its frames.
"""

import io
import os
import re
import stat
import struct
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import IO, NamedTuple

from ..errors import GaitbenchError
from ..natural_sort import natural_key
from . import limits

IMAGE_SUFFIXES = frozenset({"png", "jpg", "jpeg", "bmp", "tif", "tiff", "pgm", "pbm", "webp"})
VIDEO_SUFFIXES = frozenset({"avi", "mp4", "m4v", "mov", "mkv", "webm", "mpg", "mpeg", "mts", "wmv"})

# A spool is one file into which an archive's members are copied, each after its name.
_RECORD = struct.Struct("<IQ")  # the lengths of the name and of the content
_DEEPEST = 8


class File(NamedTuple):
    """A file, or where `size` is given, that many bytes of a spool. `where` is for messages."""

    name: str
    where: str
    path: str
    offset: int = 0
    size: int | None = None

    @property
    def stem(self) -> str:
        return self.name.rpartition(".")[0]

    def head(self, size: int) -> bytes:
        """Return at most the first `size` bytes."""
        return self._replace(size=size if self.size is None else min(size, self.size)).read()

    def read(self) -> bytes:
        try:
            with open(self.path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path a frame is slow)
                status = os.fstat(file.fileno())
                if not stat.S_ISREG(status.st_mode):  # A pipe has no size, and would read as empty.
                    raise GaitbenchError(f"{self.where} is not a regular file. Save it as one.")
                size = status.st_size if self.size is None else self.size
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


class Folder(ABC):
    """A folder on disk or in an archive. An archive itself counts as a folder.

    Attributes:
        parts: The names in its path, starting with the name of what was added.
        where: Its whole path, for messages.
    """

    def __init__(self, parts: tuple[str, ...], where: str) -> None:
        self.parts, self.where = parts, where

    @property
    @abstractmethod
    def parent(self) -> "Folder | None": ...

    @property
    @abstractmethod
    def subfolders(self) -> "Mapping[str, Folder]": ...

    @abstractmethod
    def files(self) -> Iterator[File]:
        """List the files directly inside, in no fixed order."""

    @property
    def name(self) -> str:
        return self.parts[-1]

    @cached_property
    def suffixes(self) -> Counter[str]:
        """The number of files with each suffix."""
        return Counter(suffix_of(file.name) for file in self.files())

    @property
    def image_count(self) -> int:
        return sum(count for suffix, count in self.suffixes.items() if suffix in IMAGE_SUFFIXES)

    @cached_property
    def by_name(self) -> dict[str, File]:
        return {file.name: file for file in self.files()}

    def images(self) -> list[File]:
        return self.with_suffix(IMAGE_SUFFIXES)

    def videos(self) -> list[File]:
        return self.with_suffix(VIDEO_SUFFIXES)

    def with_suffix(self, suffixes: Collection[str]) -> list[File]:
        """Return the files with these suffixes, in the order of the numbers in their names."""
        found = (file for file in self.by_name.values() if suffix_of(file.name) in suffixes)
        return sorted(found, key=lambda file: natural_key(file.name))

    def folder(self, path: str) -> "Folder | None":
        """Return the folder at a relative path, which may have been written on Windows."""
        folder: Folder | None = self
        for step in re.split(r"[/\\]", path):
            if folder and step not in ("", "."):
                folder = folder.parent if step == ".." else folder.subfolders.get(step)
        return folder

    def file(self, path: str) -> File | None:
        """Return the file at a relative path."""
        parent, slash, name = path.replace("\\", "/").rpartition("/")
        folder = self.folder(parent + slash)
        return folder.by_name.get(name) if folder else None

    def walk(self) -> "Iterator[tuple[str, Folder]]":
        """Yield this folder and those under it, nearest first, each after its path and a `/`."""
        waiting: deque[tuple[str, Folder]] = deque([("", self)])
        while waiting:
            path, folder = waiting.popleft()
            yield path, folder
            if path.count("/") < _DEEPEST:
                names = sorted(folder.subfolders, key=natural_key)
                waiting.extend((f"{path}{name}/", folder.subfolders[name]) for name in names)


class DiskFolder(Folder):
    """A folder on disk, at the path `where`."""

    @cached_property
    def parent(self) -> Folder:
        return folder_at(Path(self.where).parent)

    @cached_property
    def subfolders(self) -> Mapping[str, Folder]:
        return {
            entry.name: DiskFolder((*self.parts, entry.name), entry.path)
            for entry in entries(self.where)
            if entry.is_dir() and not (entry.is_symlink() and self._is_under(entry.path))
        }

    def files(self) -> Iterator[File]:
        for entry in entries(self.where):
            if entry.is_file():
                yield File(entry.name, entry.path, entry.path)

    def folder(self, path: str) -> Folder | None:
        if Path(path).is_absolute():
            return folder_at(Path(path)) if os.path.isdir(path) else None  # noqa: PTH112 (it never raises)
        return super().folder(path)

    def _is_under(self, link: str) -> bool:
        return Path(self.where).resolve().is_relative_to(Path(link).resolve())


def folder_at(path: Path) -> DiskFolder:
    return DiskFolder((path.name,), str(path))


class SpooledFolder(Folder):
    """A folder from an archive, whose files were copied into a spool.

    It has no parent or subfolders until `Tree.archive_top` links a copy of it. So it is small
    enough to send to another process.

    Attributes:
        spans: Where its files are: a spool's path, a start and an end. Most folders have one.
    """

    def __init__(self, parts: tuple[str, ...], where: str, parent: Folder | None = None) -> None:
        super().__init__(parts, where)
        self.suffixes = Counter()
        self.spans: list[tuple[str, int, int]] = []
        self._parent = parent
        self._subfolders: dict[str, SpooledFolder] = {}

    @property
    def parent(self) -> Folder | None:
        return self._parent

    @property
    def subfolders(self) -> Mapping[str, Folder]:
        return self._subfolders

    def make_subfolder(self, name: str) -> "SpooledFolder":
        """Return the linked subfolder of this name, and make it if it is new."""
        if name not in self._subfolders:
            where = f"{self.where}/{name}"
            self._subfolders[name] = SpooledFolder((*self.parts, name), where, self)
        return self._subfolders[name]

    def add(self, spool: IO[bytes], name: str, size: int) -> None:
        """Start a file in the spool. The caller writes its `size` bytes next."""
        encoded = name.encode(errors="surrogatepass")
        start = spool.tell()
        end = start + spool.write(_RECORD.pack(len(encoded), size) + encoded) + size
        if self.spans and self.spans[-1][2] == start:
            start = self.spans.pop()[1]
        self.spans.append((spool.name, start, end))
        self.suffixes[suffix_of(name)] += 1

    def files(self) -> Iterator[File]:
        for path, spans in groupby(self.spans, lambda span: span[0]):
            with Path(path).open("rb") as spool:
                for _, start, end in spans:
                    while spool.seek(start) < end:
                        name_size, size = _RECORD.unpack(spool.read(_RECORD.size))
                        name = spool.read(name_size).decode(errors="surrogatepass")
                        offset = start + _RECORD.size + name_size
                        yield File(name, f"{self.where}/{name}", path, offset, size)
                        start = offset + size


def entries(folder: str) -> Iterator[os.DirEntry[str]]:
    """List a folder on disk, without the files that operating systems add."""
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
        f"Can't read {where}: {error.strerror}. Fix or remove it, and add the data again."
    )
