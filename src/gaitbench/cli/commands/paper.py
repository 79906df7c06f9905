"""The commands that make a paper's tables and plots."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import typer

import gaitbench

from ...harness.plurals import counted
from ..options import Filter

Metrics = Annotated[
    list[str] | None,
    typer.Option(
        "--metric",
        metavar="METRIC",
        help="Show this metric, such as rank1/cl, map or 'rank1/nm/*'. May be repeated.",
    ),
]
Conditions = Annotated[
    bool, typer.Option("--conditions", help="Show each condition, and their mean.")
]
Models = Annotated[
    list[str] | None,
    typer.Option(
        "--model",
        metavar="MODEL",
        help="Show this model: a name, an id, or a name with settings such as "
        "'gaitbase (steps=0)'. Repeat it to set the order.",
    ),
]
Labels = Annotated[
    list[str] | None,
    typer.Option(
        "--label",
        metavar="OLD=NEW",
        help="Rename a model, a protocol, a metric or a parameter. May be repeated.",
    ),
]
_LABEL = re.compile(r"([^=(]+(?:\(.*?\))?) *=(.+)", re.DOTALL)  # An = in brackets is a setting's.


def table(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[OUT]", help="A .tex, .md or .csv file. Without it, the table is printed."
        ),
    ] = None,
    protocol: Filter = None,
    metric: Metrics = None,
    conditions: Conditions = False,
    model: Models = None,
    sort: Annotated[
        Literal["name", "score"],
        typer.Option(help="Order the rows by name (or as in --model), or with the best first."),
    ] = "name",
    parameter: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Give this parameter a column. May be repeated."),
    ] = None,
    label: Labels = None,
    uncertainty: Annotated[
        Literal["interval", "spread", "both", "none"],
        typer.Option(
            help="Show each score's 95% interval, its spread over seeds, both or neither."
        ),
    ] = "interval",
    digits: Annotated[int, typer.Option(metavar="N", help="The decimals in a percentage.")] = 1,
    chance: Annotated[
        bool, typer.Option("--chance", help="Add a row with the score of random guesses.")
    ] = False,
    caption: Annotated[str, typer.Option(metavar="TEXT", help="Your own caption.")] = "",
) -> None:
    """Make a paper's table, with models as rows and protocols as columns.

    \b
    Example:
      gaitbench table results.tex -p casia-b/lt -p ou-mvlp --uncertainty spread
    """
    from ..tables import Printer

    made = gaitbench.table(
        file,
        protocol or [],
        metrics=metric or [],
        conditions=conditions,
        models=model or [],
        sort=sort,
        parameters=parameter or [],
        labels=_labels(label),
        uncertainty=uncertainty,
        digits=digits,
        chance=chance,
        caption=caption,
    ).content
    if file:
        columns = counted(sum(column.role == "score" for column in made.columns), "column")
        print(f"Wrote {file}, with {counted(len(made.rows), 'model')} and {columns} of scores.")
    else:
        Printer().line(made.caption.replace("is bold", "has a *"), wrap=True)
        Printer().score_table(made)


def plot(
    file: Annotated[Path, typer.Argument(metavar="OUT", help="A .pdf, .png or .svg file.")],
    protocol: Filter = None,
    curve: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Draw this curve, such as det or robustness, not the CMC."
        ),
    ] = None,
    along: Annotated[
        str | None,
        typer.Option(metavar="PARAMETER", help="Draw scores along this parameter, not a curve."),
    ] = None,
    metric: Metrics = None,
    conditions: Conditions = False,
    model: Models = None,
    label: Labels = None,
) -> None:
    """Plot several models together, and write the data beside the plot.

    \b
    Example:
      gaitbench plot det.pdf -p casia-b/lt --curve det
    """
    gaitbench.plot(
        file,
        protocol or [],
        curve=curve,
        along=along,
        metrics=metric or [],
        conditions=conditions,
        models=model or [],
        labels=_labels(label),
    )
    print(f"Wrote {file}, and its data to {file.with_suffix('.csv')}.")


def _labels(given: list[str] | None) -> dict[str, str]:
    labels = {}
    for text in given or []:
        if not (found := _LABEL.fullmatch(text)):
            raise gaitbench.GaitbenchError(f"--label {text} is not of the form OLD=NEW.")
        labels[found[1].strip()] = found[2].strip()
    return labels


COMMANDS: list[Callable[..., None]] = [table, plot]
