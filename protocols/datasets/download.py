"""The folder, archive or file that a user adds, opened for reading."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ...harness.data.store import store_folder
from ...harness.files.archives import archive_stem
from ...harness.files.folders import File, Folder, file_at, folder_at
from ...harness.files.tree import Tree, scan
from ...harness.process_pool import ProcessPool
from ...harness.progress import Progress


@dataclass
class Download:
    """What was added. It is listed, and its archives are unpacked, at most once."""

    root: Path
    scratch: Path
    pool: ProcessPool
    progress: Progress

    @cached_property
    def tree(self) -> Tree:
        """All its folders, with those in archives. The store is left out, if it lies inside."""
        skipped = store_folder.stored_folders()
        return scan(self.root, self.scratch, self.pool, self.progress, skipped)

    @property
    def is_archive(self) -> bool:
        return self.root.is_file() and archive_stem(self.root.name) is not None

    @property
    def file(self) -> File | None:
        """The one file that was added, unless that is an archive."""
        return file_at(self.root) if self.root.is_file() and not self.is_archive else None

    def top(self) -> Folder:
        """Return its top folder, or the folder of its one file. Only an archive is listed first."""
        if self.is_archive:
            return self.tree.archive_top()
        return folder_at(self.root.parent if self.file else self.root)


@contextmanager
def open_download(root: Path, progress: Progress) -> Iterator[Download]:
    """Yield a download, whose unpacked archives are deleted when the block ends."""
    with store_folder.draft() as scratch, ProcessPool() as pool:
        yield Download(root, scratch, pool, progress)
