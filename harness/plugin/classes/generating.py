"""Generating the file of a submitted class, with the imports, helpers and globals that it uses.

From there on it is like any other submission: the file's code gives the id, and workers run it.
"""

import __future__

import ast
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from ...errors import GaitbenchError
from ...identity.libraries import BUILT_INS
from ..generated_file import CHOSEN, GeneratedFile
from ..models import ROLES
from .checks import check_rebuilt, is_same, refuse_changed_imports, refuse_dynamic_names
from .definitions import Namespace, definition_of, is_unimportable, is_users, statements, unwrapped
from .values import RESTORE, ExpressionWriter, UnwritableError, import_path

_HEADER = '"""gaitbench generated this file from a submitted class, and from what that uses."""'
_OWN_NAMES = {"__file__", "__name__", "__builtins__"}
_ROLE_BASES = tuple(role.base for role in ROLES.values())


def file_of(submitted: Any) -> Path | GeneratedFile:
    """Return the file that stands for a class, or for a list with a class for each role."""
    classes = list(submitted) if isinstance(submitted, list | tuple) else [submitted]
    for cls in classes or [submitted]:
        _check_is_model(cls)
    if len(classes) == 1 and (own := _own_file(classes[0])):
        return own
    main = vars(sys.modules["__main__"])
    is_script = "__file__" in main and "_ih" not in main and classes[-1].__module__ == "__main__"
    folder = Path(main["__file__"]).resolve().parent if is_script else Path.cwd()
    collector = _Collector(folder)
    for cls in classes:
        collector.bind(cls.__name__, cls, main, "")
    file = GeneratedFile(folder / f"submitted_{classes[-1].__name__}.py", collector.code(classes))
    refuse_changed_imports(main, collector.modules)
    check_rebuilt(file, collector.values)
    return file


def _check_is_model(cls: Any) -> None:
    if isinstance(cls, _ROLE_BASES):
        name = type(cls).__name__
        raise GaitbenchError(
            f"Give the class {name}, not an object of it, since each worker builds its own. Pass "
            "its arguments as `parameters`. To score this very object, call gaitbench.evaluate."
        )
    if not (isinstance(cls, type) and issubclass(cls, _ROLE_BASES)):
        raise GaitbenchError(
            f"Can't submit {getattr(cls, '__name__', None) or f'this {type(cls).__name__}'}. Give "
            "a file, or a subclass of gaitbench.Recognizer, Classifier, Segmenter or Tracker."
        )


def _own_file(cls: type) -> Path | None:
    """Return the file of an imported class, if submitting that file means the same."""
    module = sys.modules.get(cls.__module__)
    if is_unimportable(cls) or not (module and (name := getattr(module, "__file__", None))):
        return None
    file = Path(name).resolve()
    models = {
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, _ROLE_BASES) and value not in cls.__mro__
    }
    stands_alone = (is_users(module) and not module.__package__) or file.is_relative_to(BUILT_INS)
    if models - set(_ROLE_BASES) or not stands_alone:
        return None
    refuse_changed_imports(vars(sys.modules["__main__"]), {cls.__module__})
    return file


@dataclass
class _Statement:
    """The text that defines one name, and the other names that it reads."""

    text: str = ""
    early: list[str] = field(default_factory=list)
    """These must be defined before it."""
    late: list[str] = field(default_factory=list)
    """These are read only when one of its functions is called."""


