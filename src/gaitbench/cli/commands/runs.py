"""The commands that run a suite, and that watch or cancel runs."""

import json
from collections.abc import Callable
from typing import Annotated, TextIO

import typer

import gaitbench

from ..options import Address, Fresh, Json, NoOptimise, Reuse, Workers
from ..output import result_stream

_NAME_HELP = "A run's id, a batch's id or a submission's name."
Name = Annotated[str, typer.Argument(help=_NAME_HELP)]


def run(
    suite: Annotated[
        str, typer.Argument(help="A TOML file, or a built-in suite such as baselines.")
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only print the plan, and how much of it is cached.")
    ] = False,
    workers: Workers = None,
    address: Address = None,
    fresh: Fresh = False,
    reuse: Reuse = False,
    no_optimise: NoOptimise = False,
    as_json: Json = False,
) -> None:
    """Score a suite of many submissions at once.

    A suite lists submissions, parameters, protocols and seeds.

    \b
    Example:
      gaitbench run baselines --workers 4
    """
    reports: list[gaitbench.RunReport] = []
    with result_stream(as_json) as stream:
        try:
            gaitbench.run(
                suite,
                workers=workers,
                address=address,
                fresh=fresh,
                reuse=reuse,
                optimise=not no_optimise,
                dry_run=dry_run,
                on_report=reports.append,
            )
        finally:  # If some submissions failed, print the others before the error.
            if reports:
                _print_reports(reports, stream, dry_run=dry_run, as_json=as_json)


def _print_reports(
    reports: "list[gaitbench.RunReport]", stream: TextIO, *, dry_run: bool, as_json: bool
) -> None:
    from ..tables import Printer

    if as_json and dry_run:
        print(json.dumps([row for report in reports for row in report.planned]), file=stream)
    elif as_json:
        print(json.dumps([report.document() for report in reports]), file=stream)
    elif dry_run:
        for report in reports:
            Printer(stream).plan(report.planned)
    else:
        Printer(stream).rankings([entry for report in reports for entry in report.entries])


def status(
    name: Annotated[str | None, typer.Argument(help=_NAME_HELP)] = None,
    everything: Annotated[bool, typer.Option("--all", help="Show earlier runs too.")] = False,
    as_json: Json = False,
) -> None:
    """Show the current and latest runs, and why any failed.

    A batch is the runs that one command started.

    \b
    Example:
      gaitbench status --all
    """
    from pydantic_core import to_jsonable_python

    runs = gaitbench.list_runs(name, everything=everything)
    if as_json:
        print(json.dumps(to_jsonable_python(runs)))
    elif not runs:
        print("Nothing has run yet. Start with: gaitbench submit gei")
    else:
        from ..tables import Printer

        Printer().runs(runs)


def logs(
    name: Name,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on printing until the run ends.")
    ] = False,
) -> None:
    """Print a run's output.

    \b
    Example:
      gaitbench logs gei --follow
    """
    from ...terminal import strip_control_codes

    for text in gaitbench.follow_logs(name) if follow else [gaitbench.logs(name)]:
        print(strip_control_codes(text), end="", flush=True)


def cancel(name: Name) -> None:
    """Stop a run, or a whole batch. Finished work is kept.

    \b
    Example:
      gaitbench cancel gaitbase
    """
    print(f"Cancelling {', '.join(gaitbench.cancel(name))}.")


COMMANDS: list[Callable[..., None]] = [run, status, logs, cancel]
