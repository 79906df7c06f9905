"""What a Python file names: modules, files and environment variables.

These count whether or not the line that names them runs, so a model has the same identity on data
that never reaches that line. They also cover compiled readers that nothing wraps.
"""

import ast
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

_UNCHANGED = {"resolve", "absolute", "abspath", "realpath", "normpath", "str", "fspath"}
_JOINS = {"Path", "PurePath", "join"}


@dataclass
class SourceNames:
    """The modules, strings, paths and variables that appear in one Python file."""

    imports: set[tuple[int, str]] = field(default_factory=set)
    """Each dotted name, after its number of leading dots."""
    constants: set[str] = field(default_factory=set)
    paths: set[str] = field(default_factory=set)
    """The values of expressions such as `Path(__file__).parent / "configs" / "a.yaml"`."""
    outputs: set[str] = field(default_factory=set)
    """The paths that it opens for writing."""
    variables: set[str] = field(default_factory=set)


def scan(file: Path, code: bytes) -> SourceNames:
    """Return what a file's code names. Code that doesn't parse names nothing."""
    names = SourceNames()
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError):
        return names
    values = {"__file__": str(file)}
    for line in tree.body:
        match line:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                if text := _evaluate(value, values):
                    values[name] = text
    for node in ast.walk(tree):
        match node:
            case ast.Import(aliases):
                names.imports.update((0, alias.name) for alias in aliases)
            case ast.ImportFrom(module, aliases, level):
                parents = [module] if module else []
                names.imports.update((level, ".".join([*parents, a.name])) for a in aliases)
            case ast.Call(function, [ast.Constant(str(module)), *_]) if (
                _last_name(function) in ("__import__", "import_module") and module[:1] != "."
            ):
                names.imports.add((0, module))
            case ast.Constant(str(text)) if text and "\n" not in text:
                names.constants.add(text)
            case ast.Call() | ast.BinOp() | ast.JoinedStr() | ast.Subscript() | ast.Compare():
                for found, part in (
                    (names.paths, node),
                    (names.outputs, _output(node)),
                    (names.variables, _variable(node)),
                ):
                    if text := _evaluate(part, values):
                        found.add(text)
    return names


def _variable(node: ast.expr) -> ast.expr | None:
    """Return the name of the environment variable that an expression reads."""
    match node:
        case ast.Call(function, [name, *_]) if _last_name(function) == "getenv":
            return name
        case (
            ast.Call(ast.Attribute(mapping, "get"), [name, *_])
            | ast.Subscript(mapping, name, ast.Load())
            | ast.Compare(name, [ast.In() | ast.NotIn()], [mapping])
        ) if _last_name(mapping) == "environ":
            return name
    return None


def _output(node: ast.expr) -> ast.expr | None:
    """Return the path that a call opens for writing."""
    match node:
        case ast.Call(ast.Attribute(path, "write_text" | "write_bytes" | "touch")):
            return path
        case ast.Call(ast.Name("open"), [path, ast.Constant(str(mode)), *_]) | ast.Call(
            ast.Attribute(path, "open"), [ast.Constant(str(mode)), *_]
        ) if mode.strip("bt+") in ("w", "a", "x"):
            return path
    return None


def _last_name(node: ast.expr) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")


def _evaluate(node: ast.expr | None, values: dict[str, str]) -> str | None:
    """Return the string or path that an expression always gives, or None if that is unclear."""

    def of(node: ast.expr | None) -> str:
        match node:
            case ast.Constant(str(text)):
                return text
            case ast.Name(name):
                return values[name]
            case ast.JoinedStr(parts):
                return "".join(map(of, parts))
            case ast.FormattedValue(value, -1, None):
                return of(value)
            case ast.BinOp(left, ast.Add(), right):
                return of(left) + of(right)
            case ast.BinOp(left, ast.Div(), right):
                return str(Path(of(left), of(right)))
            case ast.Attribute(path, "parent"):
                return str(Path(of(path)).parent)
            case ast.Subscript(ast.Attribute(path, "parents"), ast.Constant(int(index))):
                return str(Path(of(path)).parents[index])
            case ast.Call(ast.Attribute(path, "with_name" | "with_suffix" as method), [name]):
                return str(getattr(Path(of(path)), method)(of(name)))
            case ast.Call(ast.Attribute(path, "joinpath"), parts):
                return str(Path(of(path), *map(of, parts)))
            case ast.Call(function, [path]) if _last_name(function) == "dirname":
                return str(Path(of(path)).parent)
            case ast.Call(function, [_, *_] as parts) if _last_name(function) in _JOINS:
                return str(Path(*map(of, parts)))
            case ast.Call(ast.Attribute(path) as function, []) | ast.Call(function, [path]) if (
                _last_name(function) in _UNCHANGED
            ):
                return of(path)
        raise LookupError

    with suppress(LookupError, ValueError, RecursionError):
        return of(node)
    return None
