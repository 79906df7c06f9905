"""Redoing a stored result, and writing the bundle with which someone else can."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..terminal import Terminal

if TYPE_CHECKING:
    import pandas as pd

    from ..harness.sandbox.settings import Sandbox
    from ..runner.request import OnReport, OnResult


def redo(
    entry: str | Path,
    protocols: str | Sequence[str] = (),
    *,
    files: str | Path | Sequence[str | Path] = (),
    data: str | Sequence[str] = (),
    parameters: Mapping[str, Any] | None = None,
    trust: bool | Callable[[], bool] = False,
    sandbox: bool | Sandbox = False,
    workers: int | None = None,
    address: str | None = None,
    optimise: bool = True,
    quiet: bool = False,
    on_result: OnResult | None = None,
    on_report: OnReport | None = None,
) -> pd.DataFrame:
    """Train and score an entry again from its stored source, and say whether it came out the same.

    It works from any folder, and uses no cached work. No stored result is changed: other outputs
    make a new row.

    Args:
        entry: An entry's id, a submission's name, or a bundle's `.zip` file.
        protocols: Only these protocols, data sets or patterns. The default is all that it is on.
        files: Files that it lacks, such as weights, or folders to search for them. They are
            recognised by their hashes.
        data: Stored data sets to use, even if their walks differ from the original's.
        parameters: The values of parameters that could not be stored, such as secrets.
        trust: Whether code from someone else may run with your rights. Such code is in a bundle, an
            import, a shared database or a sandbox's result. By default it runs in a sandbox. A
            function is called to ask, if no sandbox can run it.
        sandbox: Whether to use a sandbox for your own code too. A `Sandbox` also sets its limits.
        workers: The largest number of Ray workers. With 0, the model runs in this process.
        address: The `HOST:PORT` of a Ray cluster that this machine is part of.
        optimise: Whether to repeat the optimiser's steps that the original took.
        quiet: Whether to hide progress and messages.
        on_result: A function to call with each protocol's entry, as soon as it is stored.
        on_report: A function to call with the `RunReport` at the end, even after a failure.

    Returns:
        What `submit` returns, with the columns `same_score` and `same_id`. They are true if every
        metric of every seed, or the id, is the same as the original's on that protocol.
        `attrs["verdicts"]` says it in words, with what differs.

    Raises:
        GaitbenchError: If data, files or trust are lacking, or if a protocol fails. The message
            lists all that is lacking.

    Example:
        >>> assert gaitbench.redo("5d1c07aa")["same_score"].all()
    """
    from ..harness.sandbox.settings import as_sandbox
    from ..runner.arguments import listed
    from ..runner.redo.run import RedoRequest, redo_entries, redo_table
    from ..runner.request import ExecutionOptions, reporting

    request = RedoRequest(
        str(entry),
        listed(protocols),
        listed(files),
        listed(data),
        parameters or {},
        trust,
        as_sandbox(sandbox),
    )
    with reporting(str(entry), on_report) as report, Terminal(quiet=quiet) as terminal:
        options = ExecutionOptions(workers, address, optimise=optimise)
        redo_entries(request, report, options, terminal, on_result)
    return redo_table(report)


def bundle(
    entry: str,
    file: str | Path,
    protocols: str | Sequence[str] = (),
    *,
    include: str | Sequence[str] = (),
) -> pd.DataFrame:
    """Write the zip file from which someone else can redo an entry.

    It holds the source, the small files of settings, the protocol, the parameters, the versions and
    the scores. It holds no data, weights, secrets or private folders' names.

    Args:
        entry: An entry's id, or a submission's name.
        file: The `.zip` file to write.
        protocols: Only these protocols, data sets or patterns. The default is all that it is on.
        include: The names of files to put in exactly as they are, such as your weights. The
            name `weights` stands for the whole folder that `submit` was given as its `weights`.

    Returns:
        A row for each `file` that the entry needs, with its `bytes` and `hash`. `included` says
        whether the bundle has it, and `cleaned` whether a secret or a path was removed from it.

    Example:
        >>> gaitbench.bundle("5d1c07aa", "my-model.zip", include="weights.pt")
    """
    from ..runner.arguments import listed
    from ..runner.redo.bundles import write_bundle

    return write_bundle(entry, file, listed(protocols), listed(include))
