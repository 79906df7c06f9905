"""For your own training loop: the walks to train on, and scores of a model object."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..terminal import Terminal

if TYPE_CHECKING:
    import pandas as pd

    from ..harness.plugin.models import Model
    from ..harness.plugin.training import TrainingSet


def evaluate(
    model: Model | type[Model],
    protocol: str,
    *,
    extra_metrics: str | Path | Sequence[str | Path] = (),
    optimise: bool = True,
    quiet: bool = True,
) -> pd.DataFrame:
    """Score a model object as it is now, in this process. Nothing is fitted, cached or stored.

    It warns if something was left out of the scores, or if the model's `fit` never ran.

    Args:
        model: An instance of a `Recognizer`, a `Classifier`, a `Segmenter` or a `Tracker`. A
            class is built with its default parameters.
        protocol: One protocol's name, or its TOML file.
        extra_metrics: Python files that each define a `gaitbench.extend.Metric` to compute too.
        optimise: Whether to speed up a model's torch layers. With False, it runs as it is written.
        quiet: Whether to hide progress and messages.

    Returns:
        The columns `value`, `low` and `high`, indexed by metric. The first row is the metric that
        boards rank by. The table's `attrs["notes"]` holds the warnings.

    Example:
        >>> model = MyModel()
        >>> model.fit(gaitbench.training_walks("walkers/per-view"))
        >>> gaitbench.evaluate(model, "walkers/per-view")["value"].iloc[0]
    """
    from ..runner.arguments import listed
    from ..runner.evaluate import evaluate_model

    with Terminal(quiet=quiet) as terminal:
        table = evaluate_model(model, protocol, listed(extra_metrics), terminal, optimise=optimise)
    for note in table.attrs["notes"]:
        warnings.warn(note, stacklevel=2)
    return table


def training_walks(
    protocol: str, *, size: tuple[int, int] = (64, 44), inputs: tuple[str, ...] = ("silhouettes",)
) -> TrainingSet:
    """Load the walks that a protocol trains on.

    Args:
        protocol: One protocol's name, or its TOML file.
        size: The height and width of the silhouettes, in pixels.
        inputs: The inputs that each walk should have, as in a model's `inputs`.

    Returns:
        The same training set that `fit` would be given.

    Example:
        >>> train = gaitbench.training_walks("walkers/per-view")
        >>> len(train)
    """
    from ..runner.evaluate import training_set

    return training_set(protocol, size, inputs)
