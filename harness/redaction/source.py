"""Finding the secrets that are written in Python files, and in the small files that they name."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from .known import remember
from .names import HIDDEN, is_secret, is_secret_name, looks_random
from .text import labelled_secrets, redacted

LARGEST_FILE = 2**20
MOST_FILES = 200

_SETTINGS = re.compile(r"[^\0\n]{0,255}\.(?:ya?ml|json|toml|ini|cfg|env)")
_HINT = re.compile(r"pass|pwd|secret|cred|key|token|auth|cookie|pat\b|login", re.I)
_VARIABLE_CALLS = ("get", "getenv", "setdefault", "putenv", "pop")


def redacted_source(code: str) -> str:
    """Return Python code with `***` in place of each secret, and remember those secrets."""
    content = code.encode(errors="replace")
    lines = [0, *accumulate(map(len, content.splitlines(keepends=True)))]
    spans = set()
    for literal in _secret_literals(_parsed(code) if _HINT.search(code) else []):
        remember(literal.value)
        assert literal.end_lineno
        assert literal.end_col_offset is not None
        start = lines[literal.lineno - 1] + literal.col_offset
        spans.add((start, lines[literal.end_lineno - 1] + literal.end_col_offset))
    pieces, kept = [], 0
    for start, end in sorted(spans):
        quote = b"'" if content[end - 1 : end] == b"'" else b'"'
        pieces += [content[kept:start], quote, HIDDEN.encode(), quote]
        kept = end
    if pieces:
        code = b"".join([*pieces, content[kept:]]).decode(errors="replace")
    return str(redacted(code))


def secret_parameters(code: str) -> set[str]:
    """Return the parameters whose default is a secret variable, as `key=os.getenv("API_KEY")`."""
    nodes = _parsed(code) if "env" in code and _HINT.search(code) else []
    constants = {
        name
        for node in nodes
        if isinstance(node, ast.Assign | ast.AnnAssign)
        for name, value in _named_values(node)
        if _reads_secret(value)
    }
    return {
        name
        for node in nodes
        if isinstance(node, ast.arguments)
        for name, value in _named_values(node)
        if _reads_secret(value) or _name(value) in constants
    }


def remember_secrets_in(submission: Path, code: bytes) -> None:
    """Remember the secrets in a submission, the modules beside it that it imports, and the settings
    files that those name. Call it before the model runs, since the model may print them.
    """
    waiting, seen = [submission], set[Path]()
    while waiting and len(seen) < MOST_FILES:
        with suppress(OSError, ValueError, RuntimeError):
            path = waiting.pop().resolve()
            is_first = not seen  # It may have been generated, and then it is not on the disk.
            is_small = is_first or (path.is_file() and path.stat().st_size <= LARGEST_FILE)
            if path in seen or not is_small or (is_first and len(code) > LARGEST_FILE):
                continue
            seen.add(path)
            text = (code if is_first else path.read_bytes()).decode("utf-8-sig", "replace")
            for start, end in labelled_secrets(text):
                remember(text[start:end])
            if path.suffix == ".py":
                nodes = _parsed(text)
                for literal in _secret_literals(nodes):
                    remember(literal.value)
                waiting += dict.fromkeys(_named_files(nodes, path.parent, submission.parent))


def _named_files(nodes: Iterable[ast.AST], folder: Path, root: Path) -> Iterator[Path]:
    """Yield the places where a file's imports and settings files may be."""
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            base, modules = root, [alias.name for alias in node.names]
            if isinstance(node, ast.ImportFrom):
                base = folder.joinpath(*[".."] * (node.level - 1)) if node.level else root
                package = node.module or ""
                modules = [package, *(f"{package}.{name}" for name in modules)]
            for module in modules:
                name = module.strip(".").replace(".", "/")
                yield from (base / f"{name}.py", base / name / "__init__.py")
        elif _SETTINGS.fullmatch(text := _text(node)):
            yield from (folder / text, Path(text))


def _secret_literals(nodes: Iterable[ast.AST]) -> Iterator[ast.Constant]:
    for node in nodes:
        for name, value in _named_values(node):
            if not _HINT.search(name):
                continue
            if name == "auth" and isinstance(value, ast.Tuple) and len(value.elts) == 2:
                name, value = "password", value.elts[1]
            yield from (one for one in _literals(value) if is_secret(name, one.value))
        # `wandb.login(key=...)` takes a secret that looks like a hash.
        if isinstance(node, ast.Call) and "login" in _name(node.func).lower():
            for value in (*node.args, *(keyword.value for keyword in node.keywords)):
                yield from (one for one in _literals(value) if looks_random(_text(one)))


def _named_values(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """Yield each expression that a node gives a name to, with that name."""
    pairs: Iterable[tuple[ast.AST | None, ast.expr | None]] = ()
    match node:
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
            pairs = zip(targets, values, strict=False)
        case ast.Assign(targets=targets, value=value):
            pairs = [(target, value) for target in targets[:8]]
        case ast.AnnAssign() | ast.NamedExpr():
            pairs = [(node.target, node.value)]
        case ast.keyword():
            pairs = [(node, node.value)]
        case ast.Dict():
            pairs = zip(node.keys, node.values, strict=True)
        case ast.arguments():
            positional = reversed([*node.posonlyargs, *node.args])
            pairs = [
                *zip(positional, reversed(node.defaults), strict=False),
                *zip(node.kwonlyargs, node.kw_defaults, strict=True),
            ]
        case ast.Call(args=[ast.Constant() as name, value]) if _name(node.func) in _VARIABLE_CALLS:
            pairs = [(name, value)]
        case ast.Call(args=[ast.Constant() as name, *_]) if _name(node.func) == "add_argument":
            pairs = [(name, given.value) for given in node.keywords if given.arg == "default"]
    yield from ((_name(target), held) for target, held in pairs if held and _name(target))


def _literals(value: ast.expr) -> Iterator[ast.Constant]:
    """Yield the literals that an expression may evaluate to, or is made of."""
    waiting = [value]
    while waiting:
        match node := waiting.pop():
            case ast.Constant():
                yield node
            case ast.BoolOp(values=parts):
                waiting += parts
            case ast.List(elts=parts) | ast.Tuple(elts=parts):
                waiting += [part for part in parts if looks_random(_text(part))]
            case ast.IfExp(body=a, orelse=b) | ast.BinOp(left=a, op=ast.Add(), right=b):
                waiting += [a, b]
            case ast.Call(args=[_, default]) if _name(node.func) in _VARIABLE_CALLS:
                waiting.append(default)


def _reads_secret(value: ast.expr) -> bool:
    match value:
        case ast.BoolOp(values=parts):
            return any(map(_reads_secret, parts))
        case ast.Subscript(value=holder, slice=name) if _name(holder) == "environ":
            return is_secret_name(_text(name))
        case ast.Call(args=[name, *_]) if _name(value.func) in _VARIABLE_CALLS:
            return _text(name).isupper() and is_secret_name(_text(name))
    return False


def _name(node: ast.AST | None) -> str:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.arg(arg=name):
            return name
        case ast.keyword():
            return node.arg or ""
        case ast.Subscript():
            return _text(node.slice)
    return _text(node)


def _text(node: ast.AST | None) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _parsed(code: str) -> list[ast.AST]:
    """Return all nodes, or none if it is not valid Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
