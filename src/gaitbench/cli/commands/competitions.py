"""The commands for holding and entering competitions."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import gaitbench

from ..options import (
    Address,
    Fresh,
    Json,
    NoOptimise,
    Rerank,
    Reuse,
    Settings,
    Submission,
    TrainOn,
    Weights,
    Workers,
    parameters,
)
from ..output import print_entries_json, print_entry_json

app = typer.Typer(help="Hold a competition, whose test labels stay secret.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The competition's name.")]
Export = Annotated[Path, typer.Argument(help="The .zip file to write, and to give to the teams.")]


def predict(
    submission: Submission,
    data: Annotated[
        str, typer.Argument(help="A competition's zip file. With --format, a data set's name.")
    ],
    file: Annotated[Path, typer.Argument(help="The .csv file to write.")],
    file_format: Annotated[
        str | None,
        typer.Option("--format", help="Write the file that this server takes: grew or hid."),
    ] = None,
    settings: Settings = None,
    train_on: TrainOn = None,
    weights: Weights = None,
    rerank: Rerank = False,
    workers: Workers = None,
    address: Address = None,
    fresh: Fresh = False,
    reuse: Reuse = False,
    no_optimise: NoOptimise = False,
) -> None:
    """Write a model's predictions for a competition.

    \b
    Example:
      gaitbench predict my_model.py cup.zip predictions.csv
    """
    path = gaitbench.predict(
        submission,
        data,
        file,
        format=file_format,
        parameters=parameters(settings),
        train_on=train_on or [],
        weights=weights,
        rerank=rerank,
        workers=workers,
        address=address,
        fresh=fresh,
        reuse=reuse,
        optimise=not no_optimise,
    )
    print(f"Wrote {path}. Send it to the organiser.")


def validate(
    submission: Submission,
    data: Annotated[str, typer.Argument(help="A competition's zip file.")],
    settings: Settings = None,
    train_on: TrainOn = None,
    weights: Weights = None,
    rerank: Rerank = False,
    workers: Workers = None,
    address: Address = None,
    fresh: Fresh = False,
    reuse: Reuse = False,
    no_optimise: NoOptimise = False,
) -> None:
    """Score a model on a part of a competition's training walks.

    A fifth of the people are held out from training. This is not the competition's score.

    \b
    Example:
      gaitbench validate my_model.py cup.zip
    """
    from ..tables import Printer

    table = gaitbench.validate(
        submission,
        data,
        parameters=parameters(settings),
        train_on=train_on or [],
        weights=weights,
        rerank=rerank,
        workers=workers,
        address=address,
        fresh=fresh,
        reuse=reuse,
        optimise=not no_optimise,
    )
    printer, rates = Printer(), table.loc[["rank1", "rank5", "map"]].dropna(axis=1, how="all")
    printer.heading(f"Validation of {Path(submission).stem} on the training walks, in percent")
    printer.frame(rates.map(lambda rate: f"{100 * rate:.1f}").reset_index())
    printer.line("\n".join(["", *table.attrs["notes"]]), wrap=True)


@app.command()
def create(
    name: Name,
    protocol: Annotated[str, typer.Argument(help="An identification protocol, or its TOML file.")],
    file: Export,
    public: Annotated[
        float, typer.Option(help="The fraction of the subjects that is scored before the reveal.")
    ] = 0.3,
    ranks: Annotated[int, typer.Option(help="How many ranks are scored, up to 20.")] = 5,
    entries: Annotated[
        int | None, typer.Option(help="Take at most this many entries from one team.")
    ] = None,
    height: Annotated[
        list[int] | None,
        typer.Option(
            metavar="PIXELS", help="The silhouettes' height. May be repeated. By default, 64."
        ),
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option(
            "--input",
            metavar="INPUT",
            help="An input to hand out, such as silhouettes, masks, rgb or pose. May be repeated.",
        ),
    ] = None,
    training: Annotated[bool, typer.Option(help="Hand out the training walks too.")] = True,
) -> None:
    """Write a protocol's walks without test labels, and keep the key.

    \b
    Example:
      gaitbench competition create cup walkers/per-view cup.zip --entries 5
    """
    key = gaitbench.create_competition(
        name,
        protocol,
        file,
        public=public,
        ranks=ranks,
        entries=entries,
        heights=height or [],
        inputs=inputs or [],
        training=training,
    )
    print(
        f"Wrote {file}. Entrants run: gaitbench predict MODEL {file.name} predictions.csv\n"
        f"The key is {key}. Back it up, and show it to no one: nothing can be scored without it."
    )


@app.command()
def export(
    name: Name,
    file: Export,
    training_only: Annotated[
        bool,
        typer.Option("--training-only", help="Leave out the test walks, for teams that send code."),
    ] = False,
) -> None:
    """Write a competition's zip file again.

    \b
    Example:
      gaitbench competition export cup cup-again.zip
    """
    print(f"Wrote {gaitbench.export_competition(name, file, training_only=training_only)}.")


@app.command()
def score(
    name: Name,
    file: Annotated[Path, typer.Argument(help="The CSV file that a team sent.")],
    team: Annotated[str, typer.Option(help="The team's name on the boards.")],
    as_json: Json = False,
) -> None:
    """Keep a team's entry, and score it on the public probes.

    \b
    Example:
      gaitbench competition score cup predictions.csv --team Osaka
    """
    from ..tables import Printer

    on_result = print_entry_json if as_json else Printer().entry
    table = gaitbench.score_entry(name, file, team=team, on_result=on_result)
    if not as_json:
        print(f"Entries from this team so far: {table['tries'].iloc[0]}.")


@app.command()
def reveal(
    name: Name,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")] = False,
    as_json: Json = False,
) -> None:
    """End a competition, and publish the private scores.

    This can't be undone.

    \b
    Example:
      gaitbench competition reveal cup
    """
    from ..tables import Printer

    if not yes:
        typer.confirm(f"End {name} for good, and show its private scores?", abort=True, err=True)
    entries: list[Any] = []
    gaitbench.reveal_competition(name, on_result=entries.append)
    if as_json:
        print_entries_json(entries)
    else:
        Printer().rankings(entries)


@app.command("list")
def list_() -> None:
    """List the competitions whose keys are in this home.

    \b
    Example:
      gaitbench competition list
    """
    from ..tables import Printer

    if (table := gaitbench.list_competitions()).empty:
        print("None yet. Start one with: gaitbench competition create NAME PROTOCOL FILE")
    Printer().frame(table)


COMMANDS: list[Callable[..., None]] = [predict, validate]
