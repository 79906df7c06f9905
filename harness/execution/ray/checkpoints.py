"""Copying a fit's checkpoints from its node to the driver, so that they survive the node."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from ...files.atomic_write import write_whole
from ..methods import bind
from .driver_files import MAX_MESSAGE_BYTES, Ask, DriverFiles, read_pieces


class Checkpoints:
    """A node's copy of a fit's checkpoint folder, whose changes are sent to the driver."""

    def __init__(self, folder: Path, ask: Ask) -> None:
        self.folder, self._ask = folder, ask
        folder.mkdir(parents=True)
        for name, path in ask(bind(DriverFiles.checkpoints)).items():
            write_whole(folder / name, read_pieces(ask, path))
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
                self._ask(bind(DriverFiles.drop_checkpoint, name))
                del self._sent[name]

    def _send(self, name: str, skip_open: bool) -> None:
        # Stamped first, so that a write which begins after the check is seen at the end.
        before = (self.folder / name).stat()
        if skip_open and self._written(name):
            return
        with (self.folder / name).open("rb") as file:
            for start in range(0, before.st_size or 1, MAX_MESSAGE_BYTES):
                self._ask(bind(DriverFiles.add_to_checkpoint, start, file.read(MAX_MESSAGE_BYTES)))
            if _stamp(os.fstat(file.fileno())) == _stamp(before):
                self._ask(bind(DriverFiles.keep_checkpoint, name))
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
