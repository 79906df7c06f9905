"""Holding a competition, and entering one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..terminal import Terminal

if TYPE_CHECKING:
    import pandas as pd

    from ..runner.request import OnResult


def predict(
    submission: str | Path,
    data: str | Path,
    file: str | Path,
    *,
    format: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    train_on: str | Sequence[str] = (),
    weights: str | Path | None = None,
    rerank: bool = False,
    workers: int | None = None,
    address: str | None = None,
    fresh: bool = False,
    reuse: bool = False,
    optimise: bool = True,
    quiet: bool = False,
) -> Path:
    """Run a model on a competition's probes, and write the CSV file to send to the organiser.

    Args:
        submission: A Python file, or the name of a built-in submission.
        data: The competition's zip file. With `format`, the name of a stored data set whose probes
            have no labels.
        file: The `.csv` file to write.
        format: `grew` or `hid`, to write the file that those competitions' servers take.
        parameters: Arguments for the model's `__init__`.
        train_on: Protocols whose training data the model is fitted on. The default is the
            competition's own training walks.
        weights: A folder that `gaitbench.weights` wrote. Nothing is trained.
        rerank: Whether to match by k-reciprocal distances.
        workers: The largest number of Ray workers. With 0, the model runs in this process. The
            default is as many as the machine can hold.
        address: The `HOST:PORT` of a Ray cluster that this machine is part of.
        fresh: Whether to ignore cached fits and outputs.
        reuse: Whether to use the cache even if the model runs programs or opens connections.
        optimise: Whether to speed up a model's torch layers. With False, it runs as it is written.
        quiet: Whether to hide progress and messages.

    Returns:
        The path of the CSV file.

    Example:
        >>> gaitbench.predict("my_model.py", "cup.zip", "predictions.csv")
    """
    from ..runner.arguments import listed
    from ..runner.competitions.predict import write_predictions
    from ..runner.request import ExecutionOptions, RunRequest

    request = RunRequest(
        submission, (), parameters or {}, train_on=listed(train_on), rerank=rerank, weights=weights
    )
    options = ExecutionOptions(workers, address, fresh, reuse, optimise)
    with Terminal(quiet=quiet) as terminal:
        return write_predictions(request, str(data), str(file), format, options, terminal)


def validate(
    submission: str | Path,
    data: str | Path,
    *,
    parameters: Mapping[str, Any] | None = None,
    train_on: str | Sequence[str] = (),
    weights: str | Path | None = None,
    rerank: bool = False,
    workers: int | None = None,
    address: str | None = None,
    fresh: bool = False,
    reuse: bool = False,
    optimise: bool = True,
    quiet: bool = False,
) -> pd.DataFrame:
    """Score a model on people who are held out from a competition's training walks.

    Use it to compare your own models. It is not the competition's score, and it is not stored.

    Args:
        submission: A Python file, or the name of a built-in submission.
        data: The competition's zip file.
        parameters: Arguments for the model's `__init__`.
        train_on: Protocols whose training data the model is fitted on. The default is the
            competition's training walks, without those of the people who are held out.
        weights: A folder that `gaitbench.weights` wrote. Nothing is trained.
        rerank: Whether to match by k-reciprocal distances.
        workers: The largest number of Ray workers. With 0, the model runs in this process. The
            default is as many as the machine can hold.
        address: The `HOST:PORT` of a Ray cluster that this machine is part of.
        fresh: Whether to ignore cached fits and outputs.
        reuse: Whether to use the cache even if the model runs programs or opens connections.
        optimise: Whether to speed up a model's torch layers. With False, it runs as it is written.
        quiet: Whether to hide progress and messages.

    Returns:
        A row for each metric, with its `value`, `low`, `high` and `chance`. The table's
        `attrs["notes"]` says how to read them.

    Raises:
        GaitbenchError: If the model fails, or may have seen the people who are held out.

    Example:
        >>> gaitbench.validate("my_model.py", "cup.zip").loc["rank1"]
    """
    from ..runner.arguments import listed
    from ..runner.competitions.validate import validate_on_export
    from ..runner.request import ExecutionOptions, RunRequest

    request = RunRequest(
        submission, (), parameters or {}, train_on=listed(train_on), rerank=rerank, weights=weights
    )
    options = ExecutionOptions(workers, address, fresh, reuse, optimise)
    with Terminal(quiet=quiet) as terminal:
        return validate_on_export(request, str(data), options, terminal)


def create_competition(
    name: str,
    protocol: str | Path,
    file: str | Path,
    *,
    public: float = 0.3,
    ranks: int = 5,
    entries: int | None = None,
    heights: Sequence[int] = (),
    inputs: str | Sequence[str] = (),
    training: bool = True,
    quiet: bool = False,
) -> Path:
    """Start a competition: write a protocol's walks, without test labels, to a file to hand out.

    Args:
        name: The competition's name.
        protocol: An identification protocol's name, or its TOML file.
        file: The `.zip` file to write.
        public: The fraction of the subjects whose probes are scored before the reveal.
        ranks: How many ranks are scored, up to 20.
        entries: The largest number of entries from one team. By default there is no limit.
        heights: The heights of the silhouettes to hand out, in pixels. The default is 64.
        inputs: The inputs to hand out, such as `masks`, `rgb` or `pose`. The default is
            silhouettes alone.
        training: Whether to hand out the training walks too.
        quiet: Whether to hide progress and messages.

    Returns:
        The path of the key, which holds the labels. Back it up, and show it to no one.

    Example:
        >>> gaitbench.create_competition("cup", "walkers/per-view", "cup.zip", entries=5)
    """
    from ..runner.competitions import organise

    with Terminal(quiet=quiet) as terminal:
        return organise.create_competition(
            name,
            protocol,
            file,
            terminal,
            public=public,
            ranks=ranks,
            entries=entries,
            heights=heights,
            inputs=inputs,
            training=training,
        )


def export_competition(
    name: str, file: str | Path, *, training_only: bool = False, quiet: bool = False
) -> Path:
    """Write a competition's zip file again, from its key and its data set.

    Args:
        name: The competition's name.
        file: The `.zip` file to write.
        training_only: Whether to leave out the test walks, for entrants who send their code.
        quiet: Whether to hide progress and messages.

    Returns:
        The path of the file.

    Example:
        >>> gaitbench.export_competition("cup", "cup-again.zip")
    """
    from ..runner.competitions import organise

    with Terminal(quiet=quiet) as terminal:
        return organise.export_competition(name, file, terminal, training_only=training_only)


def list_competitions() -> pd.DataFrame:
    """List the competitions whose keys are in this home.

    Returns:
        A row for each: its `name` and `protocol`, its numbers of probes, `teams` and `entries`,
        and whether it was `revealed`.

    Example:
        >>> gaitbench.list_competitions()
    """
    from ..runner.competitions import organise

    return organise.list_competitions()


def score_entry(
    name: str,
    file: str | Path,
    *,
    team: str,
    quiet: bool = False,
    on_result: OnResult | None = None,
) -> pd.DataFrame:
    """Keep a team's entry, and score it on the public probes.

    Args:
        name: The competition's name.
        file: The CSV file that the team sent.
        team: The team's name on the boards.
        quiet: Whether to hide progress and messages.
        on_result: A function to call with the entry on the public board.

    Returns:
        A row for each metric, with the columns of `results`.

    Example:
        >>> gaitbench.score_entry("cup", "predictions.csv", team="Osaka")
    """
    from ..harness.results.report.documents import tidy
    from ..runner.competitions import organise

    with Terminal(quiet=quiet) as terminal:
        entry = organise.score_entry(name, Path(file), team, terminal)
    if on_result:
        on_result(entry)
    return tidy([entry])


def reveal_competition(
    name: str, *, quiet: bool = False, on_result: OnResult | None = None
) -> pd.DataFrame:
    """End a competition, and publish the private scores. This can't be undone.

    Args:
        name: The competition's name.
        quiet: Whether to hide progress and messages.
        on_result: A function to call with each entry on the final boards.

    Returns:
        The scores of each team's last entry, on the private probes and on all the probes, with the
        columns of `results`.

    Example:
        >>> gaitbench.reveal_competition("cup")
    """
    from ..harness.results.report.documents import tidy
    from ..runner.competitions import organise

    with Terminal(quiet=quiet) as terminal:
        entries = organise.reveal_competition(name, terminal)
    if on_result:
        for entry in entries:
            on_result(entry)
    return tidy(entries)
