"""One order on its way: planned, run in lanes, and recorded."""

import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import count, product, takewhile
from typing import Any, TypeVar

from ..harness.errors import GaitbenchError
from ..harness.execution.driver_lock import driver_lock, run_in_threads, waiting
from ..harness.execution.engine import Engine
from ..harness.execution.failures import CancelledError, ModelError
from ..harness.execution.model_runner import ModelRunner
from ..harness.execution.pool import Backend, WorkerPool
from ..harness.home import home
from ..harness.plugin.needs import declared_needs
from ..harness.plugin.source import Source
from ..harness.plugin.traits import Description
from ..harness.redaction import remember_secrets_in
from ..harness.results.board_identity import why_apart
from ..harness.results.db.database import with_retries
from ..harness.results.db.tables import Board, Submission
from ..harness.results.entries import Entry, load_entries
from ..harness.results.recording import RunInfo, record_seeds, scored
from ..harness.results.rows import ScoredRun
from ..harness.results.run_log import RunLog, RunLogger
from ..protocols.protocol import Protocol
from ..protocols.split import InapplicableError
from . import boards, dry_run, provenance
from .built_ins import locate
from .competitions.planner import PredictionPlanner
from .planning import Job, Planner
from .request import ExecutionOptions, RunReport, RunRequest

EVERYTHING = "*"

Aim = TypeVar("Aim")


