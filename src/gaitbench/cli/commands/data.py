"""The commands about data and protocols."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer(help="Add, list, show and remove data sets.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The data set's name.")]
MOST_GAPS = 12


@app.command()
def add(
    path: Annotated[
        Path, typer.Argument(help="A folder, an archive or a manifest, as downloaded.")
    ],
    name: Annotated[str | None, typer.Option(help="By default, its layout's name.")] = None,
    layout: Annotated[str | None, typer.Option(help="Which data set it is, if in doubt.")] = None,
    split: Annotated[Path | None, typer.Option(help="The data set's split file.")] = None,
    to: Annotated[
        str | None, typer.Option(help="Join its poses to this data set, which is added already.")
    ] = None,
    joints: Annotated[
        str | None,
        typer.Option(help="coco-17, openpose-18, body-25, or the joints' names with commas."),
    ] = None,
) -> None:
    """Recognise a data set's layout, and pack it into the store."""
    from ...runner.data_sets import add_data

    _added(add_data(path, name=name, layout=layout, split=split, to=to, joints=joints), to)


@app.command()
def generate(
    name: Name = "walkers",
    subjects: Annotated[int, typer.Option(help="Each has a walk for each run and view.")] = 50,
    frames: Annotated[int, typer.Option(help="In a typical walk.")] = 34,
    seed: int = 0,
    view: Annotated[
        list[int] | None, typer.Option(help="An angle; repeat it. By default, CASIA-B's eleven.")
    ] = None,
    runs: Annotated[tuple[int, int, int], typer.Option(help="Of nm, bg and cl.")] = (6, 2, 2),
) -> None:
    """Make synthetic walkers of another size or seed."""
    from ...protocols.datasets.walkers import Walkers
    from ...runner.data_sets import add_walkers

    views = view or Walkers.views
    made = add_walkers(name, subjects=subjects, frames=frames, seed=seed, views=views, runs=runs)
    _added(made)


def _added(listing: "pd.DataFrame", to: str | None = None) -> None:
    row = listing.iloc[0]
    kind = f"synthetic, {row['layout']}" if row["synthetic"] else row["layout"]
    what = f"{'poses to ' if to else ''}{row['name']} ({kind})"
    print(f"Added {what}: {row['count']:,} {row['of']}, {row['frames']:,} frames.")
    if row["inputs"]:
        print(f"Its inputs: {row['inputs']}.")
    print(f"Look at it with: gaitbench data show {row['name']}")


@app.command("list")
def list_() -> None:
    """List the data sets in the store."""
    from ...runner.data_sets import list_data
    from ..tables import Printer

    listing = list_data()
    if listing.empty:
        print("No data yet. Add some with `gaitbench data add PATH`.")
        print("The synthetic set, walkers, is made when it is first used.")
    Printer().frame(listing)


@app.command()
def show(
    name: Name,
    sheet: Annotated[Path | None, typer.Option(help="Where to write the contact sheet.")] = None,
) -> None:
    """Give a data set's counts and gaps, and write a contact sheet."""
    from ...harness.data.walk_names import walk_names
    from ...runner.data_sets import show_data
    from ..tables import Printer

    summary, printer = show_data(name, sheet=sheet), Printer()
    printer.frame(summary.overview)
    printer.frame(summary.counts)
    printer.line("")
    if gaps := len(summary.gaps):
        named = ", ".join(walk_names(summary.gaps.head(MOST_GAPS))) + " and more" * (
            gaps > MOST_GAPS
        )
        printer.line(f"{gaps:,} walks are missing that other subjects have: {named}.", wrap=True)
    elif len(summary.gaps.columns):
        printer.line("No subject lacks a walk that another has.")
    for note in summary.notes:
        printer.line(note)
    printer.line(f"Contact sheet: {summary.sheet}")


@app.command()
def remove(name: Name) -> None:
    """Delete a data set from the store. Its source and its results are kept."""
    from ...runner.data_sets import remove_data

    remove_data(name)
    print(f"Removed {name}.")


def protocols(
    name: Annotated[
        str | None, typer.Argument(help="A protocol, a pattern or a TOML file.")
    ] = None,
) -> None:
    """List the protocols, or show one with its counts and leak audit."""
    from ...protocols.protocol import find_protocols
    from ...runner.protocol_summary import list_protocols, summarise
    from ..tables import Printer

    printer = Printer()
    found = find_protocols(name) if name else []
    if not found or (len(found) > 1 and not found[0].file):
        printer.frame(list_protocols(name).drop(columns=["description", "version"]))
        return
    for summary in map(summarise, found):
        marks = f" ({', '.join(summary.marks)})" if summary.marks else ""
        printer.heading(f"{summary.name}, version {summary.definition['version']}{marks}")
        printer.line(summary.description, wrap=True)
        printer.frame(summary.counts)
        printer.heading("Audit")
        for finding in summary.audit:
            printer.line(finding)
