"""Finding and reading a submission, listing the built-in ones, and writing a new one."""

import ast
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union

from .. import submissions
from ..harness.errors import GaitbenchError
from ..harness.plugin.generated_file import GeneratedFile

if TYPE_CHECKING:
    import pandas as pd

    from ..harness.plugin.models import Model
    from ..harness.plugin.source import Source

Submitted = Union[str, Path, GeneratedFile, "type[Model]", "Sequence[type[Model]]"]
"""A file, a built-in's name, a class, or a class for each of several roles."""

_SHIPPED = Path(submissions.__file__).parent


def built_ins() -> dict[str, Path]:
    """Return each built-in submission's file by its name: `NAME.py`, or `NAME/NAME.py`."""
    in_folders = (path for path in _SHIPPED.glob("*/*.py") if path.stem == path.parent.name)
    files = sorted([*_SHIPPED.glob("[!_]*.py"), *in_folders], key=lambda path: path.name)
    return {path.stem.replace("_", "-"): path for path in files}


def list_submissions() -> "pd.DataFrame":
    """Return a row for each built-in submission."""
    import pandas as pd

    rows = []
    for name, path in built_ins().items():
        module = ast.parse(path.read_bytes())
        arguments = {node.arg for node in ast.walk(module) if isinstance(node, ast.arg)}
        about = (ast.get_docstring(module) or "").partition("\n")[0]
        rows.append([name, "quick, paper" if "preset" in arguments else "", about])
    return pd.DataFrame(rows, columns=["submission", "presets", "about"])


def locate(submission: str | Path) -> Path:
    """Return the file that a path or a built-in's name stands for."""
    path = Path(os.path.expanduser(submission))  # noqa: PTH111 (pathlib raises for ~nobody)
    if not path.is_file() and (shipped := built_ins().get(str(submission).replace("_", "-"))):
        return shipped
    if not path.exists():
        raise GaitbenchError(
            f"There is no file {submission}. Give the path of a Python file, or a built-in "
            f"submission: {', '.join(built_ins())}."
        )
    return path


def as_file(submission: Submitted) -> str | Path | GeneratedFile:
    """Return the file or the built-in's name as it is given, and for a class, its file."""
    if isinstance(submission, str | os.PathLike):
        return submission
    from ..harness.plugin.classes.generating import file_of

    return file_of(submission)


def read_source(submission: Submitted, parameters: Mapping[str, Any]) -> "Source":
    """Return a submission's code as it is now, with its parameters."""
    from ..harness.plugin.source import Source

    file = as_file(submission)
    return Source.read(file if isinstance(file, GeneratedFile) else locate(file), dict(parameters))


def write_template(file: str | Path, kind: str) -> Path:
    """Write a working submission to start from, and return its path. It overwrites nothing."""
    templates = {path.stem: path for path in sorted(_SHIPPED.glob("templates/[!_]*.py"))}
    if kind.lower() not in templates:
        raise GaitbenchError(f"There is no kind {kind}. Pick one of: {', '.join(templates)}.")
    path = Path(file).expanduser()
    path = path if path.suffix == ".py" else Path(f"{path}.py")
    name = "".join(word[0].upper() + word[1:] for word in re.findall(r"[^\W_]+", path.stem))
    text = templates[kind.lower()].read_text(encoding="utf-8")
    if name.isidentifier() and not re.search(rf"\b{name}\b", text):
        text = text.replace("MyModel", name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as written:
            written.write(text.replace("my_model.py", re.sub(r'[\\"]', "_", path.name)))
    except OSError as error:
        raise GaitbenchError(f"Can't write {path}: {error.strerror}. Pick another name.") from None
    return path
