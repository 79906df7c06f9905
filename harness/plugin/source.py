"""Reading and importing a submission's file, and finding its classes and parameters."""

import filecmp
import inspect
import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from importlib import import_module
from importlib.machinery import (
    EXTENSION_SUFFIXES,
    ExtensionFileLoader,
    FileFinder,
    NamespaceLoader,
    SourceFileLoader,
    SourcelessFileLoader,
)
from itertools import takewhile
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from ..errors import GaitbenchError
from ..identity.libraries import BUILT_INS, belongs, is_installed, source_root
from ..identity.parameters import check_parameters, is_same, texts
from ..identity.scan import scan
from .generated_file import CHOSEN, GeneratedFile, as_if_on_disk
from .models import ROLES, Model


@dataclass(frozen=True)
class Source:
    """A submission's code and parameters at the start of the run. Later edits don't change it."""

    path: Path
    code: bytes
    parameters: dict[str, Any] = field(default_factory=dict)
    node_paths: dict[str, str] = field(default_factory=dict)
    """On a node: the local copy of each absolute path in the code or the parameters."""
    generated: bool = False
    """It was generated from a class, so there is no file at `path`."""

    @classmethod
    def read(cls, path: Path | GeneratedFile, parameters: dict[str, Any]) -> "Source":
        try:
            if isinstance(path, GeneratedFile):
                source = cls(path.path, path.code, parameters, generated=True)
            else:
                source = cls(path.resolve(), path.read_bytes(), parameters)
        except OSError as error:
            raise GaitbenchError(
                f"Can't read {path}: {error.strerror}. Give the path of a Python file."
            ) from None
        source.compile()
        check_parameters(parameters)
        return source

    def top_package(self) -> Path | None:
        """Return the folder of the outermost package that it is in, if it uses relative imports."""
        levels = max((level for level, _ in scan(self.path, self.code).imports), default=0)
        if not levels or self.path.is_relative_to(BUILT_INS):
            return None
        folders = self.path.parents[:-1]
        above = takewhile(lambda folder: (folder / "__init__.py").exists(), folders[levels:])
        return [None, *folders[:levels], *above][-1]

    def with_driver_paths(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Return parameters with the driver's paths in place of a node's."""
        return replace_paths(parameters, {new: old for old, new in self.node_paths.items()})

    def check_absolute_paths(self, defaults: object) -> None:
        """Refuse a node that lacks a file which the code names by its path on the driver."""
        passed = set(texts([defaults, self.with_driver_paths(self.parameters)]))
        for path, copy in self.node_paths.items():
            if path in passed or not Path(copy).is_file():
                continue
            own = Path(path).expanduser()
            if not (own.is_file() and filecmp.cmp(own, copy, shallow=False)):
                raise GaitbenchError(
                    f"{self.path.name} names {path}, but a node of the cluster has no such file, "
                    "or another one. Make that path a parameter of __init__, or build it from "
                    "Path(__file__).parent. gaitbench then sends the file."
                )

    def compile(self) -> CodeType:
        try:
            return compile(self.code, self.path, "exec", dont_inherit=True)
        except (SyntaxError, ValueError) as error:
            line = getattr(error, "lineno", None)
            where = f"{self.path.name}:{line}" if line else self.path.name
            text = (getattr(error, "text", None) or "").strip()[:200]
            raise GaitbenchError(
                f"{where}: syntax error: {getattr(error, 'msg', error)}.\n"
                + (f"    {text}\n" if text else "")
                + "Fix the file and run the command again."
            ) from None


def replace_paths(value: Any, names: dict[str, str]) -> Any:
    """Return a value with some strings and paths replaced, at any depth."""
    if isinstance(value, dict):
        return {key: replace_paths(item, names) for key, item in value.items()}
    if type(value) in (list, tuple, set, frozenset):
        return type(value)(replace_paths(item, names) for item in value)
    if isinstance(value, str | Path) and str(value) in names:
        return type(value)(names[str(value)])
    return value


class _UncachedLoader(SourceFileLoader):
    """A loader that always compiles the source, since bytecode can miss a quick edit."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


@contextmanager
def importable(folder: Path, imports: Collection[str] = ()) -> Iterator[None]:
    """Let the user's modules be imported as they are now, and forget them afterwards.

    Args:
        folder: The submission's folder, which is put on `sys.path` meanwhile.
        imports: Packages to import anew, wherever they lie, even if the caller has imported them.
    """

    prefix = str(folder)

    def in_folder(path: str) -> bool:
        return path.startswith(prefix) and belongs(path, folder)  # The first test is much quicker.

    def is_users(path: str) -> bool:
        return in_folder(path) or not is_installed(path)

    def finder(path: str) -> FileFinder:
        if not (is_users(path) and Path(path).is_dir()):
            raise ImportError(path)
        return FileFinder(
            path,
            (ExtensionFileLoader, EXTENSION_SUFFIXES),
            (_UncachedLoader, [".py"]),
            (SourcelessFileLoader, [".pyc"]),
        )

    def take_modules(packages: Collection[str]) -> dict[str, ModuleType]:
        for path in [path for path in sys.path_importer_cache if is_users(str(path))]:
            del sys.path_importer_cache[path]
        files = _module_files()
        # Compiled code can't be imported twice, and gaitbench must stay one.
        kept = {"gaitbench"} | {_package(n) for n, file in files.items() if file[-3:] != ".py"}
        return {
            name: sys.modules.pop(name)
            for name, file in files.items()
            if in_folder(file)
            or (_package(name) in packages and _package(name) not in kept and is_users(file))
        }

    callers = take_modules(imports)
    before, search_path = set(map(_package, sys.modules)), list(sys.path)
    sys.path.insert(0, str(folder))
    sys.path_hooks.insert(0, finder)
    try:
        yield
    finally:
        sys.path_hooks.remove(finder)
        # A library may add a folder of its own when it is imported, and stays imported.
        sys.path[:] = [path for path in sys.path if path in search_path or not is_users(str(path))]
        take_modules(set(map(_package, sys.modules)) - before | set(imports))
        sys.modules.update(callers)


def _module_files() -> dict[str, str]:
    files = {name: _file(module) for name, module in sys.modules.copy().items()}
    files.pop("__main__", None)
    return {name: file for name, file in files.items() if isinstance(file, str) and os.sep in file}


def _file(module: ModuleType) -> object:
    try:
        names = object.__getattribute__(module, "__dict__")  # `vars` would load a lazy module.
    except AttributeError:
        return None
    # A package with no __init__.py must be forgotten too, since it holds its old submodules.
    if type(names.get("__loader__")) is NamespaceLoader:
        with suppress(KeyError, StopIteration):
            return f"{next(iter(module.__path__))}{os.sep}__init__.py"
    return names.get("__file__")


def _package(module: str) -> str:
    return module.partition(".")[0]


@contextmanager
def imported(source: Source) -> Iterator[ModuleType]:
    """Run a submission's file as a module. With relative imports, it is part of its package."""
    names = scan(source.path, source.code).imports
    imports, top = {_package(name) for level, name in names if not level}, source.top_package()
    folder = top.parent if top else source_root(source.path.parent)
    on_disk = as_if_on_disk(source.path, source.code) if source.generated else nullcontext()
    with importable(folder, imports | {top.name} if top else imports), on_disk:
        # Under its own name, so that a loader's subprocesses can import the classes in it.
        name, package = source.path.stem, _import_package(source.path, top) if top else ""
        if name in sys.modules or name in sys.stdlib_module_names or "." in name:
            name = "_submission"
        name = f"{package}.{source.path.stem}" if package else name
        module = sys.modules[name] = ModuleType(name)
        module.__file__, module.__package__ = str(source.path), package
        try:
            try:
                exec(source.compile(), vars(module))
            except FileNotFoundError as error:
                if error.filename in source.node_paths:
                    source.check_absolute_paths(())
                raise
            yield module
        finally:
            sys.modules.pop(name, None)


def _import_package(file: Path, top: Path) -> str:
    """Import the package that a file is in, and return its dotted name."""
    parts = file.parent.relative_to(top.parent).parts
    has_dot = any("." in part for part in (*parts, file.stem))
    if has_dot or str(top) not in getattr(import_module(top.name), "__path__", ()):
        cause = "a name in it has a dot" if has_dot else f"another module is named {top.name}"
        raise GaitbenchError(
            f"{file.name} has relative imports, but Python can't import "
            f"{file.relative_to(top.parent)}: {cause}. Rename it."
        )
    return import_module(".".join(parts)).__name__


def model_classes(module: ModuleType, file: str) -> dict[str, type[Model]]:
    """Return the file's one class for each role that it fills."""
    found: dict[str, type[Model]] = {}
    for role, (base, _, _) in ROLES.items():
        classes = {
            value
            for value in getattr(module, CHOSEN, vars(module).values())
            if isinstance(value, type) and issubclass(value, base) and value is not base
        }
        classes = {cls for cls in classes if cls.__module__ == module.__name__} or classes
        leaves = [cls for cls in classes if not any(cls in other.__mro__[1:] for other in classes)]
        if len(leaves) > 1:
            names = " and ".join(sorted(cls.__name__ for cls in leaves))
            raise GaitbenchError(f"{file} defines several {role}s: {names}. Keep one in a file.")
        for cls in leaves:
            check_methods(cls, role, file)
            found[role] = cls
    if not found:
        raise GaitbenchError(
            f"{file} defines no recognizer: no class in it subclasses gaitbench.Recognizer, "
            "Classifier, Segmenter or Tracker. For one to start from: gaitbench new my_model.py"
        )
    return found


def check_methods(cls: type[Model], role: str, file: str) -> str:
    """Return a method of its role that a class defines, or raise if there is none."""
    base, methods, argument = ROLES[role]
    for method in methods:
        if overrides(cls, base, method):
            return method
    raise GaitbenchError(
        f"{file}: {cls.__name__} has no {methods[0]}(). Add `def {methods[0]}(self, {argument})`."
    )


def overrides(cls: type, base: type, method: str) -> bool:
    """Tell whether a class has its own version of a method of `base`."""
    return getattr(cls, method) is not getattr(base, method)


def assign_parameters(classes: dict[str, type[Model]], source: Source) -> dict[str, dict[str, Any]]:
    """Return the keyword arguments of each class: its defaults, and the given values."""
    assigned: dict[str, dict[str, Any]] = {}
    known, defaults = set[str](), []
    for role, cls in classes.items():
        own = [] if cls.__init__ is object.__init__ else _keywords(cls)
        named = {p.name: p.default for p in own if p.kind is not p.VAR_KEYWORD}
        takes = source.parameters.keys() if len(named) < len(own) else named.keys()
        known |= takes | named.keys()
        defaults.append(named)
        named = replace_paths(named, source.node_paths) if source.node_paths else named
        assigned[role] = named | {k: v for k, v in source.parameters.items() if k in takes}
    source.check_absolute_paths(defaults)
    if unknown := sorted(source.parameters.keys() - known):
        raise GaitbenchError(
            f"{source.path.name} has no parameter {unknown[0]}. Parameters are the keyword "
            f"arguments of __init__; here: {', '.join(sorted(known)) or 'none'}."
        )
    for values in assigned.values():
        for name, value in values.items():
            if value is inspect.Parameter.empty:
                raise GaitbenchError(
                    f"{source.path.name} needs the parameter {name}. Add: --set {name}=VALUE"
                )
    return assigned


def changed_parameters(classes: dict[str, type[Model]], source: Source) -> frozenset[str]:
    """Return the names of the given parameters that differ from their defaults."""
    own = [
        p for cls in classes.values() if cls.__init__ is not object.__init__ for p in _keywords(cls)
    ]
    changed = set()
    for name, value in source.with_driver_paths(source.parameters).items():
        defaults = [p.default for p in own if p.name == name]
        if not (defaults and all(is_same(value, default) for default in defaults)):
            changed.add(name)
    return frozenset(changed)


def _keywords(cls: type[Model]) -> list[inspect.Parameter]:
    _, *parameters = inspect.signature(cls.__init__).parameters.values()
    return [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.POSITIONAL_ONLY)]
