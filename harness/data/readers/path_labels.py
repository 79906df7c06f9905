"""Reading walks' labels from the names of their folders and files."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, TypeVar

from ...errors import GaitbenchError
from ...files.folders import File, Folder, suffix_of
from ..recordings import LABELS

Item = TypeVar("Item")

_PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}|(\*)", re.ASCII)


@dataclass(frozen=True)
class PathPattern:
    r"""The end of a path, with a placeholder for each label in it.

    Paths are matched in any case. `*` matches any text inside one name. A placeholder that starts
    with `_` must match, but it is not a label. A label that the path lacks is empty.

    Args:
        path: For example, "{subject}/{condition}-{run}/{view}".
        patterns: A regular expression for each placeholder. The default is any text in one name.
        fixed: The value of each label that is not in the path. It may have others in braces.
        lower_case: The labels that are stored in lower case.
        upper_case: The labels that are stored in upper case.

    Example:
        >>> PathPattern("{subject}/take{run}", {"run": r"\d+"}).labels("lab/Ann/take2")
        {'subject': 'Ann', 'condition': '', 'run': '2', 'view': ''}
    """

    path: str
    patterns: Mapping[str, str] = field(default_factory=dict)
    fixed: Mapping[str, str] = field(default_factory=dict)
    lower_case: Collection[str] = ()
    upper_case: Collection[str] = ()

    @cached_property
    def regex(self) -> re.Pattern[str]:
        """The expression that finds it at the end of a path. Its groups are the labels."""
        pieces, seen, end = ["/"], set(), 0
        for match in _PLACEHOLDER.finditer(self.path):
            pieces.append(re.escape(self.path[end : match.start()]))
            name, end = match[1], match.end()
            if name is None:
                pieces.append("[^/]*")
                continue
            pattern = self.patterns.get(name) or self.patterns.get(name.lstrip("_"), "[^/]+?")
            if name.startswith("_"):
                pieces.append(f"(?:{pattern})")
            else:
                pieces.append(f"(?P={name})" if name in seen else f"(?P<{name}>{pattern})")
            seen.add(name)
        pieces.append(re.escape(self.path[end:]))
        return re.compile("".join(pieces) + "$", re.ASCII | re.IGNORECASE)

    def labels(self, path: str) -> dict[str, str] | None:
        """Return the labels in a path, or None if the path does not end with this pattern."""
        match = self.regex.search(f"/{path}")
        if match is None:
            return None
        labels = {**dict.fromkeys(LABELS, ""), **self.fixed}
        for name, text in match.groupdict("").items():
            if name in self.lower_case:
                text = text.lower()
            labels[name] = text.upper() if name in self.upper_case else text
        for name, text in self.fixed.items():
            if "{" in text:
                labels[name] = _PLACEHOLDER.sub(lambda part: labels.get(part[1], part[0]), text)
        return labels

    def folders(self, folders: Iterable[Folder]) -> list[tuple[dict[str, str], list[Folder]]]:
        """Return the folders that match, grouped by their labels."""
        return self._grouped(("/".join(folder.parts), folder) for folder in folders)

    def files(
        self, folders: Iterable[Folder], suffixes: Collection[str] | None = None
    ) -> Iterator[tuple[dict[str, str], File]]:
        """Yield the files that match, with their labels. Equal copies of a file count once."""
        paths = (
            ("/".join([*folder.parts, file.name]), file)
            for group in self.parent_folders(folders, suffixes)
            for folder in group
            for file in folder.files()
            if suffixes is None or suffix_of(file.name) in suffixes
        )
        for labels, (first, *copies) in self._grouped(paths):
            for copy in copies:
                if copy.read() != first.read():
                    raise differing_copies(first, copy)
            yield labels, first

    def parent_folders(
        self, folders: Iterable[Folder], suffixes: Collection[str] | None = None
    ) -> list[list[Folder]]:
        """Return the folders that could hold a matching file, each with its other copies.

        No file is listed, so this is quick even among the millions of frames of another layout.
        """
        parent, _, name = self.path.rpartition("/")
        if suffix_of(name).isalnum():
            suffixes = {suffix_of(name)}
        regex = replace(self, path=parent or "*").regex
        groups: defaultdict[str, list[Folder]] = defaultdict(list)
        for folder in folders:
            possible = suffixes is None or any(suffix in suffixes for suffix in folder.suffixes)
            if possible and (match := regex.search("/" + "/".join(folder.parts))):
                groups[match[0].lower()].append(folder)
        return list(groups.values())

    def _grouped(
        self, paths: Iterable[tuple[str, Item]]
    ) -> list[tuple[dict[str, str], list[Item]]]:
        groups: dict[tuple[str, ...], tuple[dict[str, str], list[Item]]] = {}
        for path, item in paths:
            if (labels := self.labels(path)) is not None:
                groups.setdefault(tuple(labels.values()), (labels, []))[1].append(item)
        return list(groups.values())


class _Source(Protocol):
    @property
    def where(self) -> str: ...


def differing_copies(first: _Source, second: _Source) -> GaitbenchError:
    """Return the error for two files or folders that have equal labels and different content."""
    return GaitbenchError(
        f"{first.where} and {second.where} are both the same walk, but they differ. "
        "Add the folder of just one copy, or move the other away."
    )
