"""Sending data to a node that shares no disk with the driver.

Each packed walk in a call is a blob, which the call names by its hash. A node caches the blobs and
files that it receives, so each is sent once.
"""

import io
import os
import pickle
from collections.abc import Callable, Iterable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...files.atomic_write import write_whole
from ...hashing import file_digest
from ..cache.size_limit import owned, trim

MAX_MESSAGE_BYTES = 2**26
"""The most data in one message. A node asks for the rest."""

Ask = Callable[..., Any]
"""Calls a method of the driver's `BlobServer`, and waits for the answer."""


@dataclass(frozen=True)
class PackedArguments:
    """A call's pickled arguments, the hashes of their blobs, and the blobs sent with them."""

    content: bytes
    digests: list[str]
    blobs: dict[str, Any]


class BlobServer:
    """Serves one submission's blobs and files to its workers, and refuses any other file."""

    def __init__(self, files: Iterable[str]) -> None:
        self._files = set(files)
        self.sent = 0
        """Bytes of frames."""

    def wrap(self, arguments: Any, cached: set[str]) -> tuple[PackedArguments, dict[str, Any]]:
        """Pack arguments for a node that has the `cached` blobs. Also return all their blobs."""
        from ...data.modalities.packed_masks import PackedMasks
        from ...data.packed_walk import PackedWalk
        from ...scenes.store.clips import StoredClip

        named: dict[str, Any] = {}
        files = self._files

        class Wrapper(pickle.Pickler):
            """Replaces each blob with its hash."""

            def persistent_id(self, value: Any) -> Any:
                if type(value) in (PackedWalk, PackedMasks):
                    named[value.digest] = value
                    return value.digest
                if type(value) is StoredClip:
                    files.add(value.path)
                    return StoredClip, vars(value)
                return None

        content = io.BytesIO()
        Wrapper(content, pickle.HIGHEST_PROTOCOL).dump(arguments)
        blobs = self.blobs(named, [digest for digest in named if digest not in cached])
        cached.update(named)
        return PackedArguments(content.getvalue(), list(named), blobs), named

    def blobs(self, named: Mapping[str, Any], digests: Iterable[str]) -> dict[str, Any]:
        """Return as many of the wanted blobs as fit in one message."""
        taken, start = {}, self.sent
        for digest in digests:
            taken[digest] = named[digest]
            self.sent += named[digest].nbytes
            if self.sent - start > MAX_MESSAGE_BYTES:
                break
        return taken

    def allow(self, files: Iterable[str]) -> None:
        self._files.update(files)

    def digest(self, path: str) -> str | None:
        return file_digest(Path(path)) if path in self._files else None

    def piece(self, path: str, start: int) -> bytes:
        if path not in self._files:
            raise PermissionError(f"{path} is no file of this submission.")
        with Path(path).open("rb") as file:
            file.seek(start)
            return file.read(MAX_MESSAGE_BYTES)


class NodeCache:
    """A node's cache of blobs and files, which all its workers share."""

    def __init__(self, home: Path, ask: Ask) -> None:
        self._folder, self._ask = _folder(home), ask

    def unwrap(self, wrapped: PackedArguments) -> Any:
        blobs = self._store(wrapped.blobs)
        for digest in wrapped.digests:
            if digest not in blobs:
                # Only this node's own workers write here. A file may be torn by a power cut.
                with suppress(Exception):
                    blobs[digest] = pickle.loads(self._path(digest).read_bytes())
        while missing := [digest for digest in wrapped.digests if digest not in blobs]:
            blobs |= self._store(self._ask("blobs", missing))
        node_cache = self

        class Unwrapper(pickle.Unpickler):
            """Puts each blob back, and points each clip at this node's copy."""

            def persistent_load(self, name: Any) -> Any:
                if isinstance(name, str):
                    return blobs[name]
                clip = name[0](**name[1])
                return replace(clip, path=str(node_cache.file(clip.path, clip.digest)))

        return Unwrapper(io.BytesIO(wrapped.content)).load()

    def file(self, path: str, digest: str) -> Path:
        """Return this node's copy of a file of the driver's."""
        copy = self._path(digest + Path(path).suffix)
        if not copy.exists():
            with owned(copy.parent).drafted(copy.name) as draft:
                with draft.open("wb") as file:
                    file.writelines(_pieces(self._ask, path))
                if file_digest(draft) != digest:  # Kept under that name, it would spoil later runs.
                    raise OSError(f"{path} changed while it was sent. Run the command again.")
        return copy

    def _store(self, blobs: dict[str, Any]) -> dict[str, Any]:
        for digest, blob in blobs.items():
            with suppress(OSError):  # With a full disk it is only sent again.
                content = pickle.dumps(blob, pickle.HIGHEST_PROTOCOL)
                owned(self._path(digest).parent).write(digest, content)
        return dict(blobs)

    def _path(self, name: str) -> Path:
        return self._folder / name[:2] / name


def cached_digests(home: Path) -> Set[str]:
    """Trim a node's cache to its limit, and return the hashes of what is left."""
    trim()
    return {name.partition(".")[0] for *_, names in os.walk(_folder(home)) for name in names} - {""}


def download(ask: Ask, path: str, target: Path) -> None:
    """Copy a file from the driver."""
    write_whole(target, _pieces(ask, path))


def _pieces(ask: Ask, path: str) -> Iterable[bytes]:
    start = 0
    while start % MAX_MESSAGE_BYTES == 0 and (piece := ask("piece", path, start)):
        yield piece
        start += len(piece)


def _folder(home: Path) -> Path:
    return home / "cache" / "received-1"  # Raise the number with any change to what is pickled.
