"""One submission's run: planning its jobs, scoring them in threads, and reporting failures."""

import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import product
from typing import TypeVar

from ...harness.errors import GaitbenchError
from ...harness.execution.driver_lock import driver_lock, run_in_threads, waiting
from ...harness.execution.engine import Engine
from ...harness.execution.failures import CancelledError, ModelError
from ...harness.execution.model_runner import ModelRunner
from ...harness.execution.pool import Backend, WorkerPool
from ...harness.home import home
from ...harness.plugin.needs import declared_needs
from ...harness.plugin.traits import Description
from ...harness.redaction import not_remembering, remember_secrets_in
from ...harness.registry import plugin_failure
from ...harness.results.db.tables import Board
from ...harness.results.run_log import RunLog, RunLogger
from ...harness.sandbox.pool import SandboxBackend
from ...protocols.protocol import Protocol
from ...protocols.split import InapplicableError
from .. import boards
from ..built_ins import read_source
from ..competitions.planner import PredictionPlanner
from ..planning import Job, Planner
from ..redo.submit_recipe import RecipeWriter
from ..request import ALL_PROTOCOLS, ExecutionOptions, OnResult, RunReport, RunRequest
from ..weights.checks import check_model, open_weights, with_card_settings
from . import dry_run
from .job_seeds import JobSeeds

Target = TypeVar("Target")


