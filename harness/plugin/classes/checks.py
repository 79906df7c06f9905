"""Refusing a class whose generated file would not be the model that the user has."""

import ast
import sys
from collections.abc import Collection
from types import ModuleType
from typing import Any

from ...errors import GaitbenchError
from ..generated_file import GeneratedFile, shown_in_tracebacks
from .definitions import Namespace, is_users, statements
from .values import ContentWriter

_DYNAMIC = {"globals", "eval", "exec"}


def refuse_dynamic_names(name: str, text: str, built_ins: Collection[str]) -> None:
    """Refuse code that can read a global without naming it, or that needs the notebook."""
    found = sorted(_DYNAMIC.intersection(built_ins))
    found += [word for word in ("__main__", "get_ipython") if word in ast.unparse(ast.parse(text))]
    if found:
        what = "a % or ! command" if found[0] == "get_ipython" else found[0]
        raise GaitbenchError(
            f"{name} uses {what}, so gaitbench can't tell what it depends on. Write it in plain "
            "Python that names each variable, or move the model to a file and submit that."
        )


def refuse_changed_imports(namespace: Namespace, modules: Collection[str]) -> None:
    """Refuse `config.RATE = 2` on one of the user's modules, since workers import them anew."""
    tops = {name.partition(".")[0] for name in modules}
    own = [
        module
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] in tops
        and (is_users(module) or name.startswith("gaitbench.submissions."))
    ]
    for node in statements(namespace) if own else ():
        if not isinstance(node, ast.Attribute | ast.Subscript) or isinstance(node.ctx, ast.Load):
            continue
        root: ast.expr = node
        while isinstance(root, ast.Attribute | ast.Subscript):
            root = root.value
        changed = namespace.get(root.id) if isinstance(root, ast.Name) else None
        if owner := next((module for module in own if _holds(module, changed)), None):
            raise GaitbenchError(
                f"Your code sets {ast.unparse(node)}, but workers import {owner.__name__} from its "
                "file, and would not see that. Make it a parameter of the model, or change the "
                "file. Then restart Python."
            )


def _holds(module: ModuleType, value: Any) -> bool:
    """Tell whether a value is this module, or one of its globals."""
    if isinstance(value, ModuleType) or value is None:
        return value is module
    return any(value is member for member in vars(module).values())


def is_same(first: Any, second: Any, outer: Namespace) -> bool:
    """Tell whether two values have the same code and contents, as after a cell is run again."""
    return first is second or ContentWriter(outer).write(first) == ContentWriter(outer).write(
        second
    )


def check_rebuilt(file: GeneratedFile, live: Namespace) -> None:
    """Run the generated file, and refuse it unless each name has the value that the user has.

    They differ if a class was changed after its cell ran, or if it has kept a global's old value.
    """
    module = ModuleType("__main__")  # So that its classes are as unimportable as the user's.
    module.__file__, search_path = str(file.path), list(sys.path)
    with shown_in_tracebacks(file.path, file.code):
        try:
            exec(compile(file.code, file.path, "exec", dont_inherit=True), vars(module))
        except Exception as error:
            raise GaitbenchError(
                f"Can't define the model again from its source: {type(error).__name__}: {error}. "
                "Define its classes and helpers at the top level of a cell or a script, and run "
                "those cells again."
            ) from error
        finally:
            sys.path[:] = search_path
        for name, value in reversed(live.items()):
            if not is_same(value, rebuilt := vars(module).get(name), live):
                raise GaitbenchError(
                    f"{_different_part(name, value, rebuilt, live)} is not what its source gives "
                    "now. It was changed later, or it has kept the old value of something that it "
                    f"uses. Run the cell that defines {name} again, and make any change there. If "
                    "the value is random, make it in __init__."
                )


def _different_part(name: str, value: Any, rebuilt: Any, outer: Namespace) -> str:
    if not (isinstance(value, type) and isinstance(rebuilt, type)):
        return name
    ours, theirs = (ContentWriter(outer).members(cls) for cls in (value, rebuilt))
    part = next((key for key in ours | theirs if ours.get(key) != theirs.get(key)), "")
    return f"{name}.{part}" if part.isidentifier() else f"The base class of {name}"
