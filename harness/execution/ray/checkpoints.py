"""Copying a fit's checkpoints from its node to the driver, so that they survive the node."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from .transfer import MAX_MESSAGE_BYTES, Ask, download


class Checkpoints:
    """A node's copy of a fit's checkpoint folder, whose changes are sent to the driver."""

    def __init__(self, folder: Path, ask: Ask) -> None:
        self.folder, self._ask = folder, ask
        folder.mkdir(parents=True)
        for name, path in ask("checkpoints").items():
            download(ask, path, folder / name)
        self._sent = self._stamps()

    def send(self, *, skip_open: bool) -> None:
        """Send what has changed. With `skip_open`, leave the files that are being written."""
        stamps = self._stamps()
        for name, stamp in stamps.items():
            if stamp != self._sent.get(name):
                with suppress(FileNotFoundError):
                    self._send(name, skip_open)
        # An old checkpoint goes only when what replaces it has arrived.
        if all(self._sent.get(name) == stamp for name, stamp in stamps.items()):
            for name in self._sent.keys() - stamps.keys():
                self._ask("drop_checkpoint", name)
                del self._sent[name]

    def _send(self, name: str, skip_open: bool) -> None:
        # Stamped first, so that a write which begins after the check is seen at the end.
        before = (self.folder / name).stat()
        if skip_open and self._written(name):
            return
        with (self.folder / name).open("rb") as file:
            for start in range(0, before.st_size or 1, MAX_MESSAGE_BYTES):
                self._ask("add_to_checkpoint", start, file.read(MAX_MESSAGE_BYTES))
            if _stamp(os.fstat(file.fileno())) == _stamp(before):
                self._ask("keep_checkpoint", name)
                self._sent[name] = _stamp(before)

    def _written(self, name: str) -> bool:
        """Tell whether this process has a file open."""
        path = str((self.folder / name).resolve())
        return any(file.path == path for file in psutil.Process().open_files())

    def _stamps(self) -> dict[str, tuple[int, int]]:
        stamps = {}
        for path in self.folder.rglob("*"):
            with suppress(FileNotFoundError):
                if path.is_file():
                    stamps[path.relative_to(self.folder).as_posix()] = _stamp(path.stat())
        return stamps


def _stamp(info: os.stat_result) -> tuple[int, int]:
    return info.st_mtime_ns, info.st_size


class CheckpointReceiver:
    """The driver's side of `Checkpoints`, which stores what a node sends."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._arriving = folder, folder.with_suffix(".arriving")

    def checkpoints(self) -> dict[str, str]:
        files = [path for path in self._folder.rglob("*") if path.is_file()]
        return {path.relative_to(self._folder).as_posix(): str(path) for path in files}

    def add_to_checkpoint(self, start: int, piece: bytes) -> None:
        self._arriving.parent.mkdir(parents=True, exist_ok=True)
        with self._arriving.open("ab" if start else "wb") as file:
            file.write(piece)

    def keep_checkpoint(self, name: str) -> None:
        self._inside(name).parent.mkdir(parents=True, exist_ok=True)
        self._arriving.replace(self._inside(name))

    def drop_checkpoint(self, name: str) -> None:
        self._inside(name).unlink(missing_ok=True)

    def _inside(self, name: str) -> Path:
        if not (self._folder / name).resolve().is_relative_to(self._folder.resolve()):
            raise PermissionError(f"{name} is outside the fit's folder.")
        return self._folder / name
