"""A submission's files on a node.

The node is told their names, and lays out an empty file for each, so that a search for one finds
it. A file's content is fetched when it is first opened. Nothing else leaves the driver.
"""

import os
import shutil
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from ...files.atomic_write import drafted
from ...identity.libraries import BUILT_INS, is_installed
from ...identity.parameters import texts
from ...identity.scan import scan
from ...plugin.source import Source, replace_paths
from .transfer import Ask, NodeCache

MOST_NAMES = 20_000
"""Of each folder, the nearest first."""
_MACHINES_OWN = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/bin/", "/bin/")


@dataclass(frozen=True)
class FileListing:
    """What a submission could read on the driver.

    `named` are the files that it spells out, which compiled code may read without opening them in
    Python. `absolute` are the texts that will have to name other paths on a node.
    """

    files: list[str]
    named: list[str]
    absolute: dict[str, str]
    working: Path
    built_ins: Path

    @classmethod
    def of(cls, source: Source) -> "FileListing":
        folder, working = source.path.parent, Path.cwd()
        names, parameters = scan(source.path, source.code), set(texts(source.parameters))
        files = set() if source.path.is_relative_to(BUILT_INS) else set(_tree(folder))
        absolute, named = {}, set()
        for text in parameters | (names.constants | names.paths) - names.outputs:
            with suppress(OSError, ValueError, RuntimeError):  # Most text is no path.
                path = Path(text).expanduser()
                if path.is_absolute():
                    if not _travels(path, folder, text in parameters, text in names.constants):
                        continue
                    if text in parameters or text in names.constants:
                        absolute[text] = os.path.normpath(path)
                if path.name not in ("", ".."):
                    for base in (working, folder):
                        found = Path(os.path.normpath(base / path))
                        files.update(_tree(found))
                        named.update([str(found)] * found.is_file())
        return cls(sorted(files), sorted(named), absolute, working, BUILT_INS)


class RemoteFiles:
    """Takes over the process's working folder, and its opening of files under `root`."""

    def __init__(self, listing: FileListing, root: Path, node_cache: NodeCache, ask: Ask) -> None:
        self._listing, self.root, self._node_cache, self._ask = (
            listing,
            root.resolve(),
            node_cache,
            ask,
        )
        self._absent = {str(self._here(path)): path for path in listing.files}
        self._lock, self._process = threading.RLock(), os.getpid()
        for path in map(Path, self._absent):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        self._here(listing.working).mkdir(parents=True, exist_ok=True)
        os.chdir(self._here(listing.working))
        sys.addaudithook(self._opening)
        for name in listing.named:
            self._here(name).open("rb").close()

    def source(self, source: Source) -> Source:
        """Return a submission as it is here. A built-in is the node's own copy."""
        moved = {text: str(self._here(path)) for text, path in self._listing.absolute.items()}
        path = self._here(source.path)
        if source.path.is_relative_to(self._listing.built_ins):
            path = BUILT_INS / source.path.relative_to(self._listing.built_ins)
        return replace(
            source, path=path, parameters=replace_paths(source.parameters, moved), moved=moved
        )

    def _here(self, path: str | Path) -> Path:
        return self.root.joinpath(*Path(path).parts[1:])

    def _opening(self, event: str, arguments: tuple[Any, ...]) -> None:
        # An extension module is loaded without being opened.
        name = arguments[event == "import"] if event in ("open", "import") else None
        if not isinstance(name, str | bytes | os.PathLike):
            return
        path = os.path.abspath(os.fsdecode(name))  # noqa: PTH100 (it must not follow links)
        if path not in self._absent:
            return
        if os.getpid() != self._process:
            raise OSError(f"A subprocess can't fetch {self._absent[path]}. List it in `files`.")
        with self._lock:
            if (original := self._absent.get(path)) and (digest := self._ask("digest", original)):
                with drafted(Path(path)) as draft:
                    shutil.copyfile(self._node_cache.file(original, digest), draft)
            self._absent.pop(path, None)


def _travels(path: Path, folder: Path, is_parameter: bool, is_constant: bool) -> bool:
    """Tell whether an absolute path means the driver's files, and not the node's own."""
    if is_parameter:
        return path.exists()
    if str(path).startswith(_MACHINES_OWN) or is_installed(path):
        return False
    # A folder that the code spells out is likely a shared disk, or a place to write to.
    beside = not is_constant and not folder.is_relative_to(os.path.normpath(path))
    return path.is_file() or (path.is_dir() and beside)


def _tree(top: Path) -> Iterator[str]:
    """Yield a file, or a folder's files, less what is hidden or belongs to an environment."""

    def walk() -> Iterator[str | None]:
        folders = deque([top])
        while folders:
            with suppress(OSError), os.scandir(folders.popleft()) as entries:
                for entry in entries:
                    yield entry.path if entry.is_file() else None
                    skipped = entry.name.startswith(".") or entry.name == "__pycache__"
                    if entry.is_dir() and not (skipped or Path(entry, "pyvenv.cfg").exists()):
                        folders.append(Path(entry))

    return iter([str(top)]) if top.is_file() else filter(None, islice(walk(), MOST_NAMES))
