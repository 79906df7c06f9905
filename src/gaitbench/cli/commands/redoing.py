"""The commands that redo a result, and that write its bundle."""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

import gaitbench

from ..options import (
    Address,
    Filter,
    InSandbox,
    Json,
    NoOptimise,
    SandboxOptions,
    Workers,
    parameters,
    sandbox_of,
)
from .submissions import printing_report

OTHER_SCORE = 3
"""The exit status of a redo that ran, and whose score is not the same."""


def redo(
    entry: Annotated[
        str,
        typer.Argument(metavar="ID|BUNDLE", help="An entry's id or name, or a bundle's zip file."),
    ],
    protocol: Filter = None,
    files: Annotated[
        list[Path] | None,
        typer.Option(
            "--file",
            metavar="PATH",
            help="A file that it lacks, such as weights, or a folder to search. May be repeated.",
        ),
    ] = None,
    data: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Use this data set, even if its walks differ."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", help="A parameter that was not stored, such as a secret."
        ),
    ] = None,
    trust: Annotated[
        bool, typer.Option("--trust", help="Run someone else's code with your own rights.")
    ] = False,
    workers: Workers = None,
    address: Address = None,
    no_optimise: NoOptimise = False,
    sandbox: InSandbox = False,
    sandbox_options: SandboxOptions = None,
    as_json: Json = False,
) -> None:
    """Train and score an entry again, and compare.

    It works from any folder, and uses no cached work. A bundle or an imported result holds someone
    else's code, which a redo runs in a sandbox. The exit status is 3 if the score differs.

    \b
    Example:
      gaitbench redo 5d1c07aa
    """
    with printing_report(entry, as_json) as (printer, keep_report):

        def on_report(report: "gaitbench.RunReport") -> None:
            keep_report(report)
            for verdict in report.redone:
                printer.line(f"\n{verdict['text']}", "bold", wrap=True)

        scores = gaitbench.redo(
            entry,
            protocol or [],
            files=files or [],
            data=data or [],
            parameters=parameters(settings),
            trust=trust or (_ask if sys.stdin.isatty() else False),
            workers=workers,
            address=address,
            optimise=not no_optimise,
            sandbox=sandbox_of(sandbox, sandbox_options),
            on_result=printer.entry,
            on_report=on_report,
        )
    if not scores["same_score"].all():
        raise typer.Exit(OTHER_SCORE)


def _ask() -> bool:
    return typer.confirm("Run it?", err=True)


def bundle(
    entry: Annotated[str, typer.Argument(metavar="ID", help="An entry's id or name.")],
    file: Annotated[Path, typer.Argument(help="The .zip file to write.")],
    protocol: Filter = None,
    include: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Put this file in as it is, such as your weights. May be repeated."
        ),
    ] = None,
) -> None:
    """Write a zip file from which others can redo an entry.

    It holds the source and its settings, but no data, weights, secrets or private folders' names.

    \b
    Example:
      gaitbench bundle 5d1c07aa my-model.zip
    """
    from ..tables import Printer

    files, printer = gaitbench.bundle(entry, file, protocol or [], include=include or []), Printer()
    printer.line(f"Wrote {file}. To use it: gaitbench redo {shlex.quote(str(file))}")
    for names, text in (
        (files["file"][files["included"]], "It holds: {}."),
        (files["file"][files["cleaned"]], "Secrets or absolute paths were removed from: {}."),
        (files["file"][~files["included"]], "It lacks: {}. To add one, give --include NAME."),
    ):
        if len(names):
            printer.line(text.format(", ".join(names)))


COMMANDS: list[Callable[..., None]] = [redo, bundle]
