"""The process that a `Mirror` starts: `python -m ...sync BACKLOG STARTED`.

It copies results until a line on its input says that the command has ended. Then it copies the
rest, prints what went wrong, and exits.

Of all commands that share a database, one holds the claim, imports MLflow and copies for everyone.
It looks at the database again after it releases the claim, so the others need not wait for it.
"""

import faulthandler
import os
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from ...redaction import redacted
from .tracking_store import ANSWER_SECONDS, answers, tracking_uri

if TYPE_CHECKING:  # The database is imported late, so that a dead server costs almost nothing.
    from .sync_state import PendingSync

POLL_SECONDS = 3.0
FIRST_ANSWER_SECONDS = 2.0
STALL_SECONDS = 180
TRIES = 3
NO_ANSWER = "the server doesn't answer"


class Sync:
    """The loop that copies results.

    Args:
        backlog: How many results from before `started` to copy after the command's end, or None
            for all of them.
        started: When the command started, in seconds since 1970.
    """

    def __init__(self, backlog: int | None, started: float) -> None:
        self._uri, self._backlog, self._started = tracking_uri(), backlog, started
        self._ended, self._answered = threading.Event(), threading.Event()
        self._failures: Counter[str] = Counter()
        self._cause, self._errors_in_a_row, self._pending = "", 0, -1

    def run(self) -> NoReturn:
        threading.Thread(target=self._wait_for_end, daemon=True).start()
        while self._errors_in_a_row < 2 * TRIES:
            if not answers(self._uri):
                if self._ended.wait(POLL_SECONDS):
                    _fail(NO_ANSWER)
                continue
            self._answered.set()
            try:
                self._copy_or_wait()
            except Exception as error:  # A server may be restarting, so it is tried again.
                self._cause = f"{type(error).__name__}: {error}"
                self._errors_in_a_row += self._ended.is_set()
            if self._ended.wait(POLL_SECONDS):
                time.sleep(0.2)
        _fail(self._cause)

    def _wait_for_end(self) -> None:
        patience = ANSWER_SECONDS if self._backlog is None else FIRST_ANSWER_SECONDS
        deadline = time.monotonic() + patience
        if not os.read(0, 100):  # The command was killed.
            os._exit(0)
        self._ended.set()
        faulthandler.dump_traceback_later(STALL_SECONDS, exit=True)
        if not self._answered.wait(max(deadline - time.monotonic(), 0.1)):
            _fail(NO_ANSWER)

    def _copy_or_wait(self) -> None:
        """Copy if the claim is free, and exit if nothing more is needed from this process."""
        from .sync_state import claim_store

        ended = self._ended.is_set()
        with claim_store(self._uri) as keep_claim:
            if keep_claim:
                self._copy_until_end(keep_claim)
            elif ended and self._backlog is not None:
                _exit("")
        if self._ended.is_set() and not self._due():
            if self._pending and TRIES in self._failures.values():
                _fail(self._cause)
            _exit(f"lacks {self._pending:,} older results" if self._pending else "")

    def _copy_until_end(self, keep_claim: Callable[[], object]) -> None:
        from ..report import plots
        from . import runs, sync_state

        client = runs.open_client(self._uri)
        while True:
            ended = self._ended.is_set()
            keep_claim()
            if due := self._due():
                self._failures[due[0].result] += 1  # It is cleared if nothing raises.
                sync_state.mark_unsynced(self._uri, due[0])
                run = runs.sync_run(client, due[0].result, withdrawn=due[0].withdrawn)
                sync_state.mark_synced(self._uri, due[0], run)
                self._failures[due[0].result] = self._errors_in_a_row = 0
                if ended and self._backlog and self._is_old(due[0]):
                    self._backlog -= 1
            elif ended:
                return
            else:
                plots.warm_up()
                self._ended.wait(POLL_SECONDS)

    def _due(self) -> list["PendingSync"]:
        from .sync_state import pending

        found = pending(self._uri)
        if self._ended.is_set() and len(found) != self._pending:
            faulthandler.dump_traceback_later(STALL_SECONDS, exit=True)
        self._pending = len(found)
        found = [one for one in found if self._backlog != 0 or not self._is_old(one)]
        found.sort(key=lambda one: self._failures[one.result])
        return [one for one in found if self._failures[one.result] < TRIES]

    def _is_old(self, one: "PendingSync") -> bool:
        return not one.withdrawn and one.created.timestamp() < self._started


def _fail(cause: str) -> NoReturn:
    _exit(f"was not updated ({redacted(cause).splitlines()[0][:200]})")


def _exit(problem: str) -> NoReturn:
    os.write(_report, problem.encode(errors="replace"))
    os._exit(0)  # Unloading MLflow would keep the command waiting.


if __name__ == "__main__":
    _report = os.dup(1)
    os.dup2(2, 1)  # MLflow prints a link to each run.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # Temporary files are then removed.
    try:
        Sync(None if sys.argv[1] == "all" else int(sys.argv[1]), float(sys.argv[2])).run()
    finally:
        os._exit(1)
