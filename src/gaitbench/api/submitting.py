"""Scoring a submission."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from ..harness.errors import GaitbenchError
from ..harness.execution.engine import Engine
from ..harness.execution.entrant import Entrant
from ..harness.execution.failures import ModelError
from ..harness.execution.pool import start_pool
from ..harness.execution.requests import Training
from ..harness.observer import Observer
from ..harness.plugin.source import Source
from ..harness.results.database import transaction
from ..harness.results.documents import tidy
from ..harness.results.entries import Entry, load_entries, title
from ..harness.results.mirror import Mirror
from ..harness.results.recording import Run, record
from ..harness.results.tables import Board
from ..protocols.kinds.scene_kind import SceneKind
from ..protocols.protocol import Protocol
from ..protocols.split import InapplicableError
from . import provenance
from .planning import Job, Planner
from .starting import locate
from .terminal import Terminal


@dataclass(frozen=True)
class Order:
    """What was asked for."""

    submission: str | Path
    protocols: Sequence[str] = ()
    parameters: Mapping[str, Any] = field(default_factory=dict)
    seeds: int = 1
    train_on: Sequence[str] = ()
    workers: int | None = None
    fresh: bool = False

    def command(self, protocol: Protocol) -> str:
        """Return the command that scores one protocol of it."""
        words = [
            "gaitbench",
            "submit",
            str(self.submission),
            "-p",
            str(protocol.file or protocol.name),
        ]
        for name, value in sorted(self.parameters.items()):
            words += ["--set", f"{name}={value!r}"]
        words += [word for name in self.train_on for word in ("--train-on", name)]
        words += ["--seeds", str(self.seeds)] if self.seeds > 1 else []
        return shlex.join(words)


@dataclass
class Report:
    """What came of it: entries, and a reason for each protocol that has none."""

    name: str
    entries: list[Entry] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, GaitbenchError] = field(default_factory=dict)

    def raise_failures(self) -> None:
        if self.failed:
            errors = list(self.failed.values())
            text = "\n\n".join(dict.fromkeys(map(str, errors)))
            raise GaitbenchError(text) from errors[0].__cause__
        if not self.entries:
            reasons = "".join(f"\n  - {name}: {why}." for name, why in self.skipped.items())
            raise GaitbenchError(f"Nothing was scored.{reasons}\nPick a protocol with -p.")


def listed(names: str | Path | Sequence[str]) -> list[str]:
    return [str(names)] if isinstance(names, str | Path) else list(map(str, names))


def submit(
    submission: str | Path,
    protocols: str | Sequence[str] = (),
    *,
    parameters: Mapping[str, Any] | None = None,
    seeds: int = 1,
    train_on: str | Sequence[str] = (),
    workers: int | None = None,
    fresh: bool = False,
    quiet: bool = False,
) -> pd.DataFrame:
    """Score a file or a built-in submission, and return a row for each protocol and metric.

    If a protocol fails, the others are scored and stored, and then GaitbenchError is raised.
    """
    given = parameters or {}
    order = Order(submission, listed(protocols), given, seeds, listed(train_on), workers, fresh)
    report = Report(str(submission))
    with Terminal(quiet=quiet) as terminal:
        carry_out(order, report, terminal)
    report.raise_failures()
    return tidy(report.entries)


def carry_out(
    order: Order, report: Report, observer: Observer, show: Callable[[Entry], None] | None = None
) -> None:
    """Fill in a report. Each result is stored, and shown, as soon as it is known."""
    if order.seeds < 1:
        raise GaitbenchError(f"Can't run {order.seeds} seeds. Ask for 1 or more.")
    source = Source.read(locate(order.submission), dict(order.parameters))
    with transaction():
        pass  # A database that can't be used should stop the run before it starts.
    planner = Planner(observer, order.train_on)
    chosen, jobs = [], []

    @contextmanager
    def noting(protocol: Protocol) -> Iterator[None]:
        """Put a protocol's failure in the report, so that the others go on."""
        try:
            yield
        except GaitbenchError as error:
            if isinstance(error, InapplicableError) and protocol.name not in planner.named:
                report.skipped[protocol.name] = str(error)
                observer.say(f"  Skipping {protocol.name}: {error}.")
            else:
                report.failed[protocol.name] = _explained(error, protocol, order)

    for protocol in planner.choose(order.protocols):
        with noting(protocol):
            planner.apply(protocol)
            chosen.append(protocol)
    if not chosen:
        return
    with (
        Mirror(observer) as mirror,
        closing(start_pool(source, order.workers)) as pool,
        closing(Engine(source, pool, planner.walks, observer, fresh=order.fresh)) as engine,
    ):
        description = engine.description
        report.name = list(description.roles.values())[-1].name
        observer.say(f"Plan: {report.name}, in {pool.summary}.")
        for protocol in chosen if order.protocols else planner.suit(chosen, description):
            with noting(protocol):
                job = planner.job(protocol, description)
                board = provenance.job_board(job, description)
                observer.say(_planned(job, board, order.seeds))
                jobs.append((job, board))
        for job, board in jobs:
            with noting(job.applied.protocol):
                results = []
                for seed in range(order.seeds):
                    results.append(_score(order, engine, job, board, seed))
                    mirror.nudge()
                for entry in load_entries(results=results):
                    report.entries.append(entry)
                    if show:
                        show(entry)


def _score(order: Order, engine: Engine, job: Job, board: Board, seed: int) -> str:
    protocol = job.applied.protocol
    label = job.name + (f", seed {seed}" if order.seeds > 1 else "")
    entrant = Entrant(engine, job.trainings, seed, label)
    card = protocol.kind.evaluate(job.material, job.applied.split, entrant)
    answers = entrant.answers
    run = Run(
        protocol=job.name,
        seed=seed,
        training=provenance.training_text(job, engine.description, answers),
        command=order.command(protocol),
        cost=provenance.cost(engine.description, answers, engine.pool.threads),
        versions=provenance.versions(*(answer.status.libraries for answer in answers.values())),
        curves=provenance.curves(answers),
    )
    return record(provenance.submission_row(engine, job, answers), board, run, card)


def _planned(job: Job, board: Board, seeds: int) -> str:
    steps = []
    for role, training in job.trainings.items():
        lender = f" of {job.fitted_on[role]}" if job.fitted_on[role] != job.name else ""
        if isinstance(training, Training):
            steps.append(f"fit on {len(training.rows):,} walks{lender}")
        else:
            steps.append(f"fit the {role} on {len(training.frames):,} frames{lender}")
    kind, split = job.applied.protocol.kind, job.applied.split
    if isinstance(kind, SceneKind):
        steps.append(f"test {len(kind.tested(job.material, split).items):,} scenes")
    else:
        subjects = job.applied.walks["subject"].iloc[split.test].nunique()
        steps.append(f"test {len(split.test):,} walks of {subjects:,} subjects")
    steps += [f"{seeds} seeds"] * (seeds > 1)
    found = [f"\n    Audit: {text}" for text in job.applied.audit.warnings]
    return f"  {title(board, job.name)}: {', '.join(steps)}." + "".join(found)


def _explained(error: GaitbenchError, protocol: Protocol, order: Order) -> GaitbenchError:
    if isinstance(error, InapplicableError):
        return GaitbenchError(f"Can't score {protocol.name}: {error}.")
    if not isinstance(error, ModelError):
        return error
    debug = "" if order.workers == 0 else f" To debug it: {order.command(protocol)} --workers 0"
    failure = GaitbenchError(f"{error}\nFinished walks are kept.{debug}")
    failure.__cause__ = error.__cause__
    return failure
