"""The files and libraries that a submission's outputs depend on."""

import ast
import hashlib
import os
import platform
import site
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

import xxhash

from ..errors import GaitbenchError

WEIGHTS = {
    *(".pt", ".pth", ".ckpt", ".safetensors", ".bin", ".onnx", ".h5", ".hdf5", ".keras", ".pb"),
    *(".tflite", ".engine", ".npy", ".npz", ".pkl", ".pickle", ".joblib", ".mat", ".tar"),
}

_HARNESS = Path(__file__).parents[1]
_FOLDERS = [Path(os.__file__).parent, _HARNESS.parent, _HARNESS.resolve()]
_FOLDERS += map(Path, [*site.getsitepackages(), site.getusersitepackages()])
_INSTALLED = tuple(f"{form}{os.sep}" for path in _FOLDERS for form in (path, path.resolve()))
_SHIPPED = f"{_HARNESS.parent / 'submissions'}{os.sep}"
BUILT_INS = Path(_SHIPPED).resolve()
_PACKAGE_MARK = Path(_SHIPPED, "__init__.py").resolve()  # Opened or not, by what ran before.


def is_installed(path: str | Path) -> bool:
    """Tell whether a file is part of Python, of a library or of gaitbench's engine."""
    text = f"{path}{os.sep}"
    return text.startswith(_INSTALLED) and not text.startswith(_SHIPPED)


def belongs(path: str | Path, folder: Path) -> bool:
    """Tell whether a file is a submission's own: in its folder, but in no environment there."""
    return Path(path).is_relative_to(folder) and is_installed(path) == is_installed(folder)


def file_digest(path: Path) -> str | None:
    """Return a hash of a file's content, or None if it can't be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
    except OSError:
        return None


_watching: list[list[tuple[str, int]]] = []


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if _watching and event == "open" and not isinstance(arguments[0], int):
        _watching[-1].append((os.fsdecode(arguments[0]), arguments[2]))


class Dependencies:
    """Collects the files that a submission names or opens, each hashed when it is first seen."""

    _hooked = False

    def __init__(self, script: Path, code: bytes, ignore: Iterable[Path]) -> None:
        self._script = script
        self._ignore = [path.resolve() for path in ignore]
        self._caller = Path(getattr(sys.modules["__main__"], "__file__", None) or script).resolve()
        self._digests: dict[Path, str | None] = {script: xxhash.xxh3_128_hexdigest(code)}
        self._written: set[Path] = set()
        self._imports = {"numpy"}
        self._scan(script, code)
        if not Dependencies._hooked:
            # A hook can't be removed, so there is one, which is idle outside `watch`.
            sys.addaudithook(_audit)
            Dependencies._hooked = True

    def files(self) -> dict[str, str]:
        """Return each file's hash, by its path. A file that the model writes is no input."""
        # A module that this process had imported already is never opened again.
        looked_up: set[str] = set()
        while names := self._imports - looked_up:
            looked_up |= names
            for name in names:
                file = getattr(sys.modules.get(name), "__file__", None)
                if isinstance(file, str) and not (is_installed(file) or self._ignored(Path(file))):
                    self._add(Path(file))
        return {
            str(path): digest
            for path, digest in self._digests.items()
            if digest and path not in self._written
        }

    def libraries(self) -> dict[str, str]:
        """Return the versions of Python and of the libraries that the submission imports."""
        names = {name.partition(".")[0] for name in self._imports} - sys.stdlib_module_names
        versions = {name: getattr(sys.modules.get(name), "__version__", "") for name in names}
        found = {name: str(version) for name, version in sorted(versions.items()) if version}
        return {"python": platform.python_version(), **found}

    def declare(self, names: Iterable[str | Path]) -> None:
        """Add the files and folders of a `files` attribute."""
        for name in names:
            path = self._script.parent / Path(name).expanduser()
            if not path.exists():
                raise GaitbenchError(
                    f"{self._script.name} lists {name} in `files`, but {path} does not exist. "
                    "Paths there are relative to the submission."
                )
            for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
                if "__pycache__" not in file.parts:
                    self._add(file)

    def add_named(self, value: Any) -> None:
        """Add the files that a parameter's value names."""
        if isinstance(value, dict):
            value = list(value.values())
        if isinstance(value, list | tuple):
            for item in value:
                self.add_named(item)
        elif isinstance(value, str | Path):
            with suppress(OSError, ValueError, RuntimeError):  # Most text is no path.
                for folder in (Path.cwd(), self._script.parent):
                    self._add(folder / Path(value).expanduser())

    @contextmanager
    def watch(self) -> Iterator[None]:
        """Add what Python opens meanwhile: any file beside the submission; code and weights."""
        _watching.append([])
        try:
            yield
        finally:
            for name, flags in set(_watching.pop()):
                if not is_installed(name) or belongs(name, self._script.parent):
                    self._opened(Path(name).resolve(), flags)

    def _opened(self, path: Path, flags: int) -> None:
        if path.parent.name == "__pycache__":
            with suppress(ValueError):
                path = Path(source_from_cache(str(path)))
        if flags & (os.O_WRONLY | os.O_RDWR):
            self._written.add(path)
        elif self._ignored(path) or "torchinductor" in str(path):
            return  # Our own state, and torch.compile's cache of generated code.
        elif path == self._caller:
            return  # torch reads it when first imported. It counts only if the model imports it.
        elif belongs(path, self._script.parent) or (
            path.suffix in {".py", *WEIGHTS} and not is_installed(path)
        ):
            self._add(path)

    def _ignored(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self._ignore))

    def _add(self, path: Path) -> None:
        path = path.resolve()
        if path not in self._digests and path.is_file() and path != _PACKAGE_MARK:
            self._digests[path] = file_digest(path)
            if path.suffix == ".py":
                with suppress(OSError, SyntaxError, ValueError):
                    self._scan(path, path.read_bytes())

    def _scan(self, path: Path, code: bytes) -> None:
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.Import):
                self._imports.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                self._imports.update(
                    [node.module, *(f"{node.module}.{a.name}" for a in node.names)]
                )
            elif isinstance(node, ast.Constant) and Path(str(node.value)).suffix in WEIGHTS:
                # Compiled readers such as safetensors open weights without Python seeing it.
                self.add_named([node.value, path.parent / str(node.value)])
