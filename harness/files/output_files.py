"""Writing a file that the user names, without losing what was there.

The home records the digest of each such file, so that one which is unchanged can be replaced.
"""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import GaitbenchError
from ..hashing import file_digest
from ..home import home
from .atomic_write import write_whole
from .ownership import OwnedFolder, numbered


@contextmanager
def replacing(path: Path, say: Callable[[str], None] = print) -> Iterator[None]:
    """Let the block replace `path`. A file that this home didn't write is first copied aside."""
    copy = None
    if _is_foreign(path):
        copy = next(other for other in numbered(path) if not other.exists())
        shutil.copy2(path, copy)
    try:
        yield
        with suppress(OSError):
            _record().add(path.name, digest=str(file_digest(path)))
    finally:
        if copy and file_digest(copy) == file_digest(path):
            copy.unlink()
        elif copy:
            say(f"{path} was edited, or written by another home. It is kept as {copy}.")


def check_replaceable(path: Path) -> None:
    """Raise if `path` holds anything but an unchanged output of this home's."""
    if _is_foreign(path):
        raise GaitbenchError(
            f"{path} exists, and gaitbench didn't write it here or it was edited since. "
            "Name another file, or move that one away."
        )


def write_output_files(files: Mapping[Path, bytes]) -> None:
    """Write some files, unless any of them would replace one that this home didn't write."""
    for path in files:
        check_replaceable(path)
    for path, content in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path):
                write_whole(path, [content])
        except OSError as error:
            raise GaitbenchError(
                f"Can't write {path}: {error.strerror}. Pick another place."
            ) from None


def _is_foreign(path: Path) -> bool:
    if not (path.is_file() and path.stat().st_size):
        return False
    digest = file_digest(path)
    return not any(digest in digests for digests in _record().files().values())


def _record() -> OwnedFolder:
    return OwnedFolder(home() / ".outputs")
