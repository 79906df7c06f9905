"""The commands that write, check or score a model."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import gaitbench

from ..options import (
    Address,
    Fresh,
    InitWeights,
    InSandbox,
    Json,
    NoOptimise,
    OneWorker,
    Protocols,
    Rerank,
    Reuse,
    SandboxOptions,
    Settings,
    Submission,
    TrainOn,
    Weights,
    Workers,
    parameters,
    sandbox_of,
)
from ..output import result_stream
from .entering import EntryName, NoWait, PublicSource, To, send_if_asked

if TYPE_CHECKING:
    from ..tables import Printer

ExtraMetrics = Annotated[
    list[str] | None,
    typer.Option(
        "--extra-metric",
        metavar="FILE.py",
        help="Also compute the metric that this Python file defines. May be repeated.",
    ),
]


def submit(
    context: typer.Context,
    submission: Submission,
    protocol: Protocols = None,
    settings: Settings = None,
    seeds: Annotated[
        int,
        typer.Option(
            min=1, metavar="N", help="Run this many seeds, and give their mean and spread."
        ),
    ] = 1,
    train_on: TrainOn = None,
    weights: Weights = None,
    init_weights: InitWeights = None,
    rerank: Rerank = False,
    extra_metrics: ExtraMetrics = None,
    fit_workers: Annotated[
        int,
        typer.Option(
            min=1, metavar="N", help="Train one model on this many workers or GPUs together."
        ),
    ] = 1,
    workers: Workers = None,
    address: Address = None,
    fresh: Fresh = False,
    reuse: Reuse = False,
    no_optimise: NoOptimise = False,
    sandbox: InSandbox = False,
    sandbox_options: SandboxOptions = None,
    to: To = None,
    name: EntryName = None,
    public_source: PublicSource = False,
    no_wait: NoWait = False,
    as_json: Json = False,
) -> None:
    """Fit a model, score it, and store the results.

    By default it is scored on the core protocols of the data that you have added.

    \b
    Example:
      gaitbench submit my_model.py -p casia-b/lt --set strips=8
    """
    if send_if_asked(context):
        return
    with printing_report(Path(submission).stem, as_json) as (printer, on_report):
        gaitbench.submit(
            submission,
            protocol or [],
            parameters=parameters(settings),
            seeds=seeds,
            train_on=train_on or [],
            weights=weights,
            init_weights=init_weights,
            rerank=rerank,
            extra_metrics=extra_metrics or [],
            fit_workers=fit_workers,
            workers=workers,
            address=address,
            fresh=fresh,
            reuse=reuse,
            optimise=not no_optimise,
            sandbox=sandbox_of(sandbox, sandbox_options),
            on_result=printer.entry,
            on_report=on_report,
        )


def score(
    file: Annotated[
        Path,
        typer.Argument(
            help="Embeddings in an .npz, .mat, .pt or safetensors file. "
            "With --truth, COCO results or MOT tracks."
        ),
    ],
    protocol: Protocols = None,
    truth: Annotated[
        Path | None, typer.Option(help="COCO annotations or a MOT gt.txt, to score against.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="The name on the leaderboard. By default, the file's name.")
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(
            help="The distance between embeddings: euclidean or cosine. By default, euclidean, "
            "or the model's own for a file from `embed`."
        ),
    ] = None,
    parts_last: Annotated[
        bool,
        typer.Option(
            "--parts-last", help="Read the embeddings as [walks, channels, parts], like OpenGait's."
        ),
    ] = False,
    trained_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PROTOCOL",
            help="What the model was trained on, for the leak check. May be repeated.",
        ),
    ] = None,
    trained_on_gallery: Annotated[
        bool,
        typer.Option("--trained-on-gallery", help="The model learned from the labelled gallery."),
    ] = False,
    split: Annotated[
        Path | None, typer.Option(help="The data set's split file, if its protocols need one.")
    ] = None,
    extra_metrics: ExtraMetrics = None,
    as_json: Json = False,
) -> None:
    """Score outputs that were made elsewhere.

    The results are marked as self-reported.

    \b
    Example:
      gaitbench score embeddings.npz -p casia-b/lt --metric cosine
    """
    with printing_report(name or file.stem, as_json) as (printer, keep_report):

        def on_report(report: "gaitbench.RunReport") -> None:
            keep_report(report)
            for entry in report.entries:
                printer.entry(entry)

        gaitbench.score(
            file,
            protocol or [],
            name=name,
            metric=metric and metric.lower(),
            parts_last=parts_last,
            trained_on=trained_on or [],
            trained_on_gallery=trained_on_gallery,
            split=split,
            truth=truth,
            extra_metrics=extra_metrics or [],
            on_report=on_report,
        )


@contextmanager
def printing_report(
    name: str, as_json: bool
) -> "Iterator[tuple[Printer, Callable[[gaitbench.RunReport], None]]]":
    """Yield a printer and an `on_report` function. The JSON is printed even after a failure."""
    from ..tables import Printer

    reports: list[gaitbench.RunReport] = []
    with result_stream(as_json) as stream:
        printer = Printer(stream, quiet=as_json)
        try:
            yield printer, reports.append
        except gaitbench.GaitbenchError as error:
            if not reports:  # An option was refused before the call.
                reports.append(gaitbench.RunReport(name, failed={"*": error}))
            raise
        finally:
            if as_json and reports:
                print(json.dumps(reports[0].document()), file=stream)
    printer.line("\nSee it with: gaitbench leaderboard, or gaitbench mlflow")


def new(
    file: Annotated[Path, typer.Argument(help="The Python file to write.")],
    kind: Annotated[
        str, typer.Option(help="The kind of model: recognizer, classifier, segmenter or tracker.")
    ] = "recognizer",
) -> None:
    """Write a working submission to start from.

    \b
    Example:
      gaitbench new my_model.py
    """
    path = gaitbench.new(file, kind=kind)
    print(f"Wrote {path}. Score it with: gaitbench submit {path}")


def submissions() -> None:
    """List the built-in submissions and suites.

    \b
    Example:
      gaitbench submissions
    """
    from ..tables import Printer

    models, suites, printer = gaitbench.list_submissions(), gaitbench.list_suites(), Printer()
    printer.line("gaitbench submit NAME; those marked * take --set preset=quick or paper", "bold")
    for name, presets, about in models.to_numpy():
        label = f"{name} *" if presets else name
        printer.line(f"  {label:<24}{about}")
    printer.heading("gaitbench run NAME")
    for name, about in suites.to_numpy():
        printer.line(f"  {name:<24}{about}")


def check(
    submission: Submission,
    settings: Settings = None,
    workers: OneWorker = 1,
    no_optimise: NoOptimise = False,
    sandbox: InSandbox = False,
    sandbox_options: SandboxOptions = None,
) -> None:
    """Try a model on a few walks, to find mistakes early.

    It is refused if its output depends on its batch, on earlier calls or on chance. Nothing is
    stored.

    \b
    Example:
      gaitbench check my_model.py --workers 0
    """
    passed = gaitbench.check(
        submission,
        parameters=parameters(settings),
        workers=workers,
        optimise=not no_optimise,
        sandbox=sandbox_of(sandbox, sandbox_options),
    )
    for name, role, data, shape in passed[["submission", "role", "data", "shape"]].to_numpy():
        output = f" Its output is {list(shape)}." if shape else ""
        print(f"{name} passed as a {role}, on {data}.{output}")


def picture(
    protocol: Annotated[
        str, typer.Argument(help="A protocol that has scenes, such as walkers/tracking.")
    ],
    file: Annotated[Path, typer.Argument(help="The .png, .jpg, .mp4 or .avi file to write.")],
    scene: Annotated[int, typer.Option(help="Which test scene to draw, counted from 0.")] = 0,
    frame: Annotated[
        int | None, typer.Option(help="Draw only this frame. By default an image shows several.")
    ] = None,
    submission: Annotated[
        str | None, typer.Option(help="A segmenter or tracker whose predictions are drawn too.")
    ] = None,
    settings: Settings = None,
    train_on: TrainOn = None,
    workers: OneWorker = 0,
) -> None:
    """Draw a scene with its true and predicted people.

    \b
    Example:
      gaitbench picture walkers/tracking scene.png --scene 2
    """
    path = gaitbench.picture(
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


COMMANDS: list[Callable[..., None]] = [submit, new, submissions, check, score, picture]
