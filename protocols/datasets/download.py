"""The folder, archive or file that a user adds, opened for reading."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ...harness.data.modalities.registry import is_input_file
from ...harness.data.store import store_folder
from ...harness.errors import GaitbenchError
from ...harness.files.archives import archive_stem, starts_as_archive
from ...harness.files.bad_files import BadFiles
from ...harness.files.folders import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    DiskFolder,
    File,
    Folder,
    file_at,
    folder_at,
    suffix_of,
)
from ...harness.files.tree import Tree, scan
from ...harness.process_pool import ProcessPool
from ...harness.progress import Progress

_LIST_IT = "List it in a manifest: a CSV file with the columns `path` and `subject`."
_SCORE_IT = "If it holds embeddings, give it to `gaitbench score`."
_NO_DATA_SETS = {
    **dict.fromkeys(VIDEO_SUFFIXES, f"one video, with no labels. {_LIST_IT}"),
    **dict.fromkeys(IMAGE_SUFFIXES, "one image. Give the folder of the whole data set."),
    **dict.fromkeys(("npy", "pkl"), f"one array, with no labels. {_LIST_IT}"),
    **dict.fromkeys(("npz", "pt", "pth", "safetensors"), f"a file of arrays. {_SCORE_IT}"),
    "mat": f"a MATLAB file. {_SCORE_IT} Save masks as a .npy file a walk, and list those in a "
    "manifest.",
}
_UNKNOWN = "no zip or tar archive, manifest or known annotation file. Give a data set's folder."


@dataclass
class Download:
    """What was added. It is listed, and its archives are unpacked, at most once."""

    root: Path
    scratch: Path
    pool: ProcessPool
    progress: Progress
    bad: BadFiles

    @cached_property
    def tree(self) -> Tree:
        """All its folders, with those in archives. The store is left out, if it lies inside."""
        if is_input_file(self.root):
            return Tree(self.root, [_LoneFile((self.root.name,), str(self.root))], bad=self.bad)
        if self.file and (what := _instead_of_archive(self.file)):
            raise GaitbenchError(f"{self.root} is {what}")
        skipped = store_folder.stored_folders()
        return scan(Tree(self.root, bad=self.bad), self.scratch, self.pool, self.progress, skipped)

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


class _LoneFile(DiskFolder):
    """The file at `where` as a folder that holds only itself, so that layouts can find it."""

    def files(self) -> Iterator[File]:
        yield file_at(Path(self.where))


def _instead_of_archive(file: File) -> str | None:
    """Say what a file is, unless it is an archive that was saved under another name."""
    return _NO_DATA_SETS.get(suffix_of(file.name), None if starts_as_archive(file) else _UNKNOWN)


@contextmanager
def open_download(root: Path, progress: Progress, *, skip_bad: bool = False) -> Iterator[Download]:
    """Yield a download, whose unpacked archives are deleted when the block ends."""
    with store_folder.draft() as scratch, ProcessPool() as pool:
        yield Download(root, scratch, pool, progress, BadFiles(skip=skip_bad))
