"""Reading walks' labels from the names of their folders and files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeVar

from ...errors import GaitbenchError
from ...files.folders import File, Folder

Item = TypeVar("Item")


def labelled_folders(
    folders: Iterable[Folder], pattern: str
) -> Iterator[tuple[dict[str, str], list[Folder]]]:
    """Group the folders whose path, in lower case, ends with `pattern`, by its named groups.

    A group whose name has a capital, such as `Run`, keeps the case that it has in the path.
    """
    return _grouped((("/".join(folder.parts), folder) for folder in folders), pattern)


def labelled_files(
    folders: Iterable[Folder], pattern: str
) -> Iterator[tuple[dict[str, str], File]]:
    """As `labelled_folders`, for the files in those folders. Copies of a file count once."""
    paths = (
        ("/".join([*each.parts, file.name]), file) for each in folders for file in each.files()
    )
    for labels, (first, *copies) in _grouped(paths, pattern):
        for copy in copies:
            if copy.read() != first.read():
                raise differing_copies(first, copy)
        yield labels, first


def differing_copies(first: File | Folder, second: File | Folder) -> GaitbenchError:
    return GaitbenchError(
        f"{first.where} and {second.where} are both the same walk, but they differ. "
        "Add the folder of just one copy, or move the other away."
    )


def _grouped(
    paths: Iterable[tuple[str, Item]], pattern: str
) -> Iterator[tuple[dict[str, str], list[Item]]]:
    ending = re.compile(rf"/{pattern}$", re.ASCII | re.IGNORECASE)
    groups: defaultdict[tuple[str, ...], list[Item]] = defaultdict(list)
    for path, item in paths:
        if match := ending.search(f"/{path}"):
            named = match.groupdict().items()
            groups[tuple(v.lower() if name.islower() else v for name, v in named)].append(item)
    for labels, items in groups.items():
        yield dict(zip(map(str.lower, ending.groupindex), labels, strict=True)), items
