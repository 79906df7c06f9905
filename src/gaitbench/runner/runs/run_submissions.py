"""Running any number of submissions on one set of workers."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, chdir, suppress
from dataclasses import replace
from functools import partial

from ...harness.errors import GaitbenchError
from ...harness.execution.backends import start_backend
from ...harness.execution.cache.size_limit import kept_within_limit
from ...harness.execution.driver_lock import driver_lock, run_in_threads
from ...harness.observer import Observer
from ...harness.results.entries import refresh_names
from ...harness.results.mlflow.mirror import Mirror
from ...harness.results.run_log import RunLog
from ..competitions.planner import PredictionPlanner
from ..planning import Planner
from ..request import ExecutionOptions, OnResult, RunReport, RunRequest
from .submission_run import SubmissionRun

CLEANUP_SECONDS = 3.0


def run_submissions(
    requests: Sequence[tuple[RunRequest, RunReport]],
    options: ExecutionOptions,
    observer: Observer,
    on_result: OnResult | None = None,
    *,
    dry_run: bool = False,
    prediction: PredictionPlanner | None = None,
) -> None:
    """Fill in each request's report. Each result is stored and given to `on_result` at once.

    A `dry_run` only plans. With a `prediction`, its file is written and nothing is scored.
    """
    run_log, planner = RunLog(observer), prediction or Planner(observer)
    planner.name_protocols_apart(
        name for request, _ in requests for name in (*request.protocols, *request.train_on)
    )
    runs = []
    for given, report in requests:
        request = given if options.optimise else replace(given, steps=())
        prefix = f"{request.label}: " if len(requests) > 1 else ""
        log = run_log.open(request.label, request.command(request.protocols), prefix)
        runs.append(SubmissionRun(request, report, options, log))
    with ExitStack() as stack:
        if not dry_run:
            stack.enter_context(run_log)
        with driver_lock():
            runs = [run for run in runs if run.prepare(planner)]
        if not runs:
            return
        work: Callable[[SubmissionRun], None] = SubmissionRun.preview
        if prediction:
            stack.enter_context(kept_within_limit())
            work = partial(SubmissionRun.predict, prediction=prediction)
        elif not dry_run:
            if options.mlflow:
                stack.enter_context(Mirror(observer))
            stack.push(run_log)  # End the log first, so that MLflow gets all the output.
            trim = stack.enter_context(kept_within_limit())
            work = partial(SubmissionRun.score, run_log=run_log, on_result=on_result, trim=trim)
        fit_workers = max(request.fit_workers for request, _ in requests)
        eager = len(requests) == fit_workers == 1 and not dry_run
        if options.working:  # Only now, since MLflow's address may be a relative path.
            stack.enter_context(chdir(options.working))
        workers = 0 if all(request.sandbox for request, _ in requests) else options.workers
        backend = stack.enter_context(
            start_backend(workers, options.address, observer, eager=eager, fit_workers=fit_workers)
        )
        runs = [run for run in runs if run.request_workers(backend)]
        if backend.parallel:
            _in_threads(runs, work)
        else:
            for run in runs:
                work(run)
    if len(entries := [entry for _, report in requests for entry in report.entries]) > 1:
        with suppress(GaitbenchError):  # The scores matter more, if the database has gone away.
            refresh_names(entries)


def _in_threads(runs: list[SubmissionRun], work: Callable[[SubmissionRun], None]) -> None:
    try:
        run_in_threads([partial(work, run) for run in runs])
    except BaseException:
        for run in runs:
            run.interrupt()
        # Give the threads time to cache the outputs that have arrived. Scoring can be redone.
        deadline = time.monotonic() + CLEANUP_SECONDS
        while time.monotonic() < deadline and any(not one.closed for one in runs):
            time.sleep(0.02)
        raise
