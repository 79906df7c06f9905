"""Finding stored results by protocol, and withdrawing or restoring them."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from ...harness.errors import GaitbenchError
from ...harness.observer import Observer
from ...harness.results.entries import Entry, board_names, by_submission, load_entries, named, title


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


def find_entries(name: str, protocols: Sequence[str] = ()) -> list[Entry]:
    """Return the entries with an id, or else with a name. Withdrawn ones count too."""
    shown, withdrawn = stored_entries(protocols), stored_entries(protocols, withdrawn=True)
    by_id = [e for e in shown + withdrawn if len(name) >= 4 and e.submission.id.startswith(name)]
    if not (entries := by_id or named(shown, name) or named(withdrawn, name)):
        where = " on those protocols" if protocols else ""
        raise GaitbenchError(
            f"No result{where} has the id or name {name}. List them: gaitbench results"
        )
    return entries


def require_one_submission(entries: Sequence[Entry], name: str) -> None:
    """Raise if the entries that fit a name are those of several submissions."""
    if len(by_submission(entries)) > 1:
        listed = "".join(f"\n  {e.id}  {title(e.board)}  {e.label}" for e in entries)
        raise GaitbenchError(f"Several submissions fit {name}:{listed}\nGive one's id.")


def change_withdrawn(
    submission: str, protocols: str | Sequence[str], observer: Observer, *, withdrawn: bool
) -> list[Entry]:
    """Withdraw or restore the entries of one submission, and return them as they are now."""
    from ...harness.results.mlflow.mirror import Mirror
    from ...harness.results.recording import set_withdrawn

    entries = named(stored_entries(protocols, withdrawn=not withdrawn), submission)
    if not entries:
        which, flag = ("result", "") if withdrawn else ("withdrawn result", " --withdrawn")
        where = " on those protocols" if protocols else ""
        raise GaitbenchError(
            f"No {which}{where} has the name or id {submission}. List them: gaitbench results{flag}"
        )
    require_one_submission(entries, submission)
    with Mirror(observer):
        set_withdrawn(entries, withdrawn)
    return load_entries(results=[result.id for entry in entries for result in entry.runs])
