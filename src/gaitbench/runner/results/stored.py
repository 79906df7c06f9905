"""Reading, comparing and exporting stored results."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

from ...harness.errors import GaitbenchError
from ...harness.results.entries import Entry, board_names, by_submission, load_entries, named, title
from ...harness.results.report.documents import tidy
from ...harness.results.report.formatting import parameters_text

if TYPE_CHECKING:
    import pandas as pd

    from ...harness.results.report.comparison import EntryComparison


@dataclass(frozen=True)
class Comparison:
    """Paired differences (first less second), the probes that differ, and each board's verdict."""

    differences: "pd.DataFrame"
    probes: "pd.DataFrame"
    verdicts: list[str]


def stored_entries(protocols: str | Sequence[str] = (), *, withdrawn: bool = False) -> list[Entry]:
    """Return the entries whose protocol or data set fits a pattern, or all."""
    patterns = [p.lower() for p in ([protocols] if isinstance(protocols, str) else protocols)]
    if not patterns:
        return load_entries(withdrawn=withdrawn)
    boards = {
        board
        for board, name in board_names()
        if any(fnmatchcase(name.lower(), p) or name.lower().startswith(f"{p}/") for p in patterns)
    }
    entries = [e for board in boards for e in load_entries(board=board, withdrawn=withdrawn)]
    return sorted(entries, key=lambda entry: min(result.created for result in entry.results))


def results(protocols: str | Sequence[str] = (), *, withdrawn: bool = False) -> "pd.DataFrame":
    """Return a row for each submission, protocol and metric: on the boards, or withdrawn."""
    return tidy(stored_entries(protocols, withdrawn=withdrawn))


def withdraw(submission: str, protocols: str | Sequence[str] = ()) -> "pd.DataFrame":
    """Take a submission's results off the boards, by its name or id, and return them."""
    return tidy(move(submission, protocols, withdrawn=True))


def restore(submission: str, protocols: str | Sequence[str] = ()) -> "pd.DataFrame":
    """Bring a submission's withdrawn results back, by its name or id, and return them."""
    return tidy(move(submission, protocols, withdrawn=False))


def move(submission: str, protocols: str | Sequence[str], *, withdrawn: bool) -> list[Entry]:
    from ...harness.results.mlflow.mirror import Mirror
    from ...harness.results.recording import set_withdrawn
    from ...terminal import Terminal

    entries = named(stored_entries(protocols, withdrawn=not withdrawn), submission)
    if not entries:
        which, flag = ("result", "") if withdrawn else ("withdrawn result", " --withdrawn")
        where = " on those protocols" if protocols else ""
        raise GaitbenchError(
            f"No {which}{where} has the name or id {submission}. List them: gaitbench results{flag}"
        )
    if len(by_submission(entries)) > 1:
        listed = "".join(
            f"\n  {e.id}  {title(e.board)}  {parameters_text(e.submission.parameters)}".rstrip()
            for e in entries
        )
        raise GaitbenchError(f"Several submissions fit {submission}:{listed}\nGive one's id.")
    with Mirror(Terminal()):
        set_withdrawn(entries, withdrawn)
    return load_entries(results=[result.id for entry in entries for result in entry.runs])


def compare(first: str, second: str, protocols: str | Sequence[str] = ()) -> Comparison:
    """Compare two submissions, by name or id, on each board that they share."""
    return tabulate(find_contrasts(first, second, protocols))


def find_contrasts(
    first: str, second: str, protocols: str | Sequence[str]
) -> "list[EntryComparison]":
    from ...harness.results.report.comparison import compare_by_name

    return compare_by_name(stored_entries(protocols), first, second)


def tabulate(contrasts: "Sequence[EntryComparison]") -> Comparison:
    import pandas as pd

    rows = [
        [
            *(contrast.first.board.protocol, metric),
            *(entry.estimate(metric).value for entry in (contrast.first, contrast.second)),
            *(*vars(found.estimate).values(), found.p, found.significant),
        ]
        for contrast in contrasts
        for metric, found in contrast.differences.items()
    ]
    columns = [
        "protocol",
        "metric",
        "first",
        "second",
        "difference",
        "low",
        "high",
        "p",
        "significant",
    ]
    probes = [c.probes().assign(protocol=c.first.board.protocol) for c in contrasts]
    verdicts = [f"{c.first.board.protocol}: {c.verdict()}" for c in contrasts]
    return Comparison(
        pd.DataFrame(rows, columns=columns), pd.concat(probes, ignore_index=True), verdicts
    )


def export(
    folder: str | Path, protocols: str | Sequence[str] = (), *, site: bool = False
) -> "pd.DataFrame":
    """Write each board's tables and plots, or a static `site`, and return a row for each file.

    An earlier export in the folder is brought up to date, so withdrawn results leave it. If that
    would lose a file or an edit of yours, it raises and writes nothing.
    """
    import pandas as pd

    from ...harness.results.report.export import export as write_tables
    from ...leaderboard.site.writing import write_site

    place = Path(folder).expanduser()
    entries, withdrawn = stored_entries(protocols), stored_entries(protocols, withdrawn=True)
    if not entries and not (withdrawn and place.exists()):
        raise GaitbenchError("There are no such results to export. List them: gaitbench results")
    try:
        files = write_site(entries, place) if site else write_tables(entries, place, withdrawn)
        return pd.DataFrame({"file": files})
    except OSError as error:
        raise GaitbenchError(
            f"Can't write {error.filename}: {error.strerror}. Pick another folder."
        ) from None
