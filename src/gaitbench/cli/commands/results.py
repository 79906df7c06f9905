"""The commands that read, compare, withdraw, export and serve results."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import gaitbench

from ...harness.plurals import counted
from ..options import Filter, Json
from ..output import print_entries_json

if TYPE_CHECKING:
    import pandas as pd

NameOrId = Annotated[
    str, typer.Argument(help="A submission's name, or its id from `gaitbench results`.")
]
Port = Annotated[int, typer.Option(min=1, max=65535, metavar="PORT", help="The port to listen on.")]


def results(
    protocol: Filter = None,
    cost: Annotated[
        bool, typer.Option("--cost", help="Show each model's size, FLOPs and times too.")
    ] = False,
    reads: Annotated[
        str | None,
        typer.Option("--input", help="Show only the models that read this input, such as rgb."),
    ] = None,
    withdrawn: Annotated[
        bool, typer.Option("--withdrawn", help="List the withdrawn results instead.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show each board, ranked.

    \b
    Example:
      gaitbench results -p casia-b/lt --cost
    """
    from ..tables import Printer

    entries = gaitbench.list_entries(protocol or [], withdrawn=withdrawn)
    shown = [entry for entry in entries if reads is None or reads in entry.inputs]
    if as_json:
        print_entries_json(shown)
    elif not shown and (entries or withdrawn):
        print("No results here fit that.")
    elif not shown:
        print("No results here yet. For a first one, run: gaitbench submit gei")
        print("For all the quick baselines, run: gaitbench run baselines")
    elif withdrawn:
        Printer().listing(shown)
    else:
        Printer().rankings(entries, cost=cost, reads=reads)


def compare(
    first: NameOrId, second: NameOrId, protocol: Filter = None, as_json: Json = False
) -> None:
    """Test whether one submission is better than another.

    It shows their paired differences, and the probes on which they differ.

    \b
    Example:
      gaitbench compare gei pca-lda -p casia-b/lt
    """
    from ..tables import Printer

    found = gaitbench.compare(first, second, protocol or [])
    if as_json:
        tables = {
            name: json.loads(table.to_json(orient="records", double_precision=15))
            for name, table in (("differences", found.differences), ("probes", found.probes))
        }
        print(json.dumps({"first": first, "second": second, "verdicts": found.verdicts, **tables}))
    else:
        for contrast in found.contrasts:
            Printer().contrast(contrast)


def withdraw(submission: NameOrId, protocol: Filter = None) -> None:
    """Take a submission's results off the boards. Nothing is deleted.

    \b
    Example:
      gaitbench withdraw gei -p casia-b/lt
    """
    table = gaitbench.withdraw(submission, protocol or [])
    _print_changed(table)
    print(f"Withdrawn. To bring it back: gaitbench restore {table['id'].iloc[0]}")


def restore(submission: NameOrId, protocol: Filter = None) -> None:
    """Put withdrawn results back on the boards.

    \b
    Example:
      gaitbench restore gei
    """
    _print_changed(gaitbench.restore(submission, protocol or []))
    print("Restored.")


def _print_changed(table: "pd.DataFrame") -> None:
    from ..tables import Printer

    Printer().frame(table.drop_duplicates(["id", "board"])[["submission", "id", "protocol"]])


def export(
    folder: Annotated[
        Path, typer.Argument(help="The folder to write, or a .zip file for `gaitbench import`.")
    ],
    protocol: Filter = None,
    site: Annotated[
        bool, typer.Option("--site", help="Write the leaderboard as a static web site instead.")
    ] = False,
    each_entry: Annotated[
        bool, typer.Option("--each-entry", help="Write each entry's own plots too.")
    ] = False,
) -> None:
    """Write a folder of all the tables and plots.

    For one table or one plot of your choice, use `gaitbench table` or `gaitbench plot`.

    \b
    Example:
      gaitbench export paper/tables -p casia-b/lt
    """
    if folder.suffix.lower() == ".zip" and not site:
        count = len(gaitbench.export_results(folder, protocol or []))
        print(f"Wrote {counted(count, 'result')} to {folder}.")
        return
    if count := len(gaitbench.export(folder, protocol or [], site=site, each_entry=each_entry)):
        print(f"Wrote {count:,} files under {folder}.")
    else:
        print(f"Those results are all withdrawn, so {folder} now holds none of their tables.")
    if site:
        print(f"Open {folder / 'index.html'}, or put the folder on any web host.")
    elif count:
        print(f"The table of all models is {folder / 'summary' / 'table.tex'}.")
        print("To choose its rows and columns, run: gaitbench table --help")


def import_(
    file: Annotated[
        Path, typer.Argument(metavar="FILE.zip", help="A file that `gaitbench export` wrote.")
    ],
    on_conflict: Annotated[
        Literal["refuse", "keep", "add", "replace"],
        typer.Option(
            help="What to do if a result has other scores here: refuse the file, keep only yours, "
            "add it as a new row, or add it and withdraw yours."
        ),
    ] = "refuse",
) -> None:
    """Check and add another installation's results.

    \b
    Example:
      gaitbench import results.zip --on-conflict keep
    """
    table = gaitbench.import_results(file, on_conflict=on_conflict)
    conflicts = {"kept": "Kept your scores for", "replaced": "Withdrew your scores for"}
    for row in table.to_dict("records"):
        if done := conflicts.get(row["outcome"]):
            print(f"{done} {row['submission']!r} on {row['protocol']!r}, seed {row['seed']}.")
    added, present = ((table["outcome"] == outcome).sum() for outcome in ("added", "present"))
    print(f"Results in {file}: {len(table):,}. Added: {added:,}. Here already: {present:,}.")


def leaderboard(
    port: Port = 8501,
    host: Annotated[
        str, typer.Option(help="The address to listen on. The page has no login.")
    ] = "127.0.0.1",
    frames: Annotated[
        bool | None,
        typer.Option(
            "--frames/--no-frames",
            help="Show people's pictures beside failures. By default they show only if no other "
            "machine can open the page.",
        ),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(
            help="Behind a reverse proxy: the address that visitors open, such as "
            "https://lab.example/gait."
        ),
    ] = None,
) -> None:
    """Serve the leaderboard as a web page.

    \b
    Example:
      gaitbench leaderboard --port 8600
    """
    gaitbench.serve_leaderboard(port=port, host=host, frames=frames, url=url)


def mlflow(port: Port = 5000) -> None:
    """Copy new results to MLflow, and serve its web pages.

    If MLFLOW_TRACKING_URI names a server, it only copies the results there.

    \b
    Example:
      gaitbench mlflow --port 5001
    """
    gaitbench.serve_mlflow(port=port)


COMMANDS: list[Callable[..., None]] = [
    results,
    compare,
    withdraw,
    restore,
    export,
    import_,
    leaderboard,
    mlflow,
]
