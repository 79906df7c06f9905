"""Finding every folder in a download, through links and archives."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial, reduce
from pathlib import Path

from ..errors import GaitbenchError
from ..process_pool import ProcessPool
from ..progress import Progress
from .archives import Archive, archive_stem, on_disk, unpack
from .bad_files import BadFiles
from .folders import DiskFolder, File, Folder, SpooledFolder, entries, suffix_of, unreadable

_PARALLEL_BYTES = 2 * 2**20


@dataclass
class Tree:
    """All the folders in a download, with those inside its archives.

    Attributes:
        root: The folder or file that was added.
        folders: Each folder. Its `parts` are the names in its path, and `files()` lists it.
        unread: A sentence for each thing that could not be opened.
        remarks: Sentences for the user on how the data was read. A reader adds to them.
        bad: The files that can't be added. A reader adds to them, and goes on with the rest.

    Example:
        ```python
        for folder in tree.having("png"):
            print(folder.parts, [file.name for file in folder.files()])
        ```
    """

    root: Path
    folders: list[Folder] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    bad: BadFiles = field(default_factory=BadFiles)

    def file_named(self, name: str) -> File | None:
        """Return the first file of this name, in any case."""
        files = (file for folder in self.having(suffix_of(name)) for file in folder.files())
        return next((file for file in files if file.name.lower() == name.lower()), None)

    def having(self, suffix: str) -> list[Folder]:
        """Return the folders that hold a file with this suffix."""
        return [folder for folder in self.folders if suffix in folder.suffixes]

    def archive_top(self) -> Folder:
        """Return the top folder of a tree that is one archive, linked to all its subfolders."""
        top = SpooledFolder((self.root.stem,), str(self.root))
        for folder in self.folders:
            assert isinstance(folder, SpooledFolder)
            linked = reduce(SpooledFolder.make_subfolder, folder.parts[1:], top)
            linked.spans += folder.spans
            linked.suffixes += folder.suffixes
        return top


def locate(path: str | Path) -> Path:
    """Return the resolved path of a folder or file that the user named."""
    try:
        found = Path(path).expanduser().resolve(strict=True)
    except (OSError, RuntimeError):
        found = None
    if not found or not (found.is_dir() or found.is_file()):
        raise GaitbenchError(
            f"There is no folder or file at {path}. "
            "Give the path of a data set's folder or archive, or of a manifest."
        )
    return found


def scan(
    tree: Tree, scratch: Path, pool: ProcessPool, progress: Progress, skipped: Collection[str]
) -> Tree:
    """Fill an empty tree. Archives are unpacked into `scratch`, and read from there.

    The paths in `skipped` are not entered.
    """
    root = tree.root
    archives: list[Archive] = []
    if root.is_dir():
        for folder in _disk_folders(tree, archives, skipped):
            tree.folders.append(folder)
            progress("Listing folders", len(tree.folders), None)
        progress("Listing folders", len(tree.folders), len(tree.folders))
    else:
        archives.append(on_disk(root, ()))
    while archives:
        archives = _unpack_level(tree, archives, scratch, pool, progress)
    if not any(folder.suffixes for folder in tree.folders):
        tree.bad.check(root, rest=False)
    tree.folders.sort(key=lambda folder: folder.where)
    return tree


def _unpack_level(
    tree: Tree, archives: list[Archive], scratch: Path, pool: ProcessPool, progress: Progress
) -> list[Archive]:
    size = sum(archive.path.stat().st_size for archive in archives)
    parallel = len(archives) > 1 and size > _PARALLEL_BYTES
    inner = []
    progress("Reading archives", 0, len(archives))
    unpacked = pool.map(partial(unpack, scratch=scratch), archives, parallel=parallel)
    for done, contents in enumerate(unpacked, 1):
        tree.folders += contents.folders.values()
        tree.unread += contents.unread
        if contents.bad:
            tree.bad.add(contents.bad)
        inner += contents.archives
        progress("Reading archives", done, len(archives))
    return inner


def _disk_folders(
    tree: Tree, archives: list[Archive], skipped: Collection[str]
) -> Iterator[DiskFolder]:
    """Yield the folders under the root, and note the archives and dead links on the way."""
    waiting = [DiskFolder((tree.root.name,), str(tree.root))]
    followed: set[Path] = set()
    while waiting:
        folder = waiting.pop()
        folder.suffixes = Counter()
        for entry in entries(folder.where):
            if entry.path in skipped:
                continue
            try:
                if entry.is_dir():
                    if not entry.is_symlink() or _follow(Path(entry.path), tree.root, followed):
                        waiting.append(DiskFolder((*folder.parts, entry.name), entry.path))
                elif not entry.is_file():
                    tree.unread.append(f"{entry.path} is a dead link, or no ordinary file.")
                elif archive_stem(entry.name) is None:
                    folder.suffixes[suffix_of(entry.name)] += 1
                else:
                    archives.append(on_disk(Path(entry.path), folder.parts))
            except OSError as error:
                raise unreadable(entry.path, error) from None
        yield folder


def _follow(link: Path, root: Path, followed: set[Path]) -> bool:
    """Follow each link once, and none that leads back up, so that loops end."""
    place, target = link.parent.resolve() / link.name, link.resolve()
    if place in followed or target in (*place.parents, root, *root.parents):
        return False
    followed.add(place)
    return True
