"""Choosing the files that a submission needs on another machine. Its code is read, and not run.

A sandbox gets every file that its model might use. These leave the machine, so they are fewer.
"""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ....harness.errors import GaitbenchError
from ....harness.identity.digests import LARGEST_TEXT
from ....harness.identity.libraries import belongs
from ....harness.identity.scan import scan
from ....harness.plugin.source import Source
from ....harness.results.redo.public import as_text
from ....harness.sandbox.model_files import private_paths
from ...redo.collector import has_private_name, is_data, is_settings

_TABLES = (".csv", ".tsv", ".xlsx", ".parquet")
"""These more often list the entrant's own people or results than anything that a model needs."""


class SentFiles:
    """A submission's modules, and the weights and settings that those name, inside its folder.

    Attributes:
        root: The submission's folder, or the one that holds its package.
        chosen: Each file other than the submission itself, by its path from `root`.
        left_out: The reason for each file that the code names, but that is not chosen.
    """

    def __init__(self, source: Source) -> None:
        top, self._main = source.top_package(), source.path
        self.root = top.parent if top else source.path.parent
        self.chosen: dict[str, Path] = {}
        self.left_out: dict[Path, str] = {}
        self._search_path = [self.root]
        self._data_folders = [path for path in private_paths() if path not in source.path.parents]
        self._read_code(source.path, source.code)
        for package in source.path.parents[: len(source.path.relative_to(self.root).parts) - 1]:
            self._add_module(package / "__init__.py")
        for folder in self._search_path[1:]:
            if not any(folder in path.parents for path in (self._main, *self.chosen.values())):
                self.left_out[folder] = "it is a folder, and is not in `files`"

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def _read_code(self, file: Path, code: bytes) -> None:
        tree = _without_script(code, file)
        names = scan(file, ast.unparse(tree).encode())
        for text in _declared(tree):
            self._add_declared(text)
        self._add_named(names.constants | names.paths, file, names.outputs)
        for level, dotted in sorted(names.imports):
            for module in file.parents[level - 1 : level] if level else list(self._search_path):
                if level:
                    self._add_module(module / "__init__.py")
                for part in dotted.split("."):
                    module /= part
                    self._add_module(module / "__init__.py")
                    self._add_module(module.with_name(f"{part}.py"))

    def _add_named(self, texts: Iterable[str], file: Path, outputs: Iterable[str] = ()) -> None:
        """Add the files that the strings in one file name, except for those that it writes."""
        written = {_normal(file.parent, text) for text in outputs}
        for text in sorted(texts):
            for folder in dict.fromkeys([file.parent, self._main.parent]):
                with suppress(OSError, ValueError):  # Most text is no path.
                    if (path := _normal(folder, text)).is_file() and path not in written:
                        self._add_file(path, declared=False)
                    elif path.is_dir() and self._is_inside(path) and path not in self._search_path:
                        self._search_path.append(path)  # The code may add it to `sys.path`.

    def _add_module(self, path: Path) -> None:
        if path.is_file() and belongs(path, self.root) and self._choose(path):
            self._read_code(path, path.read_bytes())

    def _add_declared(self, text: str) -> None:
        """Add a file or a folder that a class lists in `files`."""
        path = _normal(self._main.parent, text)
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            parts = file.relative_to(path).parts
            if file.is_file() and not any(p.startswith((".", "__pycache__")) for p in parts):
                self._add_file(file, declared=True, may_be_link=file == path)

    def _add_file(self, path: Path, *, declared: bool, may_be_link: bool = False) -> None:
        if path == self._main or path in self.chosen.values():
            return
        if not (belongs(path, self.root) and (may_be_link or self._is_inside(path))):
            self.left_out[path] = "it is outside the model's folder"
        elif is_private(self.name_of(path)) or is_private(path.resolve().name):
            self.left_out[path] = "its name says that it is private"
        elif any(map(path.resolve().is_relative_to, self._data_folders)):
            self.left_out[path] = "it is part of a data set, or of gaitbench's home"
        elif path.suffix == ".py":
            self._add_module(path)
        elif declared or _is_weights_or_settings(path):
            self._choose(path)
            if is_settings(path, text := _small_text(path) or ""):  # They may name the weights.
                self._add_named(set(re.findall(r"[\w./-]+\.\w+", text)), path)
        else:
            self.left_out[path] = "it is neither weights nor settings, and is not in `files`"

    def _choose(self, path: Path) -> bool:
        """Add a file, and return whether it is new."""
        if path == self._main or self.name_of(path) in self.chosen:
            return False
        self.chosen[self.name_of(path)] = path
        self.left_out.pop(path, None)
        return True

    def _is_inside(self, path: Path) -> bool:
        return belongs(path, self.root) and belongs(path.resolve(), self.root)


def is_private(name: str) -> bool:
    """Tell whether a file is hidden, is in a hidden folder, or is named like a secret."""
    path = Path(name)
    hidden = any(part.startswith(".") for part in path.parts)
    return hidden or (path.suffix != ".py" and has_private_name(path))


def _normal(folder: Path, text: str) -> Path:
    return Path(os.path.normpath(folder / os.path.expanduser(text)))  # noqa: PTH111


def _without_script(code: bytes, file: Path) -> ast.Module:
    """Parse code without `if __name__ == "__main__":`, which often names the training data."""
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError) as error:
        raise GaitbenchError(f"{file} is not valid Python: {error}. Fix the file.") from None
    tree.body = [
        node
        for node in tree.body
        if not (isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'")
    ]
    return tree


def _declared(tree: ast.Module) -> Iterator[str]:
    """Yield the strings that a class assigns to `files`."""
    for cls in (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)):
        for line in cls.body:
            match line:
                case ast.Assign([ast.Name("files")], ast.List(items) | ast.Tuple(items)) | (
                    ast.AnnAssign(ast.Name("files"), _, ast.List(items) | ast.Tuple(items))
                ):
                    yield from (str(one.value) for one in items if isinstance(one, ast.Constant))


def _is_weights_or_settings(path: Path) -> bool:
    if path.suffix.lower() in _TABLES:
        return False
    text = _small_text(path)
    return text is None or is_data(path, text) or is_settings(path, text)


def _small_text(path: Path) -> str | None:
    return as_text(path.read_bytes()) if path.stat().st_size <= LARGEST_TEXT else None
