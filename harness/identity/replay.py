"""Reading the current value of a traced input, to record a trace or to check a stored one."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from .digests import FileReader
from .hooks import muted
from .libraries import Libraries, is_installed
from .places import Places
from .trace import Trace, TracedInput
from .variables import environment_digest, variable_digest

USER_CODE = "user code at "
"""The prefix of the value of a module that is not installed. Its files are separate inputs."""

_loaded: dict[str, tuple[object, str]] = {}


def note_loaded(name: str, version: str) -> None:
    """Remember a loaded library's version. An upgrade on disk doesn't reach this process."""
    if name in sys.modules and not version.startswith(USER_CODE):
        _loaded[name] = sys.modules[name], version


class InputReader:
    """Reads the files, variables and library versions that a submission finds in this process."""

    def __init__(self, places: Places) -> None:
        self.places, self.contents = places, FileReader()
        self.environment = dict(os.environ)
        """As it was before the model could change it."""
        self.libraries = Libraries(sys.path)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"contents": FileReader()}  # A child needs no copy of every file.

    def value(self, key: TracedInput) -> str | None:
        """Return what an input holds, or None if it is absent."""
        path = Path(self.places.path(key.place) if key.place else "")
        with suppress(OSError, ValueError, NotImplementedError):
            match key.kind:
                case "file" | "own file" | "overwritten":
                    content = self.contents.of(str(path))
                    return content.digest if content else None
                case "exists" if path.exists():
                    return "folder" if path.is_dir() else "file"
                case "size" if path.is_file():
                    return str(path.stat().st_size)
                case "modified" if path.is_file():
                    return f"{path.stat().st_mtime_ns} {path.stat().st_size}"
                case "listing":
                    return _listing(path, key.name)
                case "link":
                    return str(path.readlink())
                case "variable":
                    return variable_digest(key.name, self.environment)
                case "environment":
                    return environment_digest(self.environment)
                case "library":
                    return self._library(key.name)
                case "folder":
                    return str(self.places.folder)
        return None

    def matches(
        self, traces: Sequence[Trace], known: Mapping[TracedInput, str | None]
    ) -> list[bool]:
        """Return, for each trace, whether its inputs have the same values now.

        `known` has values to use in place of the current ones.
        """
        values = dict(known)

        def holds(trace: Trace) -> bool:
            # Files last, since a large one is slow to hash.
            for key, seen in sorted(trace.read(), key=lambda item: "file" in item[0].kind):
                if key not in values:
                    values[key] = self.value(key)
                value = values[key]
                if seen.optional and not value:
                    continue
                if key.kind == "listing":
                    value = trace.without_written(key, value)
                if value != seen.value:
                    return False
            return True

        with muted():
            return [holds(trace) for trace in traces]

    def _library(self, name: str) -> str | None:
        if name in _loaded and _loaded[name][0] is sys.modules.get(name):
            return _loaded[name][1]
        if not (roots := self.libraries.roots(name)):
            return None
        if is_installed(roots[0]):
            return self.libraries.version(name)
        return USER_CODE + ": ".join(self.places.of(str(roots[0]))[0])


def _listing(folder: Path, pattern: str) -> str:
    found = (path.relative_to(folder) for path in folder.glob(pattern))
    shown = [
        path.as_posix()
        for path in found
        if not any(part == "__pycache__" or _is_hidden(part, pattern) for part in path.parts)
    ]
    return "\n".join(sorted(shown))


def _is_hidden(name: str, pattern: str) -> bool:
    """Editors and git make hidden files all the time. They count if the pattern asks for them."""
    return name.startswith(".") and name != ".." and "/." not in f"/{pattern}"
