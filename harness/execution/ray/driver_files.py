"""What a node that shares no disk may read from the driver, and write to it."""

from collections.abc import Iterable, Iterator, MutableMapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from ...hashing import file_digest
from ..methods import Method, Result, bind

MAX_MESSAGE_BYTES = 2**26
"""The most data in one message. A node asks for the rest."""


@dataclass
class DriverFiles:
    """Serves one call's blobs, files and checkpoints to its worker, and refuses any other file.

    Attributes:
        allowed: The paths that the submission's workers may read.
        named_blobs: The packed walks in the call's arguments, by their hashes.
        checkpoint_folder: Where a fit's checkpoints are kept.
    """

    allowed: set[str]
    named_blobs: MutableMapping[str, Any] = field(default_factory=dict)
    checkpoint_folder: Path | None = None

    def blobs(self, digests: Iterable[str]) -> dict[str, Any]:
        """Return as many of the wanted blobs as fit in one message."""
        taken, size = {}, 0
        for digest in digests:
            taken[digest] = self.named_blobs[digest]
            if (size := size + taken[digest].nbytes) > MAX_MESSAGE_BYTES:
                break
        return taken

    def digest(self, path: str) -> str | None:
        return file_digest(Path(path)) if path in self.allowed else None

    def piece(self, path: str, start: int) -> bytes:
        if path not in self.allowed:
            raise PermissionError(f"{path} is no file of this submission.")
        with Path(path).open("rb") as file:
            file.seek(start)
            return file.read(MAX_MESSAGE_BYTES)

    def checkpoints(self) -> dict[str, str]:
        """Return the path of each checkpoint, by its name, and allow them to be read."""
        folder = self._checkpoint(".")
        files = [path for path in folder.rglob("*") if path.is_file()]
        self.allowed.update(map(str, files))
        return {path.relative_to(folder).as_posix(): str(path) for path in files}

    def add_to_checkpoint(self, start: int, piece: bytes) -> None:
        self._arriving.parent.mkdir(parents=True, exist_ok=True)
        with self._arriving.open("ab" if start else "wb") as file:
            file.write(piece)

    def keep_checkpoint(self, name: str) -> None:
        self._checkpoint(name).parent.mkdir(parents=True, exist_ok=True)
        self._arriving.replace(self._checkpoint(name))

    def drop_checkpoint(self, name: str) -> None:
        self._checkpoint(name).unlink(missing_ok=True)

    @property
    def _arriving(self) -> Path:
        return self._checkpoint(".").with_suffix(".arriving")

    def _checkpoint(self, name: str) -> Path:
        folder = self.checkpoint_folder
        if not (folder and (folder / name).resolve().is_relative_to(folder.resolve())):
            raise PermissionError(f"{name} is outside the fit's folder.")
        return folder / name


class Ask(Protocol):
    """Calls a method of the driver's `DriverFiles`, and waits for its result."""

    def __call__(self, method: Method[DriverFiles, Result], /) -> Result: ...


def read_pieces(ask: Ask, path: str) -> Iterator[bytes]:
    """Yield the content of a file of the driver's."""
    start = 0
    while start % MAX_MESSAGE_BYTES == 0 and (piece := ask(bind(DriverFiles.piece, path, start))):
        yield piece
        start += len(piece)
