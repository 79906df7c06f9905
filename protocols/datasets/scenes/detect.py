"""A quick look at a download, to tell scenes from walks without unpacking or listing it all."""

import zipfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice
from pathlib import Path

from ....harness.files.archives import archive_stem, on_disk, tar_members
from ....harness.files.folders import file_at
from ....harness.files.safe_zip import checked_members
from .layout import HEAD_BYTES, head_of
from .places import OnDisk

_FOLDERS, _FILES, _TAR_MEMBERS = 1000, 30_000, 5000

Glimpse = tuple[str, Callable[[], bytes]]
"""A file's path, and a way to read its first bytes."""


def glance(root: Path) -> Iterator[Glimpse]:
    """Yield the files nearest the top of a folder, those in an archive, or the one file."""
    if root.is_dir():
        return _folder(root)
    if archive_stem(root.name) is None:
        return iter([(f"{root.parent.name}/{root.name}", partial(head_of, file_at(root)))])
    return _zip(root) if zipfile.is_zipfile(root) else _tar(root)


def _folder(root: Path) -> Iterator[Glimpse]:
    seen = 0
    for _, place in islice(OnDisk(root).below(), _FOLDERS):
        for file in place.files.values():
            yield f"{place.name}/{file.name}", partial(head_of, file)
        if (seen := seen + len(place.files)) > _FILES:
            return


def _zip(root: Path) -> Iterator[Glimpse]:
    with zipfile.ZipFile(root) as archive:

        def head(name: str) -> bytes:
            with archive.open(name) as member:
                return member.read(HEAD_BYTES)

        for member in checked_members(archive):
            yield member.filename, partial(head, member.filename)


def _tar(root: Path) -> Iterator[Glimpse]:
    # A tar has no index, so a full list is a full read.
    for member in islice(tar_members(on_disk(root, ())), _TAR_MEMBERS):
        if member.content:
            yield member.name, cache(partial(member.content.read, HEAD_BYTES))
