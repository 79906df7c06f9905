"""Watching and cancelling runs, from any terminal that has their database."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..harness.errors import GaitbenchError
from ..harness.results.attempts import UNDER_WAY, find_attempts, load_attempts, load_output
from ..harness.results.db.database import transaction
from ..harness.results.db.tables import Attempt

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ["id", "batch", "name", "parameters", "state", "doing", "scored", "failed", "skipped"]
_COLUMNS += ["started", "heard", "host", "command"]


def status(name: str | None = None, *, everything: bool = False) -> "pd.DataFrame":
    """Return a row for each run under way, and for those of the latest command.

    `name` is a run's id, a batch's id or a submission's name.
    """
    import pandas as pd

    rows = [attempt.model_dump() for attempt in chosen_attempts(name, everything)]
    return pd.DataFrame(rows, columns=_COLUMNS)


def chosen_attempts(name: str | None, everything: bool) -> list[Attempt]:
    attempts = find_attempts(name) if name else load_attempts()
    if not (name or everything) and attempts:
        batches = {attempts[0].batch, *(one.batch for one in attempts if one.state in UNDER_WAY)}
        attempts = [one for one in attempts if one.batch in batches]
    return attempts[::-1]


def logs(name: str) -> str:
    """Return what a run has printed: the one with this id, or the latest of this name."""
    return "".join(load_output(find_attempts(name)[0].id))


def follow(name: str) -> Iterator[str]:
    """Yield a run's output as it comes, until the run is over."""
    attempt, read = find_attempts(name)[0].id, 0
    while True:
        over = find_attempts(attempt)[0].state not in UNDER_WAY
        pieces = load_output(attempt, start=read)
        read += len(pieces)
        yield from pieces
        if over:
            return
        time.sleep(1)


def cancel(name: str) -> list[str]:
    """Ask the runs with this id, batch or name to stop, and return their ids."""
    under_way = [attempt for attempt in find_attempts(name) if attempt.state in UNDER_WAY]
    # With a shared database, some may be a colleague's.
    if len({attempt.batch for attempt in under_way}) > 1:
        runs = ", ".join(f"{attempt.id} on {attempt.host}" for attempt in under_way)
        raise GaitbenchError(f"Several commands are running {name}: {runs}. Cancel one by its id.")
    if not (found := [attempt.id for attempt in under_way]):
        raise GaitbenchError(f"{name} is not under way. See what is with: gaitbench status")
    with transaction(write=True) as session:
        for attempt in found:
            session.get_one(Attempt, attempt).cancelling = True
    return found