class _Collector:
    """Collects the statements that define some names, and those that they need in turn.

    Attributes:
        values: The live object of each name.
        modules: The dotted name of each module that is imported.
    """

    def __init__(self, folder: Path) -> None:
        self.values: Namespace = {}
        self.modules: set[str] = set()
        self._folder, self._postpones_annotations = folder, False
        self._imports: set[str] = set()
        self._statements: dict[str, _Statement] = {}

    def bind(self, name: str, value: Any, namespace: Namespace, user: str) -> None:
        """Define a name, which the definition named `user` reads from `namespace`."""
        if name in self.values:
            if not is_same(self.values[name], value, self.values):
                raise GaitbenchError(
                    f"The name {name} stands for two different things in this model. If you have "
                    f"changed {name}, run the cells that use it again. Otherwise rename one."
                )
            return
        self.values[name] = value
        if found := _import_of(name, value, namespace):
            self.modules.add(found[0])
            self._imports.add(found[1])
            return
        statement = self._statements[name] = _Statement()
        if is_unimportable(value) and unwrapped(value).__name__ == name:
            statement.text = self._define(value, statement, name)
            return

        def need_definition(inner: Any) -> str:
            if (own := unwrapped(inner).__name__) == "<lambda>":
                return f"({self._define(inner, statement, name)})"
            self.bind(own, inner, namespace, name)
            statement.early.append(own)
            return str(own)

        writer = ExpressionWriter(self._folder, self._need_module, need_definition)
        try:
            statement.text = f"{name} = {writer.write(value)}"
        except (UnwritableError, RecursionError) as error:
            why = error if isinstance(error, UnwritableError) else "it holds itself"
            raise GaitbenchError(
                f"{user} uses the global {name} ({type(value).__name__}), which can't be stored "
                f"with the source: {why}. Build it in __init__, or save it to a file and load it "
                "there. An array can also be passed in `parameters`."
            ) from None

    def code(self, classes: Sequence[type]) -> bytes:
        """Return the whole file."""
        texts = [self._statements[name].text for name in self._ordered()]
        if any("_restored(" in text for text in texts):
            texts.insert(0, RESTORE)
        future = ["from __future__ import annotations"] if self._postpones_annotations else []
        # A plain `import a.b` also binds `a`, so the imports that choose a name come last.
        imports = sorted(self._imports, key=lambda line: (line[0] == "f", " as " in line, line))
        head = [_HEADER, *future, *self._search_path(), "\n".join(imports)]
        chosen = f"{CHOSEN} = [{', '.join(cls.__name__ for cls in classes)}]\n"
        return "\n\n\n".join(["\n\n".join(filter(None, head)), *texts, chosen]).encode()

    def _define(self, value: Any, statement: _Statement, name: str) -> str:
        """Return the text of a class or a function, and bind the names that it reads."""
        found = definition_of(value)
        flags = (function.__code__.co_flags for function in found.functions)
        self._postpones_annotations |= any(f & __future__.annotations.compiler_flag for f in flags)
        visible, (early, late) = found.visible, found.names()
        refuse_dynamic_names(name, found.text, {*early, *late} - visible.keys())
        for names, needed in ((early, statement.early), (late, statement.late)):
            for other in names:
                if other in visible and other not in _OWN_NAMES:
                    self.bind(other, visible[other], found.namespace, name)
                    needed.append(other)
        for node in ast.walk(ast.parse(found.text)):
            if isinstance(node, ast.Attribute) and (module := self._submodule(node)):
                self.modules.add(module)
                self._imports.add(f"import {module}")
            elif isinstance(node, ast.Import):
                self.modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module:
                self.modules.add(node.module)
        return found.text

    def _submodule(self, node: ast.expr) -> str | None:
        """Return the module that text like `scipy.ndimage` names. It needs its own import."""
        if isinstance(node, ast.Name):
            value = self.values.get(node.id)
            return value.__name__ if isinstance(value, ModuleType) else None
        if not (isinstance(node, ast.Attribute) and (parent := self._submodule(node.value))):
            return None
        value, dotted = getattr(sys.modules.get(parent), node.attr, None), f"{parent}.{node.attr}"
        return dotted if value is not None and sys.modules.get(dotted) is value else None

    def _need_module(self, dotted: str) -> None:
        top = dotted.partition(".")[0]
        self.bind(top, sys.modules.get(top), {}, top)
        self.modules.add(dotted)
        self._imports.add(f"import {dotted}")

    def _search_path(self) -> list[str]:
        """Return lines that repeat the user's additions to `sys.path`, which workers lack."""
        given = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        added = {Path(entry).resolve() for entry in sys.path if entry not in given}
        roots = set()
        for module in (sys.modules.get(dotted.partition(".")[0]) for dotted in self.modules):
            if module and is_users(module):
                place = next(iter(getattr(module, "__path__", ())), module.__file__)
                roots.add(Path(str(place)).parent.resolve())
        lines = [
            f"sys.path.append(str(pathlib.Path(__file__).parent / {relative!r}))"
            for root in sorted(roots & added - {self._folder})
            if (relative := os.path.relpath(root, self._folder))
        ]
        return ["import pathlib\nimport sys", "\n".join(lines)] if lines else []

    def _ordered(self) -> list[str]:
        """Return the names so that each follows those that it reads, as far as cycles allow."""
        order: list[str] = []

        def waits_for(name: str, unfinished: set[str], seen: frozenset[str]) -> bool:
            early = self._statements[name].early if name in self._statements.keys() - seen else ()
            return name in unfinished or any(waits_for(n, unfinished, seen | {name}) for n in early)

        def add(name: str, unfinished: set[str]) -> None:
            if name in self._statements and name not in order and name not in unfinished:
                statement, unfinished = self._statements[name], unfinished | {name}
                for other in (*statement.early, *statement.late):
                    if other in statement.early or not waits_for(other, unfinished, frozenset()):
                        add(other, unfinished)
                order.append(name)

        for name in self._statements:
            add(name, set())
        return order


def _import_of(name: str, value: Any, namespace: Namespace) -> tuple[str, str] | None:
    """Return the module and the import statement that give a name its value, if there are any."""
    if isinstance(value, ModuleType):
        module = value.__name__
        return module, f"import {module}" if module == name else f"import {module} as {name}"
    # The user's own import is the only way to find a library's object that has no name.
    paths = sorted(
        (node.module, own)
        for node in statements(namespace)
        if isinstance(node, ast.ImportFrom) and node.module in sys.modules
        for alias in node.names
        if name == (alias.asname or alias.name) or alias.name == "*"
        if (own := name if alias.name == "*" else alias.name)
        if not is_users(library := sys.modules[node.module])
        and getattr(library, own, namespace) is value
    )
    path = next(iter(paths), None) or (callable(value) and import_path(value))
    if not path or is_unimportable(value):
        return None
    module, own = path
    return module, f"from {module} import {own}" + ("" if own == name else f" as {name}")