class SubmissionRun:
    """Whatever goes wrong ends up in its report, and stops no other candidate."""

    def __init__(
        self, order: RunRequest, report: RunReport, venue: ExecutionOptions, diary: RunLogger
    ) -> None:
        self._order, self._report, self._venue, self._diary = order, report, venue, diary
        self._chosen: list[Protocol] = []
        self._pool: WorkerPool | None = None
        self._scored: dict[str, dict[int, tuple[Submission, ScoredRun]]] = defaultdict(dict)
        self._interrupted = self.closed = False

    def prepare(self, shared: Planner) -> bool:
        """Do what needs no worker. Return whether there is more to do."""
        order = self._order
        with self._noting(None):
            if order.seeds < 1:
                raise GaitbenchError(f"Can't run {order.seeds} seeds. Ask for 1 or more.")
            self._source = Source.read(locate(order.submission), dict(order.parameters))
            remember_secrets_in(self._source.path)
            self._planner = shared.lending(order.train_on)
            for protocol in self._planner.choose(order.protocols):
                with self._noting(protocol):
                    self._planner.apply(protocol)
                    self._chosen.append(protocol)
        if not self._chosen:
            self._conclude()
        return bool(self._chosen)

    def enrol(self, force: Backend) -> bool:
        """Ask for workers. Return whether there can be any."""
        self._parallel = force.parallel
        with self._noting(None):
            needs = self._order.needs.over(declared_needs(self._source.code))
            self._pool = force.pool(self._source, needs, self._diary)
            self._diary.on_cancel = self._pool.cancel
        if not self._pool:
            self._conclude()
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
        with self._under_way():
            engine, jobs = self._plan(self._board)
            with closing(engine):
                for (job, _), seed in product(jobs, range(self._order.seeds)):
                    with self._noting(job.applied.protocol):
                        self._report.planned.append(dry_run.preview(engine, job, seed))

    def compete(
        self, journal: RunLog, stored: Callable[[], None], show: Callable[[Entry], None]
    ) -> None:
        """Score every protocol and seed. Those that don't share their fits run side by side."""

        def run(engine: Engine, seed: int, jobs: list[tuple[Job, Board]]) -> None:
            with driver_lock(), self._noting(None), closing(engine):
                for job, board in jobs:
                    with self._noting(job.applied.protocol):
                        if job.name not in self._report.failed:
                            self._score(engine, job, seed)
                            results = self._record(job, board, journal)
                            stored()
                            if len(results) == self._order.seeds:
                                self._announce(job, results, show)
                engine.pool.driver_threads -= 1

        with self._under_way():
            engine, jobs = self._plan(self._board)
            alike: dict[str, list[tuple[Job, Board]]] = defaultdict(list)
            for job, board in jobs:
                with self._noting(job.applied.protocol):
                    alike[engine.training_key(job.trainings)].append((job, board))
            groups = product(alike.values(), range(self._order.seeds))
            lanes = [partial(run, engine.for_thread(), seed, group) for group, seed in groups]
            engine.pool.driver_threads = len(lanes)
            if self._parallel:
                with waiting():
                    run_in_threads(lanes)
            else:
                for lane in lanes:
                    lane()

    def predict(self, errand: PredictionPlanner) -> None:
        """Write what it makes of probes that have no labels. No result is stored."""
        with self._under_way():
            engine, jobs = self._plan(lambda job, _: self._diary.say(errand.sentence(job)))
            with closing(engine):
                for job, _ in jobs:
                    with self._noting(job.applied.protocol):
                        rerank = self._order.rerank
                        entrant = ModelRunner(engine, job.trainings, 0, job.name, rerank=rerank)
                        self._report.written.append(errand.deliver(job, entrant))

    @contextmanager
    def _under_way(self) -> Iterator[None]:
        with closing(self):
            with driver_lock(), self._noting(None):
                yield
            self._conclude()

    def _plan(
        self, announce: Callable[[Job, Description], Aim]
    ) -> tuple[Engine, list[tuple[Job, Aim]]]:
        order, planner, diary = self._order, self._planner, self._diary
        assert self._pool
        settings: dict[str, Any] = {"fresh": self._venue.fresh, "reuse": self._venue.reuse}
        engine = Engine(
            self._source, self._pool, planner.walks, diary, needs=order.needs, **settings
        )
        description, jobs = engine.description, []
        self._report.name = diary.attempt.name = list(description.roles.values())[-1].name
        diary.attempt.state = "running"
        diary.attempt.parameters = {
            name: value
            for name, value in description.parameters.items()
            if name in order.parameters
        }
        diary.say(f"Plan: {self._report.name}, in {self._pool.summary}.")
        for protocol in (
            self._chosen if order.protocols else planner.suit(self._chosen, description)
        ):
            with self._noting(protocol):
                job = planner.job(protocol, description)
                if order.rerank and job.roles[0] != "recognizer":
                    raise InapplicableError("--rerank needs a recognizer's embeddings")
                jobs.append((job, announce(job, description)))
        return engine, jobs

    def _board(self, job: Job, description: Description) -> Board:
        board = boards.job_board(job, description)
        untold = job.applied not in self._planner.audited
        self._planner.audited.add(job.applied)
        self._diary.say(dry_run.sentence(job, board, self._order.seeds, audit=untold))
        return board

    def _score(self, engine: Engine, job: Job, seed: int) -> None:
        protocol = job.applied.protocol
        label = job.name + (f", seed {seed}" if self._order.seeds > 1 else "")
        entrant = ModelRunner(engine, job.trainings, seed, label, rerank=self._order.rerank)
        card = protocol.kind.evaluate(job.material, job.applied.split, entrant)
        card.notes += job.notes
        answers = entrant.answers
        history = provenance.training_history(job, engine, answers)
        run = RunInfo(
            protocol=job.name,
            seed=seed,
            training=history.text,
            training_kinds=history.kinds,
            command=self._command(protocol),
            cost=provenance.cost(engine.description, answers, engine.pool.threads)
            | {"own_distances": entrant.own_distances},
            versions=provenance.versions(engine.identity(answers.values()).libraries),
            curves=provenance.curves(answers),
            attempt_id=self._diary.attempt.id,
            lent=any(name != job.name for name in job.fitted_on.values()),
            weights_digest=provenance.weights_digest(answers),
            output_summary=provenance.output_summary(answers),
        )
        submission = provenance.submission_row(engine, job, answers, self._order.options)
        engine.pool.check()
        self._scored[job.name][seed] = submission, scored(run, card)

    def _record(self, job: Job, board: Board, journal: RunLog) -> list[str]:
        """Store the seeds that are scored, up to the first that isn't. Return their results.

        An earlier seed may show that the model has changed, so a later one never goes before it.
        """
        done = self._scored[job.name]
        models: dict[str, tuple[Submission, list[ScoredRun]]] = {}
        for seed in takewhile(done.__contains__, count()):
            submission, run = done[seed]
            models.setdefault(submission.id, (submission, []))[1].append(run)
        results = []
        boards.identify_old_boards(job, board, self._diary.progress)
        with waiting():
            with suppress(GaitbenchError):
                journal.write()  # So that MLflow gets the output up to here.
            for submission, runs in models.values():
                recorded = with_retries(partial(record_seeds, submission, board, runs))
                results += recorded.results
                if recorded.change:
                    self._diary.say(f"{job.name}: {recorded.change}")
        return results

    def _announce(self, job: Job, results: list[str], show: Callable[[Entry], None]) -> None:
        del self._scored[job.name]
        self._diary.attempt.scored = [*self._diary.attempt.scored, job.name]
        for entry in with_retries(lambda: load_entries(results=results)):
            entry.first.protocol = job.name  # It may have been stored under another copy's name.
            self._report.entries.append(entry)
            with_retries(lambda: entry.details)  # noqa: B023 (it is called at once)
            if apart := with_retries(partial(why_apart, entry.board)):
                self._diary.say(f"{job.name}: {apart}")
            show(entry)

    def _conclude(self) -> None:
        report, attempt = self._report, self._diary.attempt
        places = {protocol.name: place for place, protocol in enumerate(self._chosen)}
        report.entries.sort(key=lambda entry: places.get(entry.first.protocol, 0))
        if attempt.state != "cancelled" and not self._interrupted:
            done = (report.entries or report.written) and not report.failed
            attempt.state = "done" if done else "failed"

    @contextmanager
    def _noting(self, protocol: Protocol | None) -> Iterator[None]:
        """Put a failure in the report, under a protocol or under all, so that the rest goes on."""
        report, attempt = self._report, self._diary.attempt
        name = protocol.name if protocol else EVERYTHING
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
                self._diary.say(f"  Skipping {name}: {error}.")
            else:
                report.failed[name] = self._explained(error, protocol)
                self._diary.overheard(f"{report.failed[name]}\n")
        finally:
            self._diary.rest()
            attempt.skipped = dict(report.skipped)
            attempt.failed = {name: str(error) for name, error in report.failed.items()}

    def _explained(self, error: Exception, protocol: Protocol | None) -> GaitbenchError:
        cause: BaseException | None = error.__cause__
        if isinstance(error, InapplicableError) and protocol:
            text = f"Can't {'run' if self._order.predicts else 'score'} {protocol.name}: {error}."
        elif isinstance(error, ModelError) and protocol:
            debug = f" To debug it: {self._command(protocol)} --workers 0"
            text = f"{error}\nFinished walks are kept.{debug * (self._venue.workers != 0)}"
        elif isinstance(error, GaitbenchError):
            return error
        elif isinstance(error, OSError):
            text = f"{error.filename or home()}: {error.strerror or error}. Mend that, and run the "
            text += "command again: finished work is kept."
        else:
            text, cause = f"gaitbench itself failed: {error!r}. Please report it, with ", error
            text += f"the output of: gaitbench logs {self._diary.attempt.id}"
            self._diary.overheard("".join(traceback.format_exception(error)))
        failure = GaitbenchError(text)
        failure.__cause__ = cause
        return failure

    def _command(self, protocol: Protocol) -> str:
        return self._order.command([str(protocol.file or protocol.name)])
