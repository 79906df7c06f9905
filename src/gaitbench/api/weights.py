"""Taking a trained model out of gaitbench: its weights, the model object, and its embeddings."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..terminal import Terminal

if TYPE_CHECKING:
    from ..harness.plugin.models import Model


def weights(model: str, folder: str | Path, *, quiet: bool = False) -> Path:
    """Write a trained model into a folder, with a card that says how and on whom it was trained.

    Args:
        model: The id that `results` shows, or a name that only one trained model has.
        folder: The folder to write. Only files that gaitbench wrote there are replaced.
        quiet: Whether to hide progress and messages.

    Returns:
        The path of the folder.

    Example:
        >>> scores = gaitbench.submit("pca-lda", "walkers/per-view")
        >>> gaitbench.weights(scores["id"].iloc[0], "trained")
    """
    from ..runner.weights.export import export_weights

    with Terminal(quiet=quiet) as terminal:
        return export_weights(str(model), Path(os.path.expanduser(folder)), terminal)  # noqa: PTH111


def load_model(
    submission: str | Path | type[Model] | Sequence[type[Model]],
    weights: str | Path,
    *,
    parameters: Mapping[str, Any] | None = None,
    role: str | None = None,
    seed: int = 0,
    device: str | None = None,
    quiet: bool = False,
) -> Model:
    """Build a submission's model in this process, and load trained weights into it.

    This runs the submission, and any pickle in the folder. `evaluate` refuses the returned model
    on the people that it was trained on.

    Args:
        submission: A Python file, the name of a built-in submission, or a class, as for `submit`.
        weights: A folder that `gaitbench.weights` wrote.
        parameters: The model's parameters. The default is those that it was trained with.
        role: Which class to build, such as `recognizer`. The default is the last that was trained.
        seed: Which of the folder's seeds to load.
        device: `cpu` or `cuda`. The default is a GPU if there is one.
        quiet: Whether to hide messages.

    Returns:
        An instance of the submission's class, with its torch modules in evaluation mode.

    Example:
        >>> model = gaitbench.load_model("pca-lda", "trained")
        >>> model.embed_batch([gaitbench.training_walks("walkers/per-view")[0]])
    """
    from ..runner.weights.load import load_trained

    with Terminal(quiet=quiet) as terminal:
        return load_trained(
            submission, weights, parameters or {}, terminal, role=role, seed=seed, device=device
        )


def embed(
    submission: str | Path | type[Model] | Sequence[type[Model]],
    dataset: str,
    file: str | Path,
    *,
    parameters: Mapping[str, Any] | None = None,
    train_on: str | Sequence[str] = (),
    weights: str | Path | None = None,
    init_weights: str | Path | None = None,
    seed: int = 0,
    workers: int | None = None,
    address: str | None = None,
    fresh: bool = False,
    reuse: bool = False,
    optimise: bool = True,
    quiet: bool = False,
) -> Path:
    """Write a recognizer's embeddings of every walk in a data set, in the form that `score` reads.

    The file has a card that says whom the model was trained on, so `score` checks it for leaks.

    Args:
        submission: A Python file, the name of a built-in submission, or a class, as for `submit`.
        dataset: The name of a data set that was added.
        file: The `.npz` file to write.
        parameters: The model's parameters.
        train_on: The protocol whose training data the model is fitted on. The default is the data
            set's core protocol.
        weights: A folder that `gaitbench.weights` wrote. Nothing is trained.
        init_weights: Such a folder, from which training continues.
        seed: The seed of the training, or which of the seeds in `weights` to use.
        workers: The largest number of Ray workers. With 0, the model runs in this process. The
            default is as many as the machine can hold.
        address: The `HOST:PORT` of a Ray cluster that this machine is part of.
        fresh: Whether to ignore cached fits and outputs.
        reuse: Whether to use the cache even if the model runs programs or opens connections.
        optimise: Whether to speed up a model's torch layers. With False, it runs as it is written.
        quiet: Whether to hide progress and messages.

    Returns:
        The path of the file.

    Example:
        >>> file = gaitbench.embed("pca-lda", "walkers", "walkers.npz")
        >>> gaitbench.score(file, "walkers/per-view")
    """
    from ..runner.arguments import listed
    from ..runner.built_ins import as_file
    from ..runner.request import ExecutionOptions, RunRequest
    from ..runner.weights.embed import embed_dataset

    request = RunRequest(
        as_file(submission),
        parameters=parameters or {},
        train_on=listed(train_on),
        weights=weights,
        init_weights=init_weights,
    )
    options = ExecutionOptions(workers, address, fresh, reuse, optimise)
    with Terminal(quiet=quiet) as terminal:
        return embed_dataset(request, dataset, file, seed, options, terminal)
