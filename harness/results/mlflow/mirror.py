"""Keeping MLflow in step with the database.

Of all who share a database, one at a time holds the claim, loads MLflow and copies for everyone.
The holder looks at the database again after it lets go. So whoever stores a result and then finds
the claim taken can leave at once.
"""

import threading
import time
from collections.abc import Callable
from types import TracebackType
from typing import Self

from ...observer import Observer
from ...redaction import redacted
from ...telemetry import QUIET
from ..db.tables import now
from . import sync_state as ledger
from .sync_process import CopyError, SyncProcess
from .sync_state import PendingSync
from .tracking_store import (
    ANSWER_SECONDS,
    HealthCheck,
    claim_store,
    local_folder,
    local_uri,
    store_name,
    tracking_uri,
)

__all__ = ["QUIET", "Mirror", "catch_up", "local_folder", "local_uri", "redacted", "tracking_uri"]

LOOK_SECONDS = 3.0
BACKLOG = 20
"""How many results from before a run are still copied once it has ended."""

# How long a question may go unanswered at a run's end, by how the one before it ended.
_SILENCES = {None: 2.0, True: 5.0, False: 0.1}
_STALL_SECONDS = 180


class Mirror:
    """Copies what MLflow lacks while a run goes on. Any thread may nudge it."""

    def __init__(self, observer: Observer, *, thorough: bool = False) -> None:
        self.caught_up = False
        self._observer, self._thorough = observer, thorough
        self._uri, self._started = tracking_uri(), now()
        self._pulse, self._copier = HealthCheck(self._uri), SyncProcess(self._uri)
        self._nudged, self._ending, self._ended = (threading.Event() for _ in range(3))
        self._refused: dict[str, str] = {}
        self._backlog, self._left, self._trouble = BACKLOG, 0, ""
        self._progressed = time.monotonic()
        self._pulse.ask()
        self._thread = threading.Thread(target=self._work, name="mirror", daemon=True)
        self._thread.start()

    def nudge(self) -> None:
        self._nudged.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        trouble = ""
        try:
            if error is None:
                trouble = self._finish()
                self._report(trouble)
        finally:
            self._ended.set()
            self._nudged.set()
            self._copier.close(gently=not trouble)
            self._thread.join(0.2)  # It lets go of the claim.

    def _finish(self) -> str:
        """Wait while MLflow answers and there is progress. Return what went wrong, if anything."""
        self._pulse.ask()
        self._ending.set()
        self._nudged.set()
        self._progressed = asked = time.monotonic()
        while self._thread.is_alive():
            self._thread.join(0.05)
            waited, answered = self._pulse.unanswered_seconds(), self._pulse.answered
            patience = ANSWER_SECONDS if self._thorough else _SILENCES[answered]
            if waited > patience or (answered is False and not waited):
                return "the server doesn't answer"
            if time.monotonic() - self._progressed > _STALL_SECONDS:
                return f"nothing was copied for {_STALL_SECONDS} s"
            if time.monotonic() - asked > 1:
                self._pulse.ask()
                asked = time.monotonic()
        return self._trouble or next(iter(self._refused.values()), "")

    def _report(self, trouble: str) -> None:
        self.caught_up = not trouble and not self._left
        if not self.caught_up:
            state = (
                f"was not updated ({trouble})" if trouble else f"lacks {self._left:,} older ones"
            )
            self._observer.say(
                redacted(f"MLflow at {self._uri} {state}. ")
                + "The results are safe here. The next run, or `gaitbench mlflow`, copies them."
            )

    def _work(self) -> None:
        last_tries = 2  # The first may meet a process that was killed, or a restart.
        while last_tries and not self._ended.is_set():
            ending = self._ending.is_set()
            if not self._pulse.answered:
                self._rest(briefly=ending or self._pulse.answered is None)
                continue
            try:
                done, self._trouble = self._take_turn(), ""
            except Exception as error:  # Whatever it is, the run must go on.
                self._trouble = str(error) or type(error).__name__
                last_tries -= ending
                if not self._ending.is_set():
                    self._rest()
                continue
            if done:
                return
            self._rest(briefly=self._ending.is_set())

    def _rest(self, *, briefly: bool = False) -> None:
        self._nudged.wait(0.2 if briefly else LOOK_SECONDS)
        self._nudged.clear()
        if not briefly:
            self._pulse.ask()

    def _take_turn(self) -> bool:
        """Copy, if nobody else is doing so. Return whether nothing more is needed of us."""
        ending = self._ending.is_set()
        if ending and not self._due():
            return True
        with claim_store(self._uri) as keep:
            if keep:
                self._hold(keep)
            elif not (self._thorough and ending):
                return ending
            elif (left := len(self._due())) != self._left:
                self._left, self._progressed = left, time.monotonic()
        return self._ending.is_set() and not self._due()

    def _hold(self, keep: Callable[[], object]) -> None:
        while self._pulse.answered and not self._ended.is_set():
            ending = self._ending.is_set()
            keep()
            if due := self._due():
                self._pay(due[0])
            elif ending:
                return
            else:
                self._copier.start()
                self._rest()

    def _due(self) -> list[PendingSync]:
        owed = ledger.debts(store_name(self._uri))
        owed = [debt for debt in owed if debt.result not in self._refused]
        due = [debt for debt in owed if self._backlog > 0 or not self._is_backlog(debt)]
        if not self._thorough or not due:
            self._left = len(owed) - len(due)
        return due

    def _is_backlog(self, debt: PendingSync) -> bool:
        return not self._thorough and not debt.withdrawn and debt.created < self._started

    def _pay(self, debt: PendingSync) -> None:
        self._copier.ask()  # It makes the local store, which has no name until then.
        store = store_name(self._uri)
        ledger.begin(store, debt)
        try:
            run = self._copier.ask(result=debt.result, withdrawn=debt.withdrawn)
            ledger.mark_synced(store, debt, run)
        except CopyError as error:
            if error.general:
                raise
            self._refused[debt.result] = str(error)
        self._backlog -= self._ending.is_set() and self._is_backlog(debt)
        self._progressed = time.monotonic()


def catch_up(observer: Observer) -> bool:
    """Wait until MLflow holds every result, and return whether it does."""
    with Mirror(observer, thorough=True) as mirror:
        pass
    return mirror.caught_up
