"""Reading, comparing, withdrawing, exporting and serving stored results."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..terminal import Terminal

if TYPE_CHECKING:
    import pandas as pd

    from ..harness.results.archive.importing import OnConflict
    from ..harness.results.entries import Entry
    from ..runner.results.compare import Comparison


def results(protocols: str | Sequence[str] = (), *, withdrawn: bool = False) -> pd.DataFrame:
    """Read the stored results as one table.

    Args:
        protocols: Protocols, data sets or patterns, to read only their results.
        withdrawn: Whether to read the withdrawn results instead of those on the boards.

    Returns:
        A row for each `submission`, `protocol` and `metric`. The score is `value`, and its 95%
        interval is from `low` to `high`. Rates are fractions. `spread` is the standard deviation
        between the `seeds`. The other columns give the submission's `id`, the `board` and its
        marks, how the model was trained, and the metric's `unit` and direction. `label` is the
        name with the settings that set it apart, and `param_NAME` has each parameter's value.

    Example:
        >>> table = gaitbench.results("casia-b/lt")
        >>> table.pivot_table("value", index="label", columns="metric")
    """
    from ..runner.results.scores import scores_of

    return scores_of(list_entries(protocols, withdrawn=withdrawn))


def list_entries(protocols: str | Sequence[str] = (), *, withdrawn: bool = False) -> list[Entry]:
    """Read the stored results as objects. An entry is one submission on one board.

    `results` gives the same entries as a table.

    Args:
        protocols: Protocols, data sets or patterns, to read only their results.
        withdrawn: Whether to read the withdrawn results instead of those on the boards.

    Returns:
        The entries, oldest first. Each has its `id`, its `label`, its `submission.name`, its
        `board.protocol`, its `notes` and the `names` of its metrics. `estimate(metric)` gives a
        score's `value`, `low` and `high`.

    Example:
        >>> for entry in gaitbench.list_entries("walkers"):
        ...     print(entry.label, entry.estimate(entry.names[0]).value)
    """
    from ..runner.results.stored import stored_entries

    return stored_entries(protocols, withdrawn=withdrawn)


def compare(first: str, second: str, protocols: str | Sequence[str] = ()) -> Comparison:
    """Test whether one submission is better than another, on each board that they share.

    Args:
        first: A submission's name, or its `label` or `id` from `results`.
        second: The other submission's name, label or id.
        protocols: Protocols, data sets or patterns, to compare only on those.

    Returns:
        The paired differences, the probes on which the two differ, and each board's verdict.

    Example:
        >>> gaitbench.compare("gei", "pca-lda").differences
    """
    from ..runner.results.compare import compare_submissions

    return compare_submissions(first, second, protocols)


def withdraw(submission: str, protocols: str | Sequence[str] = ()) -> pd.DataFrame:
    """Take a submission's results off the boards. Nothing is deleted.

    Args:
        submission: Its name, or its id from `results`.
        protocols: Protocols, data sets or patterns, to withdraw it only from those.

    Returns:
        The results that were withdrawn, with the columns of `results`.

    Example:
        >>> gaitbench.withdraw("gei", "casia-b/lt")
    """
    from ..harness.results.report.documents import tidy
    from ..runner.results.stored import change_withdrawn

    return tidy(change_withdrawn(submission, protocols, Terminal(), withdrawn=True))


def restore(submission: str, protocols: str | Sequence[str] = ()) -> pd.DataFrame:
    """Put a submission's withdrawn results back on the boards.

    Args:
        submission: Its name or its id.
        protocols: Protocols, data sets or patterns, to restore it only on those.

    Returns:
        The results that were restored, with the columns of `results`.

    Example:
        >>> gaitbench.restore("gei")
    """
    from ..harness.results.report.documents import tidy
    from ..runner.results.stored import change_withdrawn

    return tidy(change_withdrawn(submission, protocols, Terminal(), withdrawn=False))


def export(
    folder: str | Path,
    protocols: str | Sequence[str] = (),
    *,
    site: bool = False,
    each_entry: bool = False,
) -> pd.DataFrame:
    """Write a folder of all the tables and plots, or a static web site.

    `summary/table.tex` is what `table` writes by default. Each board has a folder with its ranking,
    its other tables and its plots. An earlier export in the folder is brought up to date, so
    withdrawn results leave it.

    Args:
        folder: Where to write.
        protocols: Protocols, data sets or patterns, to export only their results.
        site: Whether to write the leaderboard as a static site instead.
        each_entry: Whether to write each entry's own plots too, such as its matrices of views.

    Returns:
        A row for each `file`.

    Raises:
        GaitbenchError: If a file or an edit of yours would be lost. Nothing is then written.

    Example:
        >>> gaitbench.export("paper/tables", "casia-b/lt")
    """
    from ..runner.results.export import export_folder

    return export_folder(folder, protocols, site, each_entry)


def export_results(file: str | Path, protocols: str | Sequence[str] = ()) -> pd.DataFrame:
    """Write results to a zip file, which another installation reads with `import_results`.

    The file holds scores, each probe's outcome and the models' source code. It holds no frames,
    embeddings or weights.

    Args:
        file: The `.zip` file to write.
        protocols: Protocols, data sets or patterns, to export only their results.

    Returns:
        A row for each result, with its `submission`, `protocol` and `seed`.

    Example:
        >>> gaitbench.export_results("results.zip", "casia-b")
    """
    from ..runner.results.archive import export_archive

    return export_archive(file, protocols, Terminal())


def import_results(file: str | Path, *, on_conflict: OnConflict = "refuse") -> pd.DataFrame:
    """Check the results in a zip file from `export_results`, and store all of them or none.

    Args:
        file: The `.zip` file to read.
        on_conflict: What to do if a result with the same id, board and seed has other scores
            here. `refuse` imports nothing. `keep` leaves that result out. `add` stores it as a new
            row. `replace` also withdraws yours.

    Returns:
        A row for each result in the file, with its `submission`, `protocol` and `seed`. Its
        `outcome` is `added`, `present`, `kept` or `replaced`.

    Example:
        >>> gaitbench.import_results("results.zip", on_conflict="keep")
    """
    from ..runner.results.archive import import_archive

    return import_archive(file, on_conflict, Terminal())


def serve_leaderboard(
    *, port: int = 8501, host: str = "127.0.0.1", frames: bool | None = None, url: str | None = None
) -> None:
    """Serve the leaderboard as a web page, until you interrupt it.

    Args:
        port: The port to listen on.
        host: The address to listen on. By default only this machine can open the page, which has
            no login.
        frames: Whether to show people's pictures beside failures. By default they show only if no
            other machine can open the page.
        url: Behind a reverse proxy, the address that visitors open, such as
            "https://lab.example/gait".

    Example:
        >>> gaitbench.serve_leaderboard(port=8600)
    """
    from ..runner.results import servers

    servers.serve_leaderboard(host, port, frames, url, Terminal())


def serve_mlflow(*, port: int = 5000) -> None:
    """Copy new results to MLflow, and serve its web pages until you interrupt it.

    If `MLFLOW_TRACKING_URI` names a server, it only copies the results there, and returns.

    Args:
        port: The port to listen on. Only this machine can open the pages.

    Example:
        >>> gaitbench.serve_mlflow(port=5001)
    """
    from ..runner.results import servers

    servers.serve_mlflow(port, Terminal())
