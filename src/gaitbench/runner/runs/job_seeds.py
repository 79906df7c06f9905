"""Scoring the seeds of one job, and storing them in order."""

from contextlib import suppress
from functools import partial
from itertools import count, takewhile

from ...harness.errors import GaitbenchError
from ...harness.execution.driver_lock import waiting
from ...harness.execution.engine import Engine
from ...harness.execution.model_runner import ModelRunner
from ...harness.metrics.plugins.loading import ExtraMetrics
from ...harness.metrics.plugins.scoring import add_metrics
from ...harness.results.board_identity import explain_separate_board
from ...harness.results.db.database import with_retries
from ...harness.results.db.tables import Board, Submission
from ...harness.results.entries import Entry, load_entries
from ...harness.results.recording import RunInfo, record_seeds, scored
from ...harness.results.redo.recipe import StoredRecipe
from ...harness.results.rows import ScoredRun
from ...harness.results.run_log import RunLog, RunLogger
from .. import boards, provenance
from ..planning import Job
from ..redo.submit_recipe import RecipeWriter
from ..request import RunRequest
from ..weights.checks import change_notes, replacement_notes
from ..weights.describe import fit_record
from ..weights.fit_records import FitRecord


class JobSeeds:
    """One job on its board, with the seeds that have been scored so far."""

    def __init__(
        self, job: Job, board: Board, request: RunRequest, log: RunLogger, recipes: RecipeWriter
    ) -> None:
        self.job, self._board, self._request, self._log = job, board, request, log
        self._scored: dict[int, tuple[Submission, ScoredRun]] = {}
        self._fits: dict[int, FitRecord | None] = {}
        self._writer, self._recipes = recipes, dict[str, StoredRecipe | None]()

    def score(self, engine: Engine, seed: int, extra_metrics: ExtraMetrics) -> None:
        job, request, protocol = self.job, self._request, self.job.applied.protocol
        label = job.name + (f", seed {seed}" if request.seeds > 1 else "")
        model = ModelRunner(engine, job.trainings, seed, label, rerank=request.rerank)
        model.needs_trials = bool(extra_metrics.metrics)
        card = protocol.kind.evaluate(job.dataset, job.applied.split, model)
        add_metrics(card, extra_metrics)
        card.define(protocol.entry.conditions)
        card.notes += job.notes
        answers = model.answers
        identity = engine.identity(answers.values())
        if job.weights:
            card.notes += change_notes(job.weights, identity.files)
            card.notes += replacement_notes(provenance.fits(answers))
        run = RunInfo(
            protocol=job.name,
            seed=seed,
            training=provenance.training_history(job, engine, answers),
            command=request.command([str(protocol.file or protocol.name)]),
            cost=provenance.cost(engine.description, answers, engine.pool.threads)
            | {"own_distances": model.own_distances},
            versions=provenance.versions(identity.versions),
            curves=provenance.curves(answers),
            attempt_id=self._log.attempt.id,
            lent=any(name != job.name for name in job.fitted_on.values()),
            weights_digest=provenance.weights_digest(answers),
            output_summary=provenance.output_summary(answers),
        )
        submission = provenance.submission_row(engine, job, answers, request.options)
        if submission.id not in self._recipes:
            self._recipes[submission.id] = self._writer.write(answers.values())
        engine.pool.check()
        self._fits[seed] = fit_record(engine, job, answers, request.options)
        self._scored[seed] = submission, scored(run, card)

    def record(self, run_log: RunLog) -> list[Entry]:
        """Store the seeds up to the first that isn't scored. If that is all, return the entries.

        An earlier seed may show that the model has changed, so a later one never goes before it.
        """
        models: dict[str, tuple[Submission, list[ScoredRun]]] = {}
        for seed in takewhile(self._scored.__contains__, count()):
            submission, run = self._scored[seed]
            models.setdefault(submission.id, (submission, []))[1].append(run)
        results, name, log = [], self.job.name, self._log
        boards.identify_old_boards(self.job, self._board, log.progress)
        with waiting():
            with suppress(GaitbenchError):
                run_log.write()  # So that MLflow gets the output up to here.
            for submission, runs in models.values():
                recipe = self._recipes[submission.id]
                store = partial(record_seeds, submission, self._board, runs, recipe)
                recorded = with_retries(store, log)
                results += recorded.results
                for run, result in zip(runs, recorded.results, strict=True):
                    if fits := self._fits[run.result.seed]:
                        fits.write(result)
                if recorded.change:
                    log.say(f"{name}: {recorded.change}")
        if len(results) < self._request.seeds:
            return []
        self._scored.clear()
        log.attempt.scored = [*log.attempt.scored, name]
        entries = with_retries(lambda: load_entries(results=results))
        for entry in entries:
            entry.first.protocol = name  # It may have been stored under another copy's name.
            with_retries(lambda: entry.details)  # noqa: B023 (it is called at once)
            if apart := with_retries(partial(explain_separate_board, entry.board)):
                log.say(f"{name}: {apart}")
        return entries
