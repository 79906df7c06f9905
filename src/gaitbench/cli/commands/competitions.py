"""The commands for holding and entering competitions."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from ..options import (
    Address,
    Fresh,
    Json,
    Reuse,
    Settings,
    Submission,
    TrainOn,
    Workers,
    parameters,
)

app = typer.Typer(help="Hold a competition on a protocol's blind probes.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The competition's name.")]
Export = Annotated[Path, typer.Argument(help="The .zip to write, and hand out.")]


def predict(
    submission: Submission,
    data: Annotated[
        str, typer.Argument(help="A competition's export, or with --format a data set's name.")
    ],
    file: Annotated[Path, typer.Argument(help="The .csv to write.")],
    form: Annotated[
        str | None, typer.Option("--format", help="grew or hid: the file that their servers take.")
    ] = None,
    settings: Settings = None,
    train_on: TrainOn = None,
    rerank: Annotated[bool, typer.Option("--rerank", help="Use k-reciprocal distances.")] = False,
    workers: Workers = None,
    address: Address = None,
    fresh: Fresh = False,
    reuse: Reuse = False,
) -> None:
    """Run a model on a competition's probes, and write the CSV to send."""
    from ...runner.competitions.predict import predict as run

    path = run(
        submission,
        data,
        file,
        format=form,
        parameters=parameters(settings),
        train_on=train_on or [],
        rerank=rerank,
        workers=workers,
        address=address,
        fresh=fresh,
        reuse=reuse,
    )
    print(f"Wrote {path}. Send it to the organiser.")


@app.command()
def create(
    name: Name,
    protocol: Annotated[str, typer.Argument(help="One of identification, or a TOML file.")],
    file: Export,
    public: Annotated[
        float, typer.Option(help="The share of subjects that is scored before the reveal.")
    ] = 0.3,
    ranks: Annotated[int, typer.Option(help="How many ranks are scored, up to 20.")] = 5,
    entries: Annotated[int | None, typer.Option(help="The most entries from one team.")] = None,
    height: Annotated[
        list[int] | None, typer.Option(help="Of the silhouettes: 64. May be repeated.")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", help="silhouettes, masks, rgb or pose. May be repeated."),
    ] = None,
    training: Annotated[bool, typer.Option(help="Hand out the training walks too.")] = True,
) -> None:
    """Export a protocol's walks blind, and keep the key."""
    from ...runner.competitions.organise import create_competition

    key = create_competition(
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
def export(name: Name, file: Export) -> None:
    """Write a competition's export again."""
    from ...runner.competitions.organise import export_competition

    print(f"Wrote {export_competition(name, file)}.")


@app.command()
def score(
    name: Name,
    file: Annotated[Path, typer.Argument(help="The CSV that a team sent.")],
    team: Annotated[str, typer.Option(help="Its name on the boards.")],
    as_json: Json = False,
) -> None:
    """Keep a team's entry, and score it on the public probes."""
    from ...harness.results.report.documents import submission_document
    from ...runner.competitions.organise import take_entry
    from ...terminal import Terminal
    from ..tables import Printer

    with Terminal() as terminal:
        entry = take_entry(name, file, team, terminal)
    if as_json:
        print(json.dumps(submission_document(entry.submission.name, [entry])))
        return
    Printer().entry(entry)
    Printer().line(f"Entries from this team so far: {entry.tries}.")


@app.command()
def reveal(
    name: Name,
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask first.")] = False,
    as_json: Json = False,
) -> None:
    """End a competition, and publish the private scores. It can't be undone."""
    from ...harness.results.entries import by_board
    from ...harness.results.report.documents import documents
    from ...runner.competitions.organise import reveal as run
    from ...terminal import Terminal
    from ..tables import Printer

    if not yes:
        typer.confirm(f"End {name} for good, and show its private scores?", abort=True, err=True)
    with Terminal() as terminal:
        entries = run(name, terminal)
    if as_json:
        print(json.dumps(documents(entries)))
        return
    for board in by_board(entries):
        Printer().ranking(board, cost=False)


@app.command("list")
def list_() -> None:
    """List the competitions whose keys are in this home."""
    from ...runner.competitions.organise import list_competitions
    from ..tables import Printer

    if (table := list_competitions()).empty:
        print("None yet. Start one with: gaitbench competition create NAME PROTOCOL FILE")
    Printer().frame(table)


COMMANDS: list[Callable[..., None]] = [predict]
