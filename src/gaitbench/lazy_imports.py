"""Importing a module's public names only when they are first used."""

import ast
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_getattr(module_name: str) -> Callable[[str], Any]:
    """Return a module's `__getattr__`, which serves the imports under its `if TYPE_CHECKING:`.

    Type checkers and editors read those imports, so they see the same names as a program does.
    """
    module = sys.modules[module_name]
    source = module.__loader__.get_source(module_name)  # type: ignore[union-attr]
    origins = {
        alias.asname or alias.name: ("." * line.level + (line.module or ""), alias.name)
        for block in ast.parse(source).body
        if isinstance(block, ast.If) and ast.unparse(block.test) == "TYPE_CHECKING"
        for line in block.body
        if isinstance(line, ast.ImportFrom)
        for alias in line.names
    }

    def find(name: str) -> Any:
        if name not in origins:
            raise AttributeError(f"module {module_name!r} has no attribute {name!r}")
        origin, original_name = origins[name]
        if origin == ".":  # `from . import submodule`
            return import_module(f".{original_name}", module.__package__)
        return getattr(import_module(origin, module.__package__), original_name)

    return find
