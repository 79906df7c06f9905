"""Watching and cancelling runs, from any terminal that has their database."""

import time
from collections.abc import Iterator
from typing import Any

from ...harness.errors import GaitbenchError
from ...harness.results.attempts import UNDER_WAY, find_attempts, load_attempts, load_output
from ...harness.results.db.database import transaction
from ...harness.results.db.tables import Attempt

COLUMNS = ["id", "batch", "name", "parameters", "state", "doing", "scored", "failed", "skipped"]
COLUMNS += ["started", "heard", "host", "command", "cancelling"]


def status_rows(name: str | None, everything: bool) -> list[dict[str, Any]]:
    """Return a row for each run with a name, or else for those under way and the latest batch."""
    attempts = find_attempts(name) if name else load_attempts()
    if not (name or everything) and attempts:
        batches = {attempts[0].batch, *(one.batch for one in attempts if one.state in UNDER_WAY)}
        attempts = [one for one in attempts if one.batch in batches]
    return [{column: getattr(one, column) for column in COLUMNS} for one in reversed(attempts)]


def read_output(name: str, *, follow: bool) -> Iterator[str]:
    """Yield the pieces of a run's output. With `follow`, wait for more until the run ends."""
    attempt, read = find_attempts(name)[0].id, 0
    while True:
        last = not follow or find_attempts(attempt)[0].state not in UNDER_WAY
        pieces = load_output(attempt, start=read)
        read += len(pieces)
        yield from pieces
        if last:
            return
        time.sleep(1)


def cancel_runs(name: str) -> list[str]:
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
