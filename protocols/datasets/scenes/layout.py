"""What a reader of scenes is."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ....harness.files.folders import File
from ....harness.scenes.source_items import Footage
from .places import Place

HEAD_BYTES = 2**16


class Clue(NamedTuple):
    """A file that marks a layout. `prefix` is its folder's path from what was added, with a `/`."""

    file: File
    place: Place
    prefix: str


@dataclass(frozen=True)
class Layout:
    """One way of laying scenes out in files.

    Attributes:
        path: Found in a marking file's path, which is in lower case and starts with `/`.
        head: Found in that file's first bytes.
        read: Takes the marking files, and a list for a sentence on each thing it leaves out.
    """

    name: str
    example: str
    path: re.Pattern[str]
    read: Callable[[list[Clue], list[str]], Iterable[Footage]]
    head: re.Pattern[bytes] | None = None

    def is_marked_by(self, path: str, head: Callable[[], bytes]) -> bool:
        if not self.path.search(f"/{path.lower()}"):
            return False
        return self.head is None or self.head.search(head()) is not None


def head_of(file: File) -> bytes:
    return file._replace(
        size=min(HEAD_BYTES, HEAD_BYTES if file.size is None else file.size)
    ).read()
