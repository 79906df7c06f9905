"""The commands that read results."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from ...harness.plurals import counted
from ..options import Filter, Json

Entrant = Annotated[str, typer.Argument(help="A submission's name, or its id from `results`.")]
Port = Annotated[int, typer.Option(min=1, max=65535)]


def results(
    protocol: Filter = None,
    cost: Annotated[bool, typer.Option("--cost", help="Add size, FLOPs and times.")] = False,
    reads: Annotated[
        str | None, typer.Option("--input", help="Only entries that read this, such as rgb.")
    ] = None,
    withdrawn: Annotated[
        bool, typer.Option("--withdrawn", help="List the withdrawn results instead.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show each board, ranked."""
    from ...harness.results.entries import by_board
    from ...harness.results.report.documents import documents
    from ...runner.results.stored import stored_entries
    from ..tables import Printer

    entries = stored_entries(protocol or [], withdrawn=withdrawn)
    shown = [entry for entry in entries if reads is None or reads in entry.inputs]
    if as_json:
        print(json.dumps(documents(shown)))
    elif not shown and (entries or withdrawn):
        print("No results here fit that.")
    elif not shown:
        print("No results here yet. For a first one, run: gaitbench submit gei")
        print("For all the quick baselines, run: gaitbench run baselines")
    elif withdrawn:
        Printer().listing(shown)
    else:
        for board in by_board(entries):
            Printer().ranking(board, cost=cost, reads=reads)


def withdraw(submission: Entrant, protocol: Filter = None) -> None:
    """Take a submission's results off the boards. Nothing is deleted."""
    from ...runner.results.stored import move
    from ..tables import Printer

    entries = move(submission, protocol or [], withdrawn=True)
    Printer().listing(entries)
    print(f"Withdrawn. To bring it back: gaitbench restore {entries[0].id}")


def restore(submission: Entrant, protocol: Filter = None) -> None:
    """Bring withdrawn results back."""
    from ...runner.results.stored import move
    from ..tables import Printer

    Printer().listing(move(submission, protocol or [], withdrawn=False))
    print("Restored.")


def compare(
    first: Entrant, second: Entrant, protocol: Filter = None, as_json: Json = False
) -> None:
    """Give the paired difference between two submissions, and the probes that they differ on."""
    from ...runner.results.stored import find_contrasts, tabulate
    from ..tables import Printer

    contrasts = find_contrasts(first, second, protocol or [])
    if as_json:
        found = tabulate(contrasts)
        tables = {"differences": found.differences, "probes": found.probes}
        rows = {
            name: json.loads(t.to_json(orient="records", double_precision=15))
            for name, t in tables.items()
        }
        print(json.dumps({"first": first, "second": second, "verdicts": found.verdicts, **rows}))
        return
    for contrast in contrasts:
        Printer().contrast(contrast)


def export(
    folder: Annotated[
        Path, typer.Argument(help="Where to write: a folder, or a .zip for `import`.")
    ],
    protocol: Filter = None,
    site: Annotated[
        bool, typer.Option("--site", help="Write the leaderboard as a static site instead.")
    ] = False,
) -> None:
    """Write the tables that papers print, as LaTeX, Markdown and CSV, and the plots."""
    from ...runner.results.stored import export as write

    if folder.suffix.lower() == ".zip" and not site:
        from ...runner.results.archive import export_results

        count = len(export_results(folder, protocol or []))
        print(f"Wrote {counted(count, 'result')} to {folder}.")
        return
    if count := len(write(folder, protocol or [], site=site)):
        print(f"Wrote {count:,} files under {folder}.")
    else:
        print(f"Those results are all withdrawn, so {folder} now holds none of their tables.")
    if site:
        print(f"Open {folder / 'index.html'}, or put the folder on any web host.")


def leaderboard(
    port: Port = 8501,
    host: Annotated[
        str, typer.Option(help="The address to listen on. The page has no login.")
    ] = "127.0.0.1",
    frames: Annotated[
        bool | None,
        typer.Option(
            "--frames/--no-frames",
            help="Show people's pictures beside failures. By default, only on loopback.",
        ),
    ] = None,
) -> None:
    """Serve the leaderboard."""
    from ...runner.results.servers import serve_leaderboard

    serve_leaderboard(port=port, host=host, frames=frames)


def mlflow(port: Port = 5000) -> None:
    """Bring MLflow up to date, and serve its pages unless it has a server of its own."""
    from ...runner.results.servers import serve_mlflow

    serve_mlflow(port=port)


COMMANDS: list[Callable[..., None]] = [
    results,
    compare,
    withdraw,
    restore,
    export,
    leaderboard,
    mlflow,
]
