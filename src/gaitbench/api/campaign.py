"""Carrying out any number of orders as one pool of work."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from ..harness.execution.cache_limit import trim
from ..harness.execution.pool import workforce
from ..harness.execution.turns import side_by_side, turn
from ..harness.observer import Observer
from ..harness.results.entries import Entry
from ..harness.results.journal import Journal
from ..harness.results.mirror import Mirror
from .candidate import Candidate
from .errand import Errand
from .orders import Order, Report, Venue
from .planning import Planner

CLEANING_SECONDS = 3.0


def carry_out(
    orders: Sequence[tuple[Order, Report]],
    venue: Venue,
    observer: Observer,
    show: Callable[[Entry], None] = lambda entry: None,
    *,
    dry_run: bool = False,
    errand: Errand | None = None,
) -> None:
    """Fill in each order's report. A result is stored, and shown, as soon as it is known.

    With an `errand`, that is done in place of scoring.
    """
    journal, planner = Journal(observer), errand or Planner(observer)
    planner.name_apart(name for order, _ in orders for name in (*order.protocols, *order.train_on))
    candidates = []
    for order, report in orders:
        prefix = f"{order.label}: " * (len(orders) > 1)
        diary = journal.open(order.label, order.command(order.protocols), prefix)
        candidates.append(Candidate(order, report, venue, diary))
    with ExitStack() as stack:
        if not dry_run:
            stack.enter_context(journal)
        with turn():
            candidates = [candidate for candidate in candidates if candidate.prepare(planner)]
        if not candidates:
            return
        work: Callable[[Candidate], None] = Candidate.preview
        if errand:
            stack.callback(trim)
            work = partial(Candidate.predict, errand=errand)
        elif not dry_run:
            mirror = stack.enter_context(Mirror(observer))
            stack.push(journal)  # The attempts end first, so that all their output is mirrored.
            stack.callback(trim)
            trim()

            def stored() -> None:
                mirror.nudge()
                trim()

            work = partial(Candidate.compete, journal=journal, stored=stored, show=show)
        eager = len(orders) == 1 and not dry_run
        force = stack.enter_context(workforce(venue.workers, venue.address, observer, eager=eager))
        candidates = [candidate for candidate in candidates if candidate.enrol(force)]
        if force.parallel:
            _in_threads(candidates, work)
        else:
            for candidate in candidates:
                work(candidate)


def _in_threads(candidates: list[Candidate], work: Callable[[Candidate], None]) -> None:
    try:
        side_by_side([partial(work, candidate) for candidate in candidates])
    except BaseException:
        for candidate in candidates:
            candidate.interrupt()
        # Long enough to commit what has arrived. A thread that is scoring has nothing to lose.
        deadline = time.monotonic() + CLEANING_SECONDS
        while time.monotonic() < deadline and any(not one.closed for one in candidates):
            time.sleep(0.02)
        raise