class SubmissionRun:
    """One request while it runs. Every failure goes into its report, and stops no other request.

    Call `prepare`, then `request_workers`, and then one of `score`, `preview` and `predict`.
    """

    def __init__(
        self, request: RunRequest, report: RunReport, options: ExecutionOptions, log: RunLogger
    ) -> None:
        self._request, self._report, self._options, self._log = request, report, options, log
        self._chosen: list[Protocol] = []
        self._pool: WorkerPool | None = None
        self._interrupted = self.closed = False

    def prepare(self, shared: Planner) -> bool:
        """Read the submission and choose its protocols. Return whether any is left to run."""
        request = self._request
        with self._catching_failures(None):
            if request.seeds < 1:
                raise GaitbenchError(f"Can't run {request.seeds} seeds. Ask for 1 or more.")
            if request.fit_workers < 1:
                raise GaitbenchError(
                    f"Can't fit on {request.fit_workers} workers. Ask for 1 or more."
                )
            if request.sandbox and (request.fit_workers > 1 or self._options.address):
                raise GaitbenchError(
                    "A sandbox has one worker, on this machine. Leave out --fit-workers and "
                    "--address."
                )
            self._weights = weights = open_weights(request.weights, request.init_weights, self._log)
            source = read_source(request.submission, request.parameters)
            self._source = with_card_settings(weights, source)
            if weights and not weights.continued:
                weights.check_seed(request.seeds - 1)
                if request.seeds == 1 and not request.predict_arguments:
                    self._request = replace(request, seeds=weights.card.seeds)
            if not request.sandbox:  # That would read any file that the code names.
                remember_secrets_in(self._source.path, self._source.code)
            self._extra_metrics = shared.extra_metrics(tuple(request.extra_metrics))
            self._planner = shared.with_train_on(request.train_on, weights)
            for protocol in self._planner.choose(request.protocols):
                with self._catching_failures(protocol):
                    self._planner.apply(protocol)
                    self._chosen.append(protocol)
        if not self._chosen:
            self._finish()
        return bool(self._chosen)

    def request_workers(self, backend: Backend) -> bool:
        """Ask for workers that meet the submission's needs. Return whether there can be any."""
        if self._request.sandbox:
            backend = SandboxBackend(self._request.sandbox)
        self._parallel = backend.parallel
        with self._catching_failures(None):
            needs = self._request.needs.over(declared_needs(self._source.code))
            self._pool = backend.pool(self._source, needs, self._log)
            self._pool.fit_workers = self._request.fit_workers
            self._log.on_cancel = self._pool.cancel
        if not self._pool:
            self._finish()
        return bool(self._pool)

    def interrupt(self) -> None:
        self._interrupted = True
        if self._pool:
            self._pool.cancel()

    def close(self) -> None:
        if self._pool and not self.closed:
            self._pool.close()
        self.closed = True

    def preview(self) -> None:
        """Report what would be done, and how much of it is in the cache."""
        with self._running():
            engine, jobs = self._plan(self._board)
            with closing(engine):
                for (job, _), seed in product(jobs, range(self._request.seeds)):
                    with self._catching_failures(job.applied.protocol):
                        row = dry_run.preview(engine, job, seed)
                        self._report.planned.append({"submission": self._request.label} | row)

    def score(self, run_log: RunLog, on_result: OnResult | None, trim: Callable[[], None]) -> None:
        """Score every protocol and seed. Jobs that share their fits run in one thread, in turn."""

        def run(engine: Engine, seed: int, group: list[JobSeeds]) -> None:
            with driver_lock(), self._catching_failures(None), closing(engine):
                for seeds in group:
                    if seeds.job.name not in self._report.failed:
                        with self._catching_failures(seeds.job.applied.protocol):
                            seeds.score(engine, seed, self._extra_metrics)
                            for entry in seeds.record(run_log):
                                self._report.entries.append(entry)
                                if on_result:
                                    on_result(entry)
                            trim()
                engine.pool.driver_threads -= 1

        with self._running():
            engine, jobs = self._plan(self._board)
            by_training: dict[str, list[JobSeeds]] = defaultdict(list)
            for job, board in jobs:
                with self._catching_failures(job.applied.protocol):
                    # With nothing to fit, it is the same model for any number of workers.
                    request = (
                        self._request if job.fitted_on else replace(self._request, fit_workers=1)
                    )
                    lent = self._planner.lent(job)
                    recipes = RecipeWriter(engine, job, request, lent)
                    seeds = JobSeeds(job, board, request, self._log, recipes)
                    by_training[engine.training_key(job.trainings)].append(seeds)
            groups = product(by_training.values(), range(self._request.seeds))
            tasks = [partial(run, engine.for_thread(), seed, group) for group, seed in groups]
            engine.pool.driver_threads = len(tasks)
            if self._parallel:
                with waiting():
                    run_in_threads(tasks)
            else:
                for task in tasks:
                    task()

    def predict(self, prediction: PredictionPlanner) -> None:
        """Do the work of `predict` or `validate`. No result is stored."""
        with self._running():
            engine, jobs = self._plan(lambda job, _: self._log.say(prediction.describe_job(job)))
            with closing(engine):
                for job, _ in jobs:
                    with self._catching_failures(job.applied.protocol):
                        rerank = self._request.rerank
                        model = ModelRunner(engine, job.trainings, 0, job.name, rerank=rerank)
                        prediction.run(job, engine, model, self._report)

    @contextmanager
    def _running(self) -> Iterator[None]:
        with closing(self), not_remembering() if self._request.sandbox else nullcontext():
            with driver_lock(), self._catching_failures(None):
                yield
            self._finish()

    def _plan(
        self, announce: Callable[[Job, Description], Target]
    ) -> tuple[Engine, list[tuple[Job, Target]]]:
        """Load the model, and return its engine and each job with what `announce` gave for it."""
        request, planner, log = self._request, self._planner, self._log
        assert self._pool
        engine = Engine(
            self._source,
            self._pool,
            planner.walks,
            log,
            needs=request.needs,
            fresh=self._options.fresh,
            reuse=self._options.reuse,
            saved=self._weights.saved if self._weights else None,
            redo=bool(request.redo),
            steps=request.steps,
        )
        description, jobs = engine.description, []
        if self._weights:
            check_model(self._weights, description, self._source.path.name)
        if request.in_suite:
            train_on = planner.drop_unused_train_on(request.train_on, description)
            self._request = replace(request, train_on=train_on)
        self._report.name = log.attempt.name = list(description.roles.values())[-1].name
        log.attempt.state = "running"
        log.attempt.parameters = {
            name: value
            for name, value in description.parameters.items()
            if name in request.parameters
        }
        reads = dry_run.describe_inputs(description)
        if request.fit_workers > 1:
            reads += f" Each fit, if there is any, runs on {request.fit_workers} workers."
        log.say(f"Plan: {self._report.name}, in {self._pool.summary}.{reads}")
        for protocol in (
            self._chosen if request.protocols else planner.defaults_for(self._chosen, description)
        ):
            with self._catching_failures(protocol):
                job = planner.job(protocol, description)
                if request.rerank and job.roles[0] != "recognizer":
                    raise InapplicableError("--rerank needs a recognizer's embeddings")
                jobs.append((job, announce(job, description)))
        return engine, jobs

    def _board(self, job: Job, description: Description) -> Board:
        board = boards.job_board(job, description)
        first_time = job.applied not in self._planner.audited
        self._planner.audited.add(job.applied)
        self._log.say(dry_run.describe_job(job, board, self._request.seeds, audit=first_time))
        return board

    def _finish(self) -> None:
        report, attempt = self._report, self._log.attempt
        places = {protocol.name: place for place, protocol in enumerate(self._chosen)}
        report.entries.sort(key=lambda entry: places.get(entry.first.protocol, 0))
        if attempt.state != "cancelled" and not self._interrupted:
            done = (report.entries or report.written or report.validated) and not report.failed
            attempt.state = "done" if done else "failed"

    @contextmanager
    def _catching_failures(self, protocol: Protocol | None) -> Iterator[None]:
        """Put a failure in the report, under a protocol or under all, so that the rest goes on."""
        report, attempt = self._report, self._log.attempt
        name = protocol.name if protocol else ALL_PROTOCOLS
        try:
            yield
        except CancelledError:
            if protocol:
                raise
            if not self._interrupted:
                attempt.state = "cancelled"
                report.failed[name] = GaitbenchError("It was cancelled. Finished work is kept.")
        except Exception as error:
            if (
                protocol
                and isinstance(error, InapplicableError)
                and name not in self._planner.named
            ):
                report.skipped[name] = str(error)
                self._log.say(f"  Skipping {name}: {error}.")
            else:
                report.failed[name] = self._explained(error, protocol)
                self._log.overheard(f"{report.failed[name]}\n")
        finally:
            self._log.rest()
            attempt.skipped = dict(report.skipped)
            attempt.failed = {name: str(error) for name, error in report.failed.items()}

    def _explained(self, error: Exception, protocol: Protocol | None) -> GaitbenchError:
        """Return any exception as an error that tells the user what to do next."""
        cause: BaseException | None = error.__cause__
        if isinstance(error, InapplicableError) and protocol:
            verb = "run" if self._request.predict_arguments else "score"
            text = f"Can't {verb} {protocol.name}: {error}."
        elif isinstance(error, ModelError) and protocol and not self._request.sandbox:
            text = f"{error}\nFinished walks are kept."
            if self._options.workers != 0 and self._source.generated:
                text += " To debug it, pass workers=0."
            elif self._options.workers != 0:
                command = self._request.command([str(protocol.file or protocol.name)])
                text += f" To debug it: {command} --workers 0"
        elif isinstance(error, GaitbenchError):
            return error
        elif isinstance(error, OSError):
            text = f"{error.filename or home()}: {error.strerror or error}. Fix that, and run the "
            text += "command again: finished work is kept."
        else:
            logs, cause = f"gaitbench logs {self._log.attempt.id}", error
            text = f"gaitbench itself failed: {error!r}. Please report it, with the output of: "
            if in_plugin := plugin_failure(error):
                text = f"{in_plugin} For the traceback, run: "
            text += logs
            self._log.overheard("".join(traceback.format_exception(error)))
        failure = GaitbenchError(text)
        failure.__cause__ = cause
        return failure
