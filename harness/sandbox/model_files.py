"""Choosing the files that a sandbox gets a copy of.

The code that names them is untrusted. So none may come from outside the model's folder.
"""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import GaitbenchError
from ..home import home

if TYPE_CHECKING:
    from ..plugin.source import Source

MOST_FILES = 20_000
_LARGEST_SCANNED = 2**22
_SETTINGS = {".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".txt"}
_MODULES = {".py", ".so"}
_ROOT = Path("/<root>")
"""It stands for the root while code is scanned, to tell paths from `__file__` from literals."""


@dataclass(frozen=True)
class ModelFiles:
    """A model's own files, and how it is started among them.

    Attributes:
        root: The folder that holds them all. They keep their places in it.
        paths: The files.
        working: The working folder. By default, that of the submission's file.
        import_paths: Further folders to import from.
        variables: Environment variables to set.
    """

    root: Path
    paths: tuple[Path, ...]
    working: Path | None = None
    import_paths: tuple[Path, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.paths) > MOST_FILES:
            raise GaitbenchError(
                f"The model has over {MOST_FILES:,} files in {self.root}, which is the limit of a "
                "sandbox. Move out those that it doesn't need."
            )

    @classmethod
    def in_folder(cls, folder: Path) -> "ModelFiles":
        """Return all the files in a folder, except for hidden ones and links that leave it."""
        root = folder.resolve()
        return cls(root, tuple(sorted(_Folder(root).files_at(root))))

    @classmethod
    def named_by(cls, source: "Source") -> "ModelFiles":
        """Return a submission, and the files in its folder that it imports or names, in turn."""
        from ..identity.libraries import BUILT_INS
        from ..identity.parameters import texts

        script, root = source.path, _root_of(source)
        found = set() if source.generated or script.is_relative_to(BUILT_INS) else {script}
        is_shared = Path.home().resolve().is_relative_to(root) or root == _temporary()
        if is_shared or script.is_relative_to(BUILT_INS):
            return cls(root, tuple(found))
        folder = _Folder(root)
        waiting = [*_named_in_code(folder, script, source.code, script.parent)]
        given = texts(source.parameters)
        waiting += folder.named([*given, *(str(located(text)) for text in given)], [script.parent])
        while waiting and len(found) <= MOST_FILES:
            if (path := waiting.pop()) in found:
                continue
            found.add(path)
            with suppress(OSError):
                if path.stat().st_size > _LARGEST_SCANNED:
                    continue
                if path.suffix == ".py":
                    waiting += _named_in_code(folder, path, path.read_bytes(), script.parent)
                elif path.suffix in _SETTINGS:
                    words = re.findall(r"(?<![\w./-])[\w.][\w./-]*", path.read_text("latin-1"))
                    waiting += folder.named(set(words), [path.parent, script.parent])
        return cls(root, tuple(sorted(found)))


def located(text: str) -> Path:
    """Return the path that a parameter means here, with no link among its folders."""
    with suppress(OSError, ValueError, RuntimeError):  # Most text is no path.
        return (path := Path(text).expanduser()).parent.resolve() / path.name
    return Path()


def private_paths() -> list[Path]:
    """Return the home, and the places that its data sets came from. They hold labels."""
    from ..data.store.dataset import dataset_info, dataset_names

    paths = [home(), home() / "data"]
    for name in dataset_names():
        with suppress(GaitbenchError, OSError):
            if (source := Path(dataset_info(name).source)).is_absolute():
                paths.append(source)
    return [path.resolve() for path in paths]


class _Folder:
    """A model's folder, in which each place is searched only once."""

    def __init__(self, root: Path) -> None:
        self.root, self._searched = root, set[tuple[Path, bool]]()
        # An upload lies in the home, and is the model's own all the same.
        self._private = [path for path in private_paths() if path not in root.parents]

    def named(self, names: Iterable[str], starts: list[Path]) -> list[Path]:
        """Return the files that some paths lead to, from any of several folders."""
        paths = {Path(os.path.normpath(start / name)) for name in names for start in starts}
        return [file for path in paths - {self.root} for file in self.files_at(path)]

    def files_at(self, path: Path, *, only_modules: bool = False) -> list[Path]:
        """Return a file, or the files under a folder."""
        if (path, only_modules) in self._searched:
            return []
        self._searched.add((path, only_modules))
        files = (one for one in self._walk(path) if not only_modules or one.suffix in _MODULES)
        return list(islice(files, MOST_FILES + 1))

    def _walk(self, path: Path) -> Iterator[Path]:
        with suppress(OSError, ValueError, RuntimeError):  # Most text is no path.
            if not (self._is_own(path) and path.exists() and self._is_own(path.resolve())):
                return
            if path.is_file():
                yield path
            elif not (path.is_symlink() or (path != self.root and _is_environment(path))):
                for child in path.iterdir():
                    yield from self._walk(child)

    def _is_own(self, path: Path) -> bool:
        if not path.is_relative_to(self.root) or any(map(path.is_relative_to, self._private)):
            return False
        parts = path.relative_to(self.root).parts
        return not any(part.startswith(".") or part == "__pycache__" for part in parts)


def _named_in_code(folder: _Folder, file: Path, code: bytes, top: Path) -> Iterator[Path]:
    """Yield the files that some code imports or names. `top` is the submission's folder."""
    from ..identity.scan import scan

    root = folder.root
    names = scan(_ROOT / file.relative_to(root), code)
    for level, dotted in names.imports:
        name = dotted.partition(".")[0]
        if not level and name == root.name and (root / "__init__.py").exists():
            yield from folder.files_at(root, only_modules=True)
        for start in file.parents[level - 1 : level] if level else {top, file.parent}:
            if start / name != root:
                yield from folder.files_at(start / name, only_modules=True)
            yield from folder.files_at(start / f"{name}.py")
    for parent in takewhile(lambda one: one.is_relative_to(root), file.parents):
        yield from folder.files_at(parent / "__init__.py")
    for text in (names.constants | names.paths) - names.outputs:
        if (path := Path(text)).is_relative_to(_ROOT):
            yield from folder.named([str(path.relative_to(_ROOT))], [root])
        elif not path.is_absolute():
            yield from folder.named([text], [file.parent, top])


def _root_of(source: "Source") -> Path:
    """Return a submission's folder, or with relative imports, that of its outermost package."""
    folder = source.path.parent
    if source.top_package() is None:
        return folder
    packages = takewhile(lambda one: (one / "__init__.py").exists(), folder.parents)
    return [folder, *packages][-1]


def _is_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()


def _temporary() -> Path:
    return Path(tempfile.gettempdir()).resolve()
