"""Making a submission's files available on a node that shares no disk with the driver.

The node creates an empty file for each name, so that listings and globs work. A file's content is
fetched when it is first opened. Nothing else leaves the driver.
"""

import os
import shutil
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from ...files.atomic_write import drafted
from ...identity.children import run_in_new_children
from ...identity.libraries import BUILT_INS, is_installed
from ...identity.parameters import texts
from ...identity.scan import scan
from ...plugin.source import Source, replace_paths
from ..methods import bind
from .driver_files import Ask, DriverFiles
from .transfer import NodeCache

MAX_FILES_PER_FOLDER = 20_000
"""Beyond this many, the most deeply nested files of a folder are left out."""
_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/bin/", "/bin/")


@dataclass(frozen=True)
class FileListing:
    """The driver's files that a submission could read.

    Attributes:
        named: The files that its code or parameters name. They are fetched at once, since compiled
            code may read them without a call to `open`.
        absolute: The normalised form of each absolute path in its code or parameters.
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
        own = () if source.path.is_relative_to(BUILT_INS) else {folder, source.top_package()}
        files = {file for top in own if top for file in _tree(top)}
        absolute, named = {}, set()
        for text in parameters | (names.constants | names.paths) - names.outputs:
            with suppress(OSError, ValueError, RuntimeError):  # Most text is no path.
                path = Path(text).expanduser()
                if path.is_absolute():
                    if not _is_drivers(path, folder, text in parameters, text in names.constants):
                        continue
                    if text in parameters or text in names.constants:
                        absolute[text] = os.path.normpath(path)
                if path.name not in ("", ".."):
                    for base in (working, folder):
                        found = Path(os.path.normpath(base / path))
                        files.update(_tree(found))
                        if found.is_file():
                            named.add(str(found))
        return cls(sorted(files), sorted(named), absolute, working, BUILT_INS)


class RemoteFiles:
    """A mirror of the driver's files under `root`. It changes the working folder to match."""

    def __init__(self, listing: FileListing, root: Path, node_cache: NodeCache, ask: Ask) -> None:
        self._listing, self.root, self._node_cache, self._ask = (
            listing,
            root.resolve(),
            node_cache,
            ask,
        )
        self._unfetched = {str(self._on_node(path)): path for path in listing.files}
        self._lock, self._process = threading.RLock(), os.getpid()
        for path in map(Path, self._unfetched):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        self._on_node(listing.working).mkdir(parents=True, exist_ok=True)
        os.chdir(self._on_node(listing.working))
        sys.addaudithook(self._fetch_on_open)
        # Like the hook, it lasts as long as the process.
        self._children = run_in_new_children(partial(_refuse_in_child, self._unfetched))
        self._children.__enter__()
        for name in listing.named:
            self._on_node(name).open("rb").close()

    def source(self, source: Source) -> Source:
        """Return the submission with this node's paths. A built-in uses the node's own copy."""
        node_paths = {
            text: str(self._on_node(path)) for text, path in self._listing.absolute.items()
        }
        path = self._on_node(source.path)
        if source.path.is_relative_to(self._listing.built_ins):
            path = BUILT_INS / source.path.relative_to(self._listing.built_ins)
        return replace(
            source,
            path=path,
            parameters=replace_paths(source.parameters, node_paths),
            node_paths=node_paths,
        )

    def _on_node(self, path: str | Path) -> Path:
        return self.root.joinpath(*Path(path).parts[1:])

    def _fetch_on_open(self, event: str, arguments: tuple[Any, ...]) -> None:
        if (path := _opened_path(event, arguments)) not in self._unfetched:
            return
        if os.getpid() != self._process:
            raise _cannot_fetch(self._unfetched[path])
        with self._lock:
            if (original := self._unfetched.get(path)) and (
                digest := self._ask(bind(DriverFiles.digest, original))
            ):
                with drafted(Path(path)) as draft:
                    shutil.copyfile(self._node_cache.file(original, digest), draft)
            self._unfetched.pop(path, None)


def _opened_path(event: str, arguments: tuple[Any, ...]) -> str:
    """Return the absolute path that an audit event opens, or "" if it opens none."""
    if event not in ("open", "import"):  # An extension module is imported without being opened.
        return ""
    name = arguments[1] if event == "import" else arguments[0]
    if not isinstance(name, str | bytes | os.PathLike):
        return ""
    return os.path.abspath(os.fsdecode(name))  # noqa: PTH100 (it must not follow links)


def _refuse_in_child(unfetched: dict[str, str]) -> None:
    """Make a spawned child fail where it would read an empty placeholder as the real file."""

    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        if (path := _opened_path(event, arguments)) in unfetched and not Path(path).stat().st_size:
            raise _cannot_fetch(unfetched[path])

    sys.addaudithook(refuse)


def _cannot_fetch(path: str) -> OSError:
    return OSError(f"A subprocess can't fetch {path}. List it in `files`.")


def _is_drivers(path: Path, folder: Path, is_parameter: bool, is_constant: bool) -> bool:
    """Tell whether an absolute path means the driver's files, and not the node's own."""
    if is_parameter:
        return path.exists()
    if str(path).startswith(_SYSTEM_FOLDERS) or is_installed(path):
        return False
    # A folder that is a literal in the code is likely a shared disk, or a place to write to.
    beside = not is_constant and not folder.is_relative_to(os.path.normpath(path))
    return path.is_file() or (path.is_dir() and beside)


def _tree(top: Path) -> Iterator[str]:
    """Yield a file, or a folder's files, without hidden folders and Python environments."""

    def walk() -> Iterator[str | None]:
        folders = deque([top])
        while folders:
            with suppress(OSError), os.scandir(folders.popleft()) as entries:
                for entry in entries:
                    yield entry.path if entry.is_file() else None
                    skipped = entry.name.startswith(".") or entry.name == "__pycache__"
                    if entry.is_dir() and not (skipped or Path(entry, "pyvenv.cfg").exists()):
                        folders.append(Path(entry))

    return iter([str(top)]) if top.is_file() else filter(None, islice(walk(), MAX_FILES_PER_FOLDER))
