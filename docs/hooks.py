"""MkDocs hooks that fill in the reference pages from the code."""

import re
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import griffe
from typer.main import get_command

from gaitbench.cli import app


def on_page_markdown(markdown: str, **_: Any) -> str:
    """Replace `<!-- generated: NAME -->` with the commands, or with a module's public names."""

    def generate(marker: re.Match[str]) -> str:
        if marker[1] == "commands":
            return "\n\n".join(command_sections(get_command(app), "gaitbench"))
        return "\n\n".join(module_sections(marker[1]))

    return re.sub(r"<!-- generated: (\S+) -->", generate, markdown)


class ExamplesAsCode(griffe.Extension):
    """Puts a code fence around an `Example:` that has none, or Markdown would read it as prose."""

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            obj.docstring.value = re.sub(
                r"^Example:\n((?:    .*|\n)+)", _fenced, obj.docstring.value, flags=re.M
            )


def _fenced(example: re.Match[str]) -> str:
    if "```" in example[1]:
        return example[0]
    language = "pycon" if ">>>" in example[1] else "python"
    return f"Example:\n    ```{language}\n{example[1].rstrip()}\n    ```\n\n"


def command_sections(group: Any, path: str) -> Iterator[str]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from command_sections(command, f"{path} {name}")
        else:
            context = command.context_class(command, info_name=f"{path} {name}", terminal_width=80)
            yield f"## {context.info_name.removeprefix('gaitbench ')}"
            yield f"```text\n{command.get_help(context)}\n```"


def module_sections(module: str) -> Iterator[str]:
    """Yield a directive of mkdocstrings for each name in the module's `__all__`."""
    names = sorted(import_module(module).__all__)
    classes = [name for name in names if name[0].isupper()]
    functions = [name for name in names if name not in classes]
    for title, members in (("Functions", functions), ("Classes", classes)):
        if members:
            yield f"## {title}"
            yield from (f"::: {module}.{name}" for name in members)
