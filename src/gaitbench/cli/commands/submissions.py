"""The commands that run or score a model."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...harness.errors import GaitbenchError
from ..options import (
    WORKERS,
    Address,
    Fresh,
    Json,
    Protocols,
    Reuse,
    Settings,
    Submission,
    TrainOn,
    Workers,
    parameters,
)
from ..output import own_stdout

if TYPE_CHECKING:
    from ...harness.observer import Observer
    from ...harness.results.entries import Entry
    from ...runner.request import RunReport


def submit(
    submission: Submission,
    protocol: Protocols = None,
    settings: Settings = None,
    seeds: Annotated[
        int, typer.Option(min=1, help="Run this many seeds, for a mean and spread.")
    ] = 1,
    train_on: TrainOn = None,
    rerank: Annotated[
        bool, typer.Option("--rerank", help="Match by k-reciprocal distances.")
    ] = False,
    workers: Workers = None,
    address: Address = None,
    fresh: Fresh = False,
    reuse: Reuse = False,
    as_json: Json = False,
) -> None:
    """Score a model: by default, on the core protocols of the data that was added."""
    from ...runner.request import ExecutionOptions, RunRequest
    from ...runner.run_submissions import run_submissions

    with _reporting(Path(submission).stem, as_json) as (report, observer, show):
        order = RunRequest(
            submission, protocol or [], parameters(settings), seeds, train_on or [], rerank=rerank
        )
        run_submissions(
            [(order, report)], ExecutionOptions(workers, address, fresh, reuse), observer, show
        )


def score(
    file: Annotated[
        Path, typer.Argument(help="An .npz of embeddings, COCO results or MOT tracks.")
    ],
    protocol: Protocols = None,
    truth: Annotated[Path | None, typer.Option(help="COCO annotations, or a MOT gt.txt.")] = None,
    name: Annotated[str | None, typer.Option(help="By default, the file's name.")] = None,
    metric: Annotated[str, typer.Option(help="euclidean or cosine.")] = "euclidean",
    parts_last: Annotated[
        bool, typer.Option("--parts-last", help="Read [walks, channels, parts], as OpenGait gives.")
    ] = False,
    trained_on: Annotated[
        list[str] | None, typer.Option(metavar="PROTOCOL", help="What the model was trained on.")
    ] = None,
    split: Annotated[Path | None, typer.Option(help="The data set's split file.")] = None,
    as_json: Json = False,
) -> None:
    """Score outputs made elsewhere. The results are marked as self-reported."""
    from ...runner.scoring.embeddings import Claim, score_claim

    with _reporting(name or file.stem, as_json) as (report, observer, show):
        claim = Claim(
            file, protocol or [], metric.lower(), parts_last, trained_on or [], split, truth
        )
        score_claim(claim, report, observer)
        for entry in report.entries:
            show(entry)


def new(
    file: Annotated[Path, typer.Argument(help="Such as my_model.py.")],
    kind: Annotated[
        str, typer.Option(help="recognizer, classifier, segmenter or tracker.")
    ] = "recognizer",
) -> None:
    """Write a working submission to start from."""
    from ...runner.built_ins import new as write

    path = write(file, kind=kind)
    print(f"Wrote {path}. Score it with: gaitbench submit {path}")


def submissions() -> None:
    """List the built-in submissions and suites."""
    from ...runner.built_ins import list_submissions
    from ...runner.suites import list_suites
    from ..tables import Printer

    printer = Printer()
    printer.line("gaitbench submit NAME; those marked * take --set preset=quick or paper", "bold")
    for name, presets, about in list_submissions().to_numpy():
        printer.line(f"  {name + ' *' * bool(presets):<24}{about}")
    printer.heading("gaitbench run NAME")
    for name, about in list_suites().to_numpy():
        printer.line(f"  {name:<24}{about}")


def check(
    submission: Submission,
    settings: Settings = None,
    workers: Annotated[int, typer.Option(min=0, help=WORKERS)] = 1,
) -> None:
    """Try a model on a few walks, and refuse it if its outputs can't be trusted."""
    from ...runner.check import check as run

    passed = run(submission, parameters=parameters(settings), workers=workers)
    for name, role, data, shape in passed[["submission", "role", "data", "shape"]].to_numpy():
        print(
            f"{name} passed as a {role}, on {data}."
            + f" Its output is {list(shape)}." * bool(shape)
        )


def picture(
    protocol: Annotated[str, typer.Argument(help="One with scenes, such as walkers/tracking.")],
    file: Annotated[Path, typer.Argument(help="A .png, .jpg, .mp4 or .avi to write.")],
    scene: Annotated[int, typer.Option(help="Which of its test scenes.")] = 0,
    frame: Annotated[int | None, typer.Option(help="One frame, not a sheet of several.")] = None,
    submission: Annotated[str | None, typer.Option(help="Draw what this one finds, too.")] = None,
    settings: Settings = None,
    train_on: TrainOn = None,
    workers: Annotated[int, typer.Option(min=0, help=WORKERS)] = 0,
) -> None:
    """Draw a scene with its true and predicted masks and identities."""
    from ...runner.picture import picture as draw

    path = draw(
        protocol,
        file,
        scene=scene,
        frame=frame,
        submission=submission,
        parameters=parameters(settings),
        train_on=train_on or [],
        workers=workers,
    )
    print(f"Wrote {path}.")


@contextmanager
def _reporting(
    name: str, as_json: bool
) -> "Iterator[tuple[RunReport, Observer, Callable[[Entry], None]]]":
    """Give a report to fill in. It is printed, as tables or JSON, whether or not all went well."""
    from ...runner.request import RunReport
    from ...terminal import Terminal
    from ..tables import Printer

    report = RunReport(name)
    with own_stdout(as_json) as stdout:
        printer = Printer(stdout, quiet=as_json)
        try:
            with Terminal() as terminal:
                yield report, terminal, printer.entry
        except GaitbenchError as error:
            report.failed["*"] = error
        if as_json:
            print(json.dumps(report.document()), file=stdout)
    report.raise_failures()
    printer.line("\nSee it with: gaitbench leaderboard, or gaitbench mlflow")


COMMANDS: list[Callable[..., None]] = [submit, new, submissions, check, score, picture]
