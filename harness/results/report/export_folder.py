"""Updating a folder of exported files, without losing a file or an edit of the user's."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from ...errors import GaitbenchError
from ...files.ownership import OwnedFolder
from ...hashing import file_digest


class FolderUpdate:
    """The changes that make `folder` hold the files under `source`, in place of an earlier export.

    Creating it only checks them, and raises if the user's work would be lost. `apply` makes them.
    """

    def __init__(
        self, folder: Path, source: Path, adopt: Callable[[Path], Iterable[str]] | None = None
    ) -> None:
        self._owned, self._source = OwnedFolder(folder, adopt), source
        paths = sorted(path for path in source.rglob("*") if path.is_file())
        self._new = {p.relative_to(source).as_posix(): str(file_digest(p)) for p in paths}
        self._kept: set[str] = set()
        recorded = self._owned.files()
        for name in sorted(self._new.keys() | recorded.keys()):
            if os.path.lexists(folder / name):
                self._check(name, recorded)

    def _check(self, name: str, recorded: Mapping[str, set[str]]) -> None:
        path, new = self._owned.root / name, self._new.get(name)
        present = file_digest(path) if path.is_file() else None
        if new and present == new:
            self._kept.add(name)
        elif name not in recorded:
            raise GaitbenchError(
                f"{path} is not from an earlier export that gaitbench has a record of, so nothing "
                "was written. Move it, or pick another folder."
            )
        elif recorded[name] == {new}:
            self._kept.add(name)  # The user edited it, and our version is unchanged.
        elif recorded[name] and present not in recorded[name]:
            raise GaitbenchError(
                f"{path} was edited after it was exported, and is now out of date. Nothing was "
                "written. Rename, move or delete that file, and export again."
            )

    def apply(self) -> list[Path]:
        """Make the changes, and return the exported files."""
        self._owned.remove(lambda name: name not in self._new)
        for name, digest in self._new.items():
            if name not in self._kept:
                with self._owned.drafted(name, digest) as draft:
                    shutil.copyfile(self._source / name, draft)
        if self._new:
            self._owned.replace_record({name: {digest} for name, digest in self._new.items()})
        return [self._owned.root / name for name in self._new]
