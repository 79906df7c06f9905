"""Options that several commands share."""

import ast
from typing import Annotated, Any

import typer

from ..harness.errors import GaitbenchError

Submission = Annotated[
    str, typer.Argument(metavar="FILE|BUILT-IN", help="Such as my_model.py or gei.")
]
Protocols = Annotated[
    list[str] | None,
    typer.Option("--protocol", "-p", help="A protocol, a pattern or a TOML file. May be repeated."),
]
Filter = Annotated[
    list[str] | None, typer.Option("--protocol", "-p", help="Only these protocols or patterns.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="An argument of __init__. May be repeated."),
]
TrainOn = Annotated[
    list[str] | None,
    typer.Option(metavar="PROTOCOL", help="Fit on this one's training data. May be repeated."),
]
WORKERS = "The most Ray workers. 0 runs the model in this process, where a debugger works."
Workers = Annotated[int | None, typer.Option(min=0, help=WORKERS)]
Address = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", help="A Ray cluster that this machine is part of."),
]
Fresh = Annotated[bool, typer.Option("--fresh", help="Ignore cached fits and outputs.")]
Reuse = Annotated[
    bool,
    typer.Option("--reuse", help="Use the cache even if the model runs programs or connects."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on stdout.")]

_WORDS = {"true": True, "false": False, "none": None, "null": None}


def parameters(settings: list[str] | None) -> dict[str, Any]:
    """Read `name=value` pairs. A value is a Python literal, or else text."""
    read: dict[str, Any] = {}
    for setting in settings or []:
        name, equals, text = (piece.strip() for piece in setting.partition("="))
        if not equals or not name.isidentifier():
            raise GaitbenchError(f"--set {setting} is not of the form NAME=VALUE.")
        try:
            read[name] = ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError):
            read[name] = _WORDS.get(text.lower(), text)
    return read
