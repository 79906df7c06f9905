"""Folders that a reader can step between, on disk or in an unpacked archive."""

import os
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

from ....harness.files.folders import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    DiskFolder,
    File,
    Folder,
    entries,
    suffix_of,
)
from ....harness.files.tree import Tree
from ....harness.natural_sort import natural_key

_DEEPEST = 8


class Place(ABC):
    """A folder. `where` is for messages."""

    name: str
    where: str

    @property
    @abstractmethod
    def parent(self) -> "Place | None": ...

    @property
    @abstractmethod
    def folders(self) -> "dict[str, Place]": ...

    @abstractmethod
    def _list(self) -> Iterator[File]: ...

    @cached_property
    def files(self) -> dict[str, File]:
        return {file.name: file for file in self._list()}

    def images(self) -> list[File]:
        return self.with_suffix(IMAGE_SUFFIXES)

    def videos(self) -> list[File]:
        return self.with_suffix(VIDEO_SUFFIXES)

    def with_suffix(self, suffixes: Collection[str]) -> list[File]:
        """Return those files in the order of the numbers in their names."""
        found = (file for file in self.files.values() if suffix_of(file.name) in suffixes)
        return sorted(found, key=lambda file: natural_key(file.name))

    def folder(self, path: str) -> "Place | None":
        """Follow a relative path, which may have been written on Windows."""
        place: Place | None = self
        for step in re.split(r"[/\\]", path):
            if place and step not in ("", "."):
                place = place.parent if step == ".." else place.folders.get(step)
        return place

    def file(self, path: str) -> File | None:
        folder, slash, name = path.replace("\\", "/").rpartition("/")
        place = self.folder(folder + slash)
        return place.files.get(name) if place else None

    def below(self) -> "Iterator[tuple[str, Place]]":
        """Yield this folder and all under it, the nearest first, each after its path and a `/`."""
        waiting: deque[tuple[str, Place]] = deque([("", self)])
        while waiting:
            path, place = waiting.popleft()
            yield path, place
            if path.count("/") < _DEEPEST:
                names = sorted(place.folders, key=natural_key)
                waiting.extend((f"{path}{name}/", place.folders[name]) for name in names)


class OnDisk(Place):
    def __init__(self, path: Path) -> None:
        self._path, self.name, self.where = path, path.name, str(path)

    @cached_property
    def parent(self) -> Place:
        return OnDisk(self._path.parent)

    @cached_property
    def folders(self) -> dict[str, Place]:
        inside = (Path(entry.path) for entry in entries(self.where) if entry.is_dir())
        return {path.name: OnDisk(path) for path in inside if not self._leads_back(path)}

    def folder(self, path: str) -> Place | None:
        if Path(path).is_absolute():
            return OnDisk(Path(path)) if os.path.isdir(path) else None  # noqa: PTH112 (it never raises)
        return super().folder(path)

    def _list(self) -> Iterator[File]:
        return DiskFolder((), self.where).files()

    def _leads_back(self, path: Path) -> bool:
        return path.is_symlink() and self._path.resolve().is_relative_to(path.resolve())


class Unpacked(Place):
    def __init__(self, name: str, where: str, parent: "Unpacked | None" = None) -> None:
        self.name, self.where, self._parent = name, where, parent
        self._folders: dict[str, Unpacked] = {}
        self._contents: list[Folder] = []

    @classmethod
    def of(cls, tree: Tree) -> "Unpacked":
        root = cls(tree.root.stem, str(tree.root))
        for folder in tree.folders:
            place = root
            for name in folder.parts[1:]:
                place = place._folders.setdefault(name, cls(name, f"{place.where}/{name}", place))
            place._contents.append(folder)
        return root

    @property
    def parent(self) -> Place | None:
        return self._parent

    @cached_property
    def folders(self) -> dict[str, Place]:
        return dict(self._folders)

    def _list(self) -> Iterator[File]:
        return (file for folder in self._contents for file in folder.files())


def stem(file: File) -> str:
    return file.name.rpartition(".")[0]
