"""Running a suite of submissions, and watching or cancelling runs."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..terminal import Terminal

if TYPE_CHECKING:
    import pandas as pd

    from ..runner.request import OnReport


def run(
    suite: str | Path,
    *,
    workers: int | None = None,
    address: str | None = None,
    fresh: bool = False,
    reuse: bool = False,
    dry_run: bool = False,
    optimise: bool = True,
    quiet: bool = False,
    on_report: OnReport | None = None,
) -> pd.DataFrame:
    """Score a suite: many submissions, parameters, protocols and seeds, on one set of workers.

    Args:
        suite: A TOML file, or the name of a built-in suite such as `baselines`.
        workers: The largest number of Ray workers. With 0, the models run in this process. The
            default is as many as the machine can hold.
        address: The `HOST:PORT` of a Ray cluster that this machine is part of.
        fresh: Whether to ignore cached fits and outputs.
        reuse: Whether to use the cache even if a model runs programs or opens connections.
        dry_run: Whether only to plan the work, and to say how much of it is cached.
        optimise: Whether to speed up a model's torch layers. With False, it runs as it is written.
        quiet: Whether to hide progress and messages.
        on_report: A function to call with each submission's `RunReport` at the end, even if some
            have failed.

    Returns:
        A row for each submission, protocol and metric, with the columns of `results`. After a dry
        run, a row for each submission, protocol and seed.

    Raises:
        GaitbenchError: If a submission fails. The others are scored and stored first.

    Example:
        >>> gaitbench.run("baselines", workers=4)
    """
    from ..runner.request import ExecutionOptions
    from ..runner.suites import run_suite

    options = ExecutionOptions(workers, address, fresh, reuse, optimise)
    with Terminal(quiet=quiet) as terminal:
        return run_suite(suite, options, terminal, dry_run=dry_run, on_report=on_report)


def list_suites() -> pd.DataFrame:
    """List the built-in suites.

    Returns:
        A row for each: its name in `suite`, and a line `about` it.

    Example:
        >>> gaitbench.list_suites()["suite"].tolist()
    """
    from ..runner import suites

    return suites.list_suites()


def status(name: str | None = None, *, everything: bool = False) -> pd.DataFrame:
    """List the runs that are under way, and those of the latest command.

    Args:
        name: A run's id, a batch's id or a submission's name, to list only those runs. A batch is
            the runs that one command started.
        everything: Whether to list earlier runs too.

    Returns:
        A row for each run, oldest first. It has the run's `id`, `batch`, `name` and `state`, what
        it is `doing`, and the protocols that were `scored`, `failed` or `skipped`.

    Example:
        >>> gaitbench.status()[["id", "name", "state"]]
    """
    import pandas as pd

    from ..runner.runs.status import COLUMNS

    return pd.DataFrame(list_runs(name, everything=everything), columns=COLUMNS)


def list_runs(name: str | None = None, *, everything: bool = False) -> list[dict[str, Any]]:
    """List the same runs as `status`, without pandas.

    Args:
        name: A run's id, a batch's id or a submission's name, to list only those runs.
        everything: Whether to list earlier runs too.

    Returns:
        A dictionary for each run, oldest first, whose keys are the columns of `status`.

    Example:
        >>> [run["state"] for run in gaitbench.list_runs()]
    """
    from ..runner.runs.status import status_rows

    return status_rows(name, everything)


def logs(name: str) -> str:
    """Read what a run has printed.

    Args:
        name: A run's id. A batch's id or a submission's name stands for its latest run.

    Returns:
        The run's output so far.

    Example:
        >>> print(gaitbench.logs("gei"))
    """
    from ..runner.runs.status import read_output

    return "".join(read_output(name, follow=False))


def follow_logs(name: str) -> Iterator[str]:
    """Read what a run prints, as it comes, until the run ends.

    Args:
        name: A run's id. A batch's id or a submission's name stands for its latest run.

    Returns:
        An iterator over pieces of the output, from its start.

    Example:
        >>> for text in gaitbench.follow_logs("gei"):
        ...     print(text, end="")
    """
    from ..runner.runs.status import read_output

    return read_output(name, follow=True)


def cancel(name: str) -> list[str]:
    """Ask runs to stop. Their finished work is kept.

    Args:
        name: A run's id, a batch's id or a submission's name.

    Returns:
        The ids of the runs that were asked to stop.

    Example:
        >>> gaitbench.cancel("gaitbase")
    """
    from ..runner.runs.status import cancel_runs

    return cancel_runs(name)
