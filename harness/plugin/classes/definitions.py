"""Finding the text that defined a function or a class, in a notebook's cells or in a script."""

import ast
import dis
import inspect
import linecache
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ...errors import GaitbenchError
from ...identity.libraries import is_installed

Namespace = dict[str, Any]
_Node = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda


@dataclass(frozen=True)
class Definition:
    """The text of a `def`, a `class` or a `lambda`.

    Attributes:
        namespace: The globals that it was defined in.
        functions: The function itself, or the methods of the class.
    """

    text: str
    namespace: Namespace
    functions: list[FunctionType]

    @property
    def visible(self) -> Namespace:
        """The globals, and the variables that it took from a function around it."""
        return self.namespace | {n: v for f in self.functions for n, v in closure(f).items()}

    def names(self) -> tuple[list[str], list[str]]:
        """Return the outer names that it reads while it is defined, and those it reads later."""
        early: list[str] = []
        late: list[str] = []
        for code in _nested(compile(self.text, "<definition>", "exec", dont_inherit=True)):
            assigned = set()
            for step in dis.get_instructions(code):
                if step.opname == "STORE_NAME":
                    assigned.add(step.argval)
                elif step.opname == "LOAD_NAME" and step.argval not in assigned:
                    early.append(step.argval)
                elif step.opname in ("LOAD_GLOBAL", "LOAD_FROM_DICT_OR_GLOBALS"):
                    late.append(step.argval)
        return sorted(set(early)), sorted(set(late) - set(early))


def is_users(module: ModuleType | None) -> bool:
    """Tell whether a module is the user's own, and not a library's or gaitbench's."""
    if module is None or module.__name__.partition(".")[0] == "gaitbench":
        return False
    path = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), None)
    return path is not None and not is_installed(path)


def is_unimportable(value: Any) -> bool:
    """Tell whether a value is the user's class or function, and no worker could import it."""
    value = unwrapped(value)
    if not isinstance(value, type | FunctionType):
        return False
    is_local = "<" in value.__qualname__ and is_users(sys.modules.get(value.__module__))
    return is_local or value.__module__ == "__main__"


def unwrapped(value: Any) -> Any:
    """Return the function under any decorators, even those that don't use `functools.wraps`."""
    if isinstance(value, type) or not callable(value):
        return value
    value = inspect.unwrap(value)
    if isinstance(value, FunctionType):
        for inner in map(unwrapped, _other_functions(value)):
            if getattr(function_node(inner), "decorator_list", None):
                return inner
    return value


def closure(function: FunctionType) -> Namespace:
    """Return the variables that a function took from the functions around it."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable has no value yet.
            found[name] = cell.cell_contents
    found.pop("__class__", None)
    return found


def definition_of(value: Any) -> Definition:
    """Return the definition of a class or a function, or raise if its text is not known."""
    value = unwrapped(value)
    functions = _methods(value) if isinstance(value, type) else [value]
    namespace = functions[0].__globals__ if functions else vars(sys.modules[value.__module__])
    texts = [_text(functions[0].__code__.co_filename)] if functions else executed_texts(namespace)
    for function in functions:
        _refuse_edited(function)
    for text in reversed(texts):
        is_class = isinstance(value, type)
        if node := _class_node(value, functions, text) if is_class else function_node(value):
            return Definition(_segment(text, node), namespace, functions)
    raise GaitbenchError(
        f"Can't find the source of {value.__name__}. Define it with `class` or `def`, in a file or "
        "in a notebook's cell that has no cell magic such as %%time."
    )


def executed_texts(namespace: Namespace) -> list[str]:
    """Return a script's text, or the cells that a notebook has run, oldest first."""
    file = [_text(namespace["__file__"])] if isinstance(namespace.get("__file__"), str) else []
    return [*file, *namespace.get("_ih", ())]


def statements(namespace: Namespace) -> Iterator[ast.AST]:
    """Yield every node of `executed_texts`."""
    for text in executed_texts(namespace):
        yield from _nodes(text)


def function_node(function: Any) -> _Node | None:
    """Return the node that defined a function, or None if its text is not known."""
    if not isinstance(function, FunctionType):
        return None
    code = function.__code__
    found = [
        node
        for node in _nodes(_text(code.co_filename))
        if isinstance(node, _Node)
        and getattr(node, "name", "<lambda>") == code.co_name
        and _first_line(node) == code.co_firstlineno
    ]
    if len(found) > 1:  # Several lambdas on one line.
        end = max((line or 0, column or 0) for _, line, _, column in code.co_positions())
        found = [node for node in found if (node.end_lineno, node.end_col_offset) == end]
    return found[0] if len(found) == 1 else None


def _other_functions(function: FunctionType) -> list[FunctionType]:
    """Return the functions in a closure that were defined outside the function that made it."""
    maker = function.__code__.co_qualname.rpartition(".<locals>.")[0].partition(".<locals>.")[0]
    return [
        value
        for value in closure(function).values()
        if isinstance(value, FunctionType) and not value.__qualname__.startswith(f"{maker}.")
    ]


def _methods(cls: type) -> list[FunctionType]:
    """Return the functions that are written in a class's body."""
    parts = ("__func__", "func", "fget", "fset")
    members = [getattr(one, part, one) for one in vars(cls).values() for part in parts]
    return [
        function
        for function in dict.fromkeys(unwrapped(one) for one in members if inspect.isroutine(one))
        if isinstance(function, FunctionType)
        and function.__code__.co_qualname.startswith(f"{cls.__qualname__}.")
        and function.__code__.co_filename != "<string>"
    ]


def _class_node(cls: type, methods: list[FunctionType], text: str) -> _Node | None:
    lines = [method.__code__.co_firstlineno for method in methods]
    found = [
        node
        for node in _nodes(text)
        if isinstance(node, ast.ClassDef)
        and node.name == cls.__name__
        and all(node.lineno <= line <= (node.end_lineno or 0) for line in lines)
    ]
    return max(found, key=lambda node: node.lineno, default=None)


def _refuse_edited(function: FunctionType) -> None:
    """Refuse a function whose file was changed after Python had read it."""
    code = function.__code__
    is_file = function.__globals__.get("__file__") == code.co_filename
    if is_file and (text := _text(code.co_filename)) and code not in _compiled(text):
        raise GaitbenchError(
            f"{Path(code.co_filename).name} was edited after Python had read {code.co_qualname} "
            "from it, so its source is no longer known. Run it again."
        )


def _segment(text: str, node: _Node) -> str:
    """Return a node's own lines, or if it is indented, the same code without its comments."""
    if isinstance(node, ast.Lambda) or node.col_offset:
        return ast.unparse(node)
    return "\n".join(text.split("\n")[_first_line(node) - 1 : node.end_lineno])


def _first_line(node: _Node) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def _text(file: str) -> str:
    return "".join(linecache.getlines(file))  # IPython puts each cell there.


@lru_cache(maxsize=512)
def _nodes(text: str) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):  # A cell that never ran.
        return []


@lru_cache(maxsize=8)
def _compiled(text: str) -> list[CodeType]:
    return list(_nested(compile(text, "", "exec", dont_inherit=True))) if _nodes(text) else []


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
