"""Paths in a form that stays valid after the submission is moved or copied."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from .libraries import BUILT_IN_PREFIXES, BUILT_INS, source_root

Anchor = Literal["submission", "working", "built-ins", "absolute"]

HUB_FILE = re.compile(r"(.*/(?:models|datasets)--([^/]+))/snapshots/([^/]+)/(.+)")
"""A file in the Hugging Face cache: the repository's folder and name, the revision, the file."""


class Place(NamedTuple):
    """A path, and the folder that it starts from. Links in it are not followed."""

    anchor: Anchor
    path: str


class Places:
    """Converts this process's paths to `Place` objects, and back.

    Args:
        folder: The submission's folder.
        mirror: On a node, the folder that stands for the root of the driver's disk.
    """

    def __init__(self, folder: Path, mirror: Path | None = None) -> None:
        self.folder, self.mirror, self.working = source_root(folder), mirror, Path.cwd()
        self._literals: set[Path] = set()

    def add_literals(self, texts: Iterable[str]) -> None:
        """Record strings from the code or settings. Absolute paths among them never move."""
        for text in texts:
            if len(text) > 1 and (path := Path(os.path.expanduser(text))).is_absolute():  # noqa: PTH111
                self._literals.add(self._on_driver(path))

    def is_literal(self, path: str) -> bool:
        """Tell whether the code or settings contain this absolute path, or a folder above it."""
        return self._literal_parent(self._on_driver(Path(path))) is not None

    def of(self, text: str) -> list[Place]:
        """Return a path's most likely place, and then any other that the model may have meant.

        An absolute path does not show how it was built. If it is near the submission and is not a
        literal, it was probably built from `__file__`.
        """
        if not Path(text).is_absolute() and Path.cwd() == self.working:
            return [Place("working", str(Path(text)))]
        here = Path(text).absolute()
        for prefix in BUILT_IN_PREFIXES:
            if str(here).startswith(prefix):
                return [Place("built-ins", str(here).removeprefix(prefix))]
        path, folder = self._on_driver(here), self._on_driver(self.folder)
        absolute = Place("absolute", str(path))
        shared = next((one for one in (folder, *folder.parents) if path.is_relative_to(one)), None)
        if shared is None or (self.mirror and path == here):
            return [absolute]
        up = [".."] * (len(folder.parts) - len(shared.parts))
        beside = Place("submission", str(Path(*up, path.relative_to(shared))))
        if literal := self._literal_parent(path):
            return [absolute, beside] if shared.is_relative_to(literal) else [absolute]
        if up and (shared == shared.parent or Path.home().is_relative_to(shared)):
            return [absolute, beside]
        return [beside]

    def path(self, place: Place) -> str:
        """Return the path that a place has now."""
        parts = Path(place.path).parts
        if place.anchor == "absolute":
            if self.mirror and os.path.lexists(copy := self.mirror.joinpath(*parts[1:])):
                return str(copy)
            return place.path
        start = {"submission": self.folder, "working": self.working}.get(place.anchor, BUILT_INS)
        while parts[:1] == ("..",):  # These folders are real paths, so no link is skipped.
            start, parts = start.parent, parts[1:]
        return str(start.joinpath(*parts))

    def _literal_parent(self, path: Path) -> Path | None:
        return next((one for one in (path, *path.parents[:-1]) if one in self._literals), None)

    def _on_driver(self, path: Path) -> Path:
        if self.mirror and path.is_relative_to(self.mirror):
            return Path(path.anchor) / path.relative_to(self.mirror)
        return path
