"""Carrying out any number of orders as one pool of work."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from ..harness.execution.backends import start_backend
from ..harness.execution.cache.size_limit import trim
from ..harness.execution.driver_lock import driver_lock, run_in_threads
from ..harness.observer import Observer
from ..harness.results.entries import Entry
from ..harness.results.mlflow.mirror import Mirror
from ..harness.results.run_log import RunLog
from .competitions.planner import PredictionPlanner
from .planning import Planner
from .request import ExecutionOptions, RunReport, RunRequest
from .submission_run import SubmissionRun

CLEANING_SECONDS = 3.0


def run_submissions(
    orders: Sequence[tuple[RunRequest, RunReport]],
    venue: ExecutionOptions,
    observer: Observer,
    show: Callable[[Entry], None] = lambda entry: None,
    *,
    dry_run: bool = False,
    errand: PredictionPlanner | None = None,
) -> None:
    """Fill in each order's report. A result is stored, and shown, as soon as it is known.

    With an `errand`, that is done in place of scoring.
    """
    journal, planner = RunLog(observer), errand or Planner(observer)
    planner.name_apart(name for order, _ in orders for name in (*order.protocols, *order.train_on))
    candidates = []
    for order, report in orders:
        prefix = f"{order.label}: " * (len(orders) > 1)
        diary = journal.open(order.label, order.command(order.protocols), prefix)
        candidates.append(SubmissionRun(order, report, venue, diary))
    with ExitStack() as stack:
        if not dry_run:
            stack.enter_context(journal)
        with driver_lock():
            candidates = [candidate for candidate in candidates if candidate.prepare(planner)]
        if not candidates:
            return
        work: Callable[[SubmissionRun], None] = SubmissionRun.preview
        if errand:
            stack.callback(trim)
            work = partial(SubmissionRun.predict, errand=errand)
        elif not dry_run:
            mirror = stack.enter_context(Mirror(observer))
            stack.push(journal)  # The attempts end first, so that all their output is mirrored.
            stack.callback(trim)
            trim()

            def stored() -> None:
                mirror.nudge()
                trim()

            work = partial(SubmissionRun.compete, journal=journal, stored=stored, show=show)
        eager = len(orders) == 1 and not dry_run
        force = stack.enter_context(
            start_backend(venue.workers, venue.address, observer, eager=eager)
        )
        candidates = [candidate for candidate in candidates if candidate.enrol(force)]
        if force.parallel:
            _in_threads(candidates, work)
        else:
            for candidate in candidates:
                work(candidate)


def _in_threads(candidates: list[SubmissionRun], work: Callable[[SubmissionRun], None]) -> None:
    try:
        run_in_threads([partial(work, candidate) for candidate in candidates])
    except BaseException:
        for candidate in candidates:
            candidate.interrupt()
        # Long enough to commit what has arrived. A thread that is scoring has nothing to lose.
        deadline = time.monotonic() + CLEANING_SECONDS
        while time.monotonic() < deadline and any(not one.closed for one in candidates):
            time.sleep(0.02)
        raise
