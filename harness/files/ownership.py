"""The record of which files gaitbench made. It deletes and replaces no others.

Each folder that it writes to has a hidden record, with a JSON line for each file. A line is written
before its file is, so a killed process leaves nothing unrecorded.
"""

import itertools
import json
import os
import posixpath
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

import xxhash

from ..hashing import file_digest, fingerprint
from .atomic_write import drafted, write_whole

RECORD = ".gaitbench-files"
HEARTBEAT_SECONDS = 0.5
LATE_SECONDS = 2.0
"""How long after its last heartbeat a killed process may still have written a file."""

Files = dict[str, set[str]]
"""Paths inside a folder, each with the digests that it was written with, if any were recorded."""


class OwnedFolder:
    """A folder that may hold both gaitbench's files and the user's.

    Args:
        root: The folder. It need not exist yet.
        adopt: For a folder from before records were kept, returns the files that its index names.
        pinned: Whether the record lies beside the folder, and holds only under its present name. A
            copy that the user makes of such a folder is the user's.
    """

    def __init__(
        self,
        root: Path,
        adopt: Callable[[Path], Iterable[str]] | None = None,
        *,
        pinned: bool = False,
    ) -> None:
        self.root, self._adopt = root, adopt
        beside = root.parent / f"{RECORD}-{fingerprint(root.parts[-2:])[:16]}"
        self._record = beside if pinned else root / RECORD
        self._lease = self._record.with_suffix(".lease")

    def files(self) -> Files:
        """Return the files and folders that are ours, oldest first. Some may not exist."""
        files: Files = {}
        for name, digest in [*self._lines(), *((name, "") for name in self._leased())]:
            if _is_inside(name):
                files.setdefault(name, set()).update([digest] if digest else [])
        return files

    def size(self) -> int:
        """Return the total size of our files, in bytes."""
        total = 0
        for path in self._paths(self.files()):
            with suppress(OSError):
                if not path.is_dir():
                    total += path.lstat().st_size
        return total

    def add(self, *names: str, digest: str = "") -> None:
        """Record files or folders that are about to be written, and make the root if need be."""
        lines = [] if self._record.exists() else self._lines()
        lines += [(name, digest) for name in names]
        self.root.mkdir(parents=True, exist_ok=True)
        with self._record.open("ab", buffering=0) as record:
            record.write(_encode(lines))

    @contextmanager
    def drafted(self, name: str, digest: str = "") -> Iterator[Path]:
        """Yield a temporary path, which becomes our file `name` if the block ends well."""
        with drafted(self.root / name) as draft:
            self.add(draft.relative_to(self.root).as_posix(), name, digest=digest)
            draft.parent.mkdir(parents=True, exist_ok=True)
            yield draft

    def write(self, name: str, content: bytes) -> None:
        """Write one of our files, whole or not at all."""
        with self.drafted(name) as draft:
            draft.write_bytes(content)

    def publish(self, name: str, content: bytes) -> Path:
        """Write a file for the user to open, and return its path.

        Where `name` is a file of the user's, or has been edited, it is numbered: `a+2.png`.
        """
        digest = xxhash.xxh3_128_hexdigest(content)
        path = next(
            path
            for path in numbered(self.root / name)
            if not os.path.lexists(path) or self.unedited(path.name) or file_digest(path) == digest
        )
        with self.drafted(path.name, digest) as draft:
            draft.write_bytes(content)
        return path

    def unedited(self, name: str) -> bool:
        """Tell whether a file has a digest that it was recorded with."""
        return file_digest(self.root / name) in self.files().get(name, ())

    def move_in(self, source: Path, name: str) -> None:
        """Move a file or a folder that we made to `name`, and record all that it holds."""
        self.add(name, *(f"{name}/{inner}" for inner in _listing(source)))
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        source.replace(self.root / name)

    @contextmanager
    def lease(self, name: str = "") -> Iterator[Path]:
        """Yield the root or a subfolder, for code that picks its own file names, such as `fit`.

        What appears there until the block ends is ours. A heartbeat shows when a killed process
        ended, so that what is put there later is not. The caller holds a lock on the folder.
        """
        self._end_lease()
        ours = self.files()
        terms = {"folder": name, "others": [path for path in self._under(name) if path not in ours]}
        self.add(name)
        self._lease.write_text(json.dumps(terms))
        (self.root / name).mkdir(exist_ok=True)
        ended = threading.Event()

        def beat() -> None:
            with suppress(OSError):
                os.utime(self._lease)

        def keep_beating() -> None:
            while not ended.wait(HEARTBEAT_SECONDS):
                beat()

        heartbeat = threading.Thread(target=keep_beating, daemon=True)
        heartbeat.start()
        try:
            yield self.root / name
        finally:
            ended.set()
            heartbeat.join()
            beat()
            with suppress(OSError):  # With a full disk, the lease stays as the record.
                self._end_lease()

    def last_change(self) -> float | None:
        """Return when the record last changed or its lease was last held, or None with neither."""
        paths = [path for path in (self._record, self._lease) if os.path.isfile(path)]  # noqa: PTH113
        return max((path.stat().st_mtime for path in paths), default=None)

    def remove(self, chosen: Callable[[str], bool] = lambda name: True) -> None:
        """Delete our files, or the `chosen` ones, oldest first, and the folders that this empties.

        What can't be deleted stays in the record, for the next time.
        """
        files = self.files()
        if not files and self.last_change() is None:
            return
        folders: set[Path] = set()
        to_remove = dict.fromkeys(filter(chosen, files))
        for path in self._paths(to_remove):
            folders.update(self.root / up for up in path.relative_to(self.root).parents[:-1])
            if path.is_dir() and not path.is_symlink():
                folders.add(path)
            else:
                with suppress(OSError):
                    path.unlink()
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):
                folder.rmdir()
        # A folder that we have emptied of our files is no longer ours.
        left = [
            name
            for name in files
            if (os.path.isfile if name in to_remove else os.path.lexists)(self.root / name)
        ]
        self.replace_record({name: files[name] for name in left})

    def replace_record(self, files: Files) -> None:
        """Make these the only files that are ours. With none, the record and an empty root go."""
        if files:
            lines = [(name, one) for name, digests in files.items() for one in digests or [""]]
            write_whole(self._record, [_encode(lines)])
        self._lease.unlink(missing_ok=True)
        if not files:
            self._record.unlink(missing_ok=True)
            with suppress(OSError):
                self.root.rmdir()

    def _lines(self) -> list[tuple[str, str]]:
        try:
            content = self._record.read_bytes()
        except OSError:
            return [(name, "") for name in self._adopt(self.root)] if self._adopt else []
        lines = []
        for line in filter(None, content.splitlines()):
            with suppress(ValueError, TypeError, RecursionError):  # A full disk cut it short.
                name, digest = json.loads(line)
                lines.append((str(name), str(digest)))
        return lines

    def _leased(self) -> list[str]:
        try:
            terms = json.loads(self._lease.read_bytes())
            folder, others = str(terms["folder"]), set(terms["others"])
            end = self._lease.stat().st_mtime + LATE_SECONDS
        except (OSError, ValueError, KeyError, TypeError):
            return []
        names = []
        for name in self._under(folder):
            # Unlike its mtime, a file's ctime shows when it was copied or moved here.
            with suppress(OSError):
                if name not in others and (self.root / name).lstat().st_ctime <= end:
                    names.append(name)
        return names

    def _under(self, folder: str) -> Iterator[str]:
        names = (posixpath.join(folder, inner) for inner in _listing(self.root / folder))
        return (name for name in names if name not in (self._record.name, self._lease.name))

    def _end_lease(self) -> None:
        if self._lease.exists():
            known = dict(self._lines())
            self.add(*(name for name in self._leased() if name not in known))
            self._lease.unlink()

    def _paths(self, names: Iterable[str]) -> Iterator[Path]:
        """Yield the paths of these names, except those with a symbolic link among their parents."""
        root = self.root.resolve()
        for name in names:
            parent = (root / name).parent
            if Path(os.path.realpath(parent)) == parent:
                yield self.root / name


def numbered(path: Path) -> Iterator[Path]:
    """Yield `a.png`, `a+2.png`, `a+3.png` and so on. No data set has a `+` in its name."""
    yield path
    yield from (path.with_stem(f"{path.stem}+{number}") for number in itertools.count(2))


def _listing(folder: Path) -> Iterator[str]:
    """Yield the relative path of all that lies under a folder. No link is followed."""
    for place, folders, files in () if folder.is_symlink() else os.walk(folder):
        for name in (*folders, *files):
            yield Path(place, name).relative_to(folder).as_posix()


def _is_inside(name: str) -> bool:
    """Tell whether a path stays inside its folder. A record may come from a shared repository."""
    path = PurePosixPath(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts


def _encode(lines: Iterable[tuple[str, str]]) -> bytes:
    # The line break comes first, to end a line that was cut short.
    return "".join(f"\n{json.dumps(line)}" for line in lines).encode()
