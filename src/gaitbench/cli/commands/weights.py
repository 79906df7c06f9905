"""The commands that write out a trained model, or its embeddings."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

import gaitbench

from ..options import (
    Address,
    Fresh,
    InitWeights,
    NoOptimise,
    Reuse,
    Settings,
    Submission,
    TrainOn,
    Weights,
    Workers,
    parameters,
)


def weights(
    model: Annotated[
        str, typer.Argument(metavar="ID", help="A trained model's id, or a name that only it has.")
    ],
    folder: Annotated[Path, typer.Argument(help="The folder to write.")],
) -> None:
    """Write a trained model into a folder.

    Its card says how it was trained and on whom, so the leak check works in any home.

    \b
    Example:
      gaitbench weights 3f9a1c07 trained
    """
    path = gaitbench.weights(model, folder)
    print(f"Wrote {path}. Score it with: gaitbench submit FILE --weights {shlex.quote(str(path))}")


def embed(
    submission: Submission,
    dataset: Annotated[str, typer.Argument(help="The name of a data set that was added.")],
    file: Annotated[Path, typer.Argument(help="The .npz file to write.")],
    settings: Settings = None,
    train_on: TrainOn = None,
    weights: Weights = None,
    init_weights: InitWeights = None,
    seed: Annotated[
        int,
        typer.Option(min=0, metavar="N", help="The seed to train with, or to take from --weights."),
    ] = 0,
    workers: Workers = None,
    address: Address = None,
    fresh: Fresh = False,
    reuse: Reuse = False,
    no_optimise: NoOptimise = False,
) -> None:
    """Write a model's embeddings of a data set.

    The file says whom the model was trained on, so `score` checks it for leaks.

    \b
    Example:
      gaitbench embed my_model.py casia-b casia-b.npz --weights trained
    """
    path = gaitbench.embed(
        submission,
        dataset,
        file,
        parameters=parameters(settings),
        train_on=train_on or [],
        weights=weights,
        init_weights=init_weights,
        seed=seed,
        workers=workers,
        address=address,
        fresh=fresh,
        reuse=reuse,
        optimise=not no_optimise,
    )
    print(f"Wrote {path}. Score it with: gaitbench score {shlex.quote(str(path))} -p {dataset}")


COMMANDS: list[Callable[..., None]] = [weights, embed]
