"""Sending data to a node that shares no disk with the driver.

Each packed walk in a call is a blob, which the call names by its hash. A node caches the blobs and
files that it receives, so each is sent once.
"""

import io
import os
import pickle
from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...files.folders import File
from ...hashing import file_digest, remembered_digest
from ..cache.size_limit import owned, trim
from ..methods import bind
from ..tasks import Work
from .driver_files import Ask, DriverFiles, read_pieces


@dataclass(frozen=True)
class PackedWork:
    """A call's pickled work, the hashes of its blobs, and the blobs sent with it."""

    content: bytes
    digests: list[str]
    blobs: dict[str, Any]


def pack(work: Work, cached: set[str], files: DriverFiles) -> PackedWork:
    """Pack work for a node that has the `cached` blobs. Add its blobs and clips to `files`."""
    from ...data.modalities.packed_masks import PackedMasks
    from ...data.packed_walk import PackedWalk
    from ...scenes.store.clips import StoredClip

    named = files.named_blobs

    class Packer(pickle.Pickler):
        """Replaces each blob with its hash."""

        def persistent_id(self, value: Any) -> Any:
            if type(value) in (PackedWalk, PackedMasks):
                named[value.digest] = value
                return value.digest
            if type(value) is StoredClip:
                files.allowed.add(value.path)
                return StoredClip, vars(value)
            if type(value) is File:  # A user's video, which the node decodes.
                files.allowed.add(value.path)
                return File, tuple(value), remembered_digest(Path(value.path)) or "unreadable"
            return None

    content = io.BytesIO()
    Packer(content, pickle.HIGHEST_PROTOCOL).dump(work)
    blobs = files.blobs(digest for digest in named if digest not in cached)
    cached.update(named)
    return PackedWork(content.getvalue(), list(named), blobs)


class NodeCache:
    """A node's cache of blobs and files, which all its workers share."""

    def __init__(self, home: Path, ask: Ask) -> None:
        self._folder, self._ask = _folder(home), ask

    def unpack(self, packed: PackedWork) -> Work:
        blobs = self._store(packed.blobs)
        for digest in packed.digests:
            if digest not in blobs:
                # Only this node's own workers write here. A file may be torn by a power cut.
                with suppress(Exception):
                    blobs[digest] = pickle.loads(self._path(digest).read_bytes())
        while missing := [digest for digest in packed.digests if digest not in blobs]:
            blobs |= self._store(self._ask(bind(DriverFiles.blobs, missing)))
        node_cache = self

        class Unpacker(pickle.Unpickler):
            """Puts each blob back, and points each clip or video at this node's copy."""

            def persistent_load(self, name: Any) -> Any:
                if isinstance(name, str):
                    return blobs[name]
                if name[0] is File:
                    file = File(*name[1])
                    return file._replace(path=str(node_cache.file(file.path, name[2])))
                clip = name[0](**name[1])
                return replace(clip, path=str(node_cache.file(clip.path, clip.digest)))

        return Unpacker(io.BytesIO(packed.content)).load()

    def file(self, path: str, digest: str) -> Path:
        """Return this node's copy of a file of the driver's."""
        copy = self._path(digest + Path(path).suffix)
        if not copy.exists():
            with owned(copy.parent).drafted(copy.name) as draft:
                with draft.open("wb") as file:
                    file.writelines(read_pieces(self._ask, path))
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


def _folder(home: Path) -> Path:
    return home / "cache" / "received-1"  # Raise the number with any change to what is pickled.
