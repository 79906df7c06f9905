"""Arguments and options that several commands share."""

import ast
from pathlib import Path
from typing import Annotated, Any

import typer

import gaitbench

Submission = Annotated[
    str,
    typer.Argument(
        metavar="FILE|BUILT-IN",
        help="A Python file such as my_model.py, or a built-in submission such as gei.",
    ),
]
Protocols = Annotated[
    list[str] | None,
    typer.Option(
        "--protocol",
        "-p",
        metavar="PROTOCOL",
        help="A protocol such as casia-b/lt, a pattern such as 'casia-b/*', or a TOML file. "
        "May be repeated.",
    ),
]
Filter = Annotated[
    list[str] | None,
    typer.Option(
        "--protocol",
        "-p",
        metavar="PROTOCOL",
        help="Only this protocol, data set or pattern. May be repeated.",
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="An argument of the model's __init__. May be repeated."
    ),
]
TrainOn = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PROTOCOL", help="Fit the model on this protocol's training data. May be repeated."
    ),
]
Weights = Annotated[
    Path | None,
    typer.Option(
        metavar="FOLDER", help="Load what `gaitbench weights` wrote there, and do no training."
    ),
]
InitWeights = Annotated[
    Path | None,
    typer.Option(metavar="FOLDER", help="Continue the training from the weights in this folder."),
]
Rerank = Annotated[
    bool, typer.Option("--rerank", help="Re-rank the matches by k-reciprocal distances.")
]
Workers = Annotated[
    int | None,
    typer.Option(
        min=0,
        metavar="N",
        help="Use at most this many Ray workers. With 0, the model runs in this process, where a "
        "debugger works.",
    ),
]
OneWorker = Annotated[
    int,
    typer.Option(
        min=0,
        metavar="N",
        help="With 0, the model runs in this process, where a debugger works. Otherwise it runs "
        "in a Ray worker.",
    ),
]
Address = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", help="A Ray cluster that this machine is part of."),
]
Fresh = Annotated[bool, typer.Option("--fresh", help="Ignore cached fits and outputs.")]
Reuse = Annotated[
    bool,
    typer.Option(
        "--reuse", help="Use the cache even if the model runs programs or opens connections."
    ),
]
NoOptimise = Annotated[
    bool, typer.Option("--no-optimise", help="Run the model's torch layers as they are written.")
]
InSandbox = Annotated[
    bool,
    typer.Option(
        "--sandbox",
        help="Keep the model from your files, the test labels and the network.",
    ),
]
SandboxOptions = Annotated[
    list[str] | None,
    typer.Option(
        "--sandbox-option",
        metavar="NAME=VALUE",
        help="Use a sandbox, and set its seconds, memory_gb, disk_gb, processes, output_gb or gpu. "
        "May be repeated.",
    ),
]
Json = Annotated[
    bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")
]

_WORDS = {"true": True, "false": False, "none": None, "null": None}


def parameters(settings: list[str] | None, option: str = "--set") -> dict[str, Any]:
    """Read the `name=value` pairs of `--set`. A value is a Python literal, or else text."""
    read: dict[str, Any] = {}
    for setting in settings or []:
        name, equals, text = (piece.strip() for piece in setting.partition("="))
        if not equals or not name.isidentifier():
            raise gaitbench.GaitbenchError(f"{option} {setting} is not of the form NAME=VALUE.")
        try:
            read[name] = ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError):
            read[name] = _WORDS.get(text.lower(), text)
    return read


def sandbox_of(wanted: bool, options: list[str] | None) -> "bool | gaitbench.Sandbox":
    """Return the argument `sandbox` for `--sandbox` and `--sandbox-option`."""
    if not options:
        return wanted
    return gaitbench.Sandbox.from_options(parameters(options, "--sandbox-option"))
