"""The identity of a plug-in's code: its module, and the modules beside it that it imports."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

from ..hashing import fingerprint
from .code import code_digest

_NOT_PLUGINS = {"gaitbench", "pydantic", *sys.stdlib_module_names}


def plugin_digest(plugin: type) -> str:
    """Return a hash of the code of an installed plug-in's class, and of its base classes.

    It covers the modules that they import from their own package, and none of gaitbench's.
    """
    digests = []
    for name in dict.fromkeys(base.__module__ for base in plugin.__mro__):
        package = name.partition(".")[0]
        source = getattr(sys.modules.get(name), "__file__", None) or ""
        if package in _NOT_PLUGINS or not source.endswith(".py"):
            continue
        file = Path(source)
        root = file.parents[name.count(".") + (file.stem == "__init__")]
        digests.append(files_digest(imported_files(file, root, package)))
    return fingerprint(digests)


def files_digest(files: list[Path]) -> str:
    """Return a hash of Python files that their comments, names and folders do not change."""
    return fingerprint([code_digest(file.read_bytes()) for file in files])


def imported_files(file: Path, root: Path, package: str | None = None) -> list[Path]:
    """Return a file, and all the files in `root` that it imports, directly or through others.

    With `package`, only the files of that package count.
    """
    files = [file]
    for current in files:  # The list grows as imports are found.
        for parts in _imports(current, root):
            if package is None or parts[0] == package:
                path = root.joinpath(*parts)
                choices = path / "__init__.py", path.with_name(f"{path.name}.py")
                files += [found for found in choices if found.is_file() and found not in files]
    return files


def _imports(file: Path, root: Path) -> Iterator[tuple[str, ...]]:
    """Yield the pieces of each dotted name that a file may import, and those of its packages."""
    folder = file.relative_to(root).parts[:-1]
    for node in ast.walk(ast.parse(file.read_bytes(), file)):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        start: tuple[str, ...] = ()
        if isinstance(node, ast.ImportFrom):
            if node.level:
                start = folder[: len(folder) + 1 - node.level]
            if node.module:
                start += tuple(node.module.split("."))
        for alias in node.names:
            parts = (*start, *alias.name.split("."))
            yield from (parts[:end] for end in range(1, len(parts) + 1))
