"""The commands about data sets and their protocols."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import gaitbench

from ..options import Address, NoOptimise, Workers

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer(help="Add, list, show and remove data sets.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The data set's name in the store.")]


@app.command()
def add(
    path: Annotated[
        Path, typer.Argument(help="A folder, an archive or a manifest, as you downloaded it.")
    ],
    name: Annotated[
        str | None, typer.Option(help="Its name in the store. By default, its layout's name.")
    ] = None,
    layout: Annotated[
        str | None,
        typer.Option(
            help="Which data set it is, if gaitbench can't tell. opengait reads any tree of "
            "SUBJECT/CONDITION/VIEW/*.pkl."
        ),
    ] = None,
    split: Annotated[
        Path | None, typer.Option(help="The data set's split file, if it is somewhere else.")
    ] = None,
    to: Annotated[
        str | None, typer.Option(help="Join inputs, such as poses, to this stored data set.")
    ] = None,
    joints: Annotated[
        str | None,
        typer.Option(
            help="The layout of the poses or 3D joints: coco-17, openpose-18, body-25, halpe-26, "
            "or the joints' names with commas between them."
        ),
    ] = None,
    skip_bad: Annotated[
        bool,
        typer.Option(
            "--skip-bad", help="Leave out what has bad files, and add the rest as a partial copy."
        ),
    ] = False,
    person: Annotated[
        Literal["white", "black"] | None,
        typer.Option(help="The person's colour in the masks, if they look inverted."),
    ] = None,
    align: Annotated[
        bool | None,
        typer.Option(help="Align the frames, or only scale them. By default, their size decides."),
    ] = None,
    segmenter: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|BUILT-IN",
            help="What finds the person in videos: background, or a segmenter or tracker. By "
            "default, background if it suits every video, and otherwise person-tracker.",
        ),
    ] = None,
    workers: Workers = None,
) -> None:
    """Read a data set, and pack it into the store.

    The source is not changed.

    \b
    Example:
      gaitbench data add ~/Downloads/GaitDatasetB-silh.zip
    """
    added = gaitbench.add_data(
        path,
        name=name,
        layout=layout,
        split=split,
        to=to,
        joints=joints,
        skip_bad=skip_bad,
        person=person,
        align=align,
        segmenter=segmenter,
        workers=workers,
    )
    _print_added(added, to)


@app.command()
def generate(
    name: Name = "walkers",
    subjects: Annotated[
        int, typer.Option(help="How many people. Each has a walk for every run and view.")
    ] = 50,
    frames: Annotated[int, typer.Option(help="The length of a typical walk.")] = 34,
    seed: Annotated[
        int, typer.Option(help="The random seed. Another seed gives other people.")
    ] = 0,
    view: Annotated[
        list[int] | None,
        typer.Option(
            metavar="DEGREES", help="A camera angle. May be repeated. By default, CASIA-B's eleven."
        ),
    ] = None,
    runs: Annotated[
        tuple[int, int, int],
        typer.Option(
            metavar="NM BG CL",
            help="How many runs are normal (nm), with a bag (bg) and in a coat (cl).",
        ),
    ] = (6, 2, 2),
) -> None:
    """Make a synthetic data set of walkers, of any size.

    \b
    Example:
      gaitbench data generate many-walkers --subjects 200 --view 0 --view 90
    """
    added = gaitbench.add_walkers(
        name, subjects=subjects, frames=frames, seed=seed, views=view or None, runs=runs
    )
    _print_added(added)


def _print_added(listing: "pd.DataFrame", to: str | None = None) -> None:
    row = listing.iloc[0]
    kind = f"synthetic, {row['layout']}" if row["synthetic"] else row["layout"]
    what = f"{'inputs to ' if to else ''}{row['name']} ({kind})"
    print(f"Added {what}: {row['count']:,} {row['of']}, {row['frames']:,} frames.")
    if row["inputs"]:
        print(f"Its inputs: {row['inputs']}.")
    print(f"Look at it with: gaitbench data show {row['name']}")


@app.command("list")
def list_() -> None:
    """List the data sets in the store.

    \b
    Example:
      gaitbench data list
    """
    from ..tables import Printer

    listing = gaitbench.list_data()
    if listing.empty:
        print("No data yet. Add some with `gaitbench data add PATH`.")
        print("The synthetic set, walkers, is made when it is first used.")
    Printer().data_sets(listing)


@app.command()
def show(
    name: Name,
    sheet: Annotated[
        Path | None,
        typer.Option(help="The .png file for the picture. By default it goes in the home folder."),
    ] = None,
) -> None:
    """Show a data set's counts and gaps, and draw some of its frames.

    \b
    Example:
      gaitbench data show walkers --sheet walkers.png
    """
    from ..tables import Printer

    Printer().data_summary(gaitbench.show_data(name, sheet=sheet))


@app.command()
def remove(name: Name) -> None:
    """Delete a data set from the store.

    Its source and its results are kept.

    \b
    Example:
      gaitbench data remove many-walkers
    """
    gaitbench.remove_data(name)
    print(f"Removed {name}.")


def extract(
    videos: Annotated[
        list[Path], typer.Argument(metavar="VIDEO...", help="Video files, or folders of them.")
    ],
    folder: Annotated[Path, typer.Argument(help="Where to write the masks.")],
    segmenter: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|BUILT-IN",
            help="background, or a segmenter or tracker. By default, person-tracker.",
        ),
    ] = None,
    workers: Workers = None,
    address: Address = None,
    no_optimise: NoOptimise = False,
) -> None:
    """Find everyone in videos, and write their masks.

    Each time that a person passes gets a folder of masks, and a row in FOLDER/manifest.csv. Fill
    in the subjects there, and add it with `gaitbench data add`. The same command resumes.

    \b
    Example:
      gaitbench extract hall.mp4 yard.mp4 masks
    """
    gaitbench.extract(
        videos,
        folder,
        segmenter=segmenter,
        workers=workers,
        address=address,
        optimise=not no_optimise,
    )


def protocols(
    name: Annotated[
        str | None,
        typer.Argument(help="A protocol or a TOML file to show, or a pattern to list."),
    ] = None,
) -> None:
    """List the protocols, or describe one.

    One protocol is shown with its counts and its leak audit.

    \b
    Example:
      gaitbench protocols casia-b/lt
    """
    from ..tables import Printer

    table = gaitbench.list_protocols(name)
    if name and (len(table) == 1 or name.lower().endswith(".toml")):
        for protocol in table["protocol"]:
            summary = gaitbench.show_protocol(name, key=protocol.partition("/")[2])
            Printer().protocol_summary(summary)
    else:
        Printer().frame(table.drop(columns=["description", "version"]))


COMMANDS: list[Callable[..., None]] = [extract, protocols]
