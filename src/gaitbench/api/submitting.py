"""Scoring a submission."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..harness.errors import GaitbenchError
from ..harness.execution.engine import Engine
from ..harness.execution.failures import ModelError
from ..harness.execution.pool import start_pool
from ..harness.observer import Observer
from ..harness.plugin.source import Source
from ..harness.results.database import transaction
from ..harness.results.documents import tidy
from ..harness.results.entries import Entry, load_entries, title
from ..harness.results.mirror import Mirror
from ..harness.results.recording import Run, record
from ..harness.results.tables import Board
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
    train_on: str | None = None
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
        words += ["--train-on", self.train_on] if self.train_on else []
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


def submit(
    submission: str | Path,
    protocols: str | Sequence[str] = (),
    *,
    parameters: Mapping[str, Any] | None = None,
    seeds: int = 1,
    train_on: str | None = None,
    workers: int | None = None,
    fresh: bool = False,
    quiet: bool = False,
) -> pd.DataFrame:
    """Score a file or a built-in submission, and return a row for each protocol and metric.

    If a protocol fails, the others are scored and stored, and then GaitbenchError is raised.
    """
    patterns = [protocols] if isinstance(protocols, str | Path) else protocols
    order = Order(
        submission, list(map(str, patterns)), parameters or {}, seeds, train_on, workers, fresh
    )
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
    chosen = []
    for protocol in planner.choose(order.protocols):
        with _noting(protocol, order, report, observer):
            planner.apply(protocol)
            chosen.append(protocol)
    if not chosen:
        return
    with (
        Mirror(observer) as mirror,
        closing(start_pool(source, order.workers)) as pool,
        closing(Engine(source, pool, planner.dataset, observer, fresh=order.fresh)) as engine,
    ):
        report.name = next(iter(engine.description.roles.values())).name
        observer.say(f"Plan: {report.name}, in {pool.summary}.")
        if not order.protocols:
            suited = (planner.suit(protocol, engine.description) for protocol in chosen)
            chosen = list({protocol.name: protocol for protocol in suited}.values())
        jobs = []
        for protocol in chosen:
            with _noting(protocol, order, report, observer):
                job = planner.job(protocol, engine.description)
                board = provenance.board_row(job.applied, synthetic=job.dataset.info.synthetic)
                observer.say(_planned(job, board, order.seeds))
                jobs.append((job, board))
        for job, board in jobs:
            with _noting(job.applied.protocol, order, report, observer):
                results = []
                for seed in range(order.seeds):
                    results.append(_score(order, source, engine, job, board, seed, pool.threads))
                    mirror.nudge()
                for entry in load_entries(results=results):
                    report.entries.append(entry)
                    if show:
                        show(entry)


def _score(
    order: Order,
    source: Source,
    engine: Engine,
    job: Job,
    board: Board,
    seed: int,
    threads: int | None,
) -> str:
    applied, traits = job.applied, engine.description.roles[job.role]
    label = job.name + (f", seed {seed}" if order.seeds > 1 else "")
    answers = engine.answer(job.requests, seed, label)
    card = applied.protocol.kind.score(applied.walks, applied.split, job.role, answers.outputs)
    borrowed = job.fitted_on if job.fitted_on != job.name else None
    submission = provenance.submission_row(
        source, engine.description, job.role, answers.files, borrowed
    )
    run = Run(
        protocol=job.name,
        seed=seed,
        training=provenance.training_text(traits, job.fitted_on, answers),
        command=order.command(applied.protocol),
        cost=provenance.cost(traits, job.role, answers, threads),
        versions=provenance.versions(answers.status.libraries),
        curves=answers.curves,
    )
    return record(submission, board, run, card)


def _planned(job: Job, board: Board, seeds: int) -> str:
    steps = []
    if training := job.requests[0].training:
        lender = f" of {job.fitted_on}" if job.fitted_on != job.name else ""
        steps.append(f"fit on {len(training.rows):,} walks{lender}")
    split = job.applied.split
    subjects = job.applied.walks["subject"].iloc[split.test].nunique()
    steps.append(f"test {len(np.unique(split.test)):,} walks of {subjects:,} subjects")
    steps += [f"{seeds} seeds"] * (seeds > 1)
    found = [
        f"\n    Audit: {text}" for text in board.audit if "duplicates, with" in text or board.leaky
    ]
    return f"  {title(board, job.name)}: {', '.join(steps)}." + "".join(found)


@contextmanager
def _noting(protocol: Protocol, order: Order, report: Report, observer: Observer) -> Iterator[None]:
    """Put a protocol's failure in the report, so that the others go on."""
    try:
        yield
    except InapplicableError as error:
        if order.protocols:
            report.failed[protocol.name] = GaitbenchError(f"Can't score {protocol.name}: {error}.")
        else:
            report.skipped[protocol.name] = str(error)
            observer.say(f"  Skipping {protocol.name}: {error}.")
    except ModelError as error:
        debug = "" if order.workers == 0 else f" To debug it: {order.command(protocol)} --workers 0"
        failure = report.failed[protocol.name] = GaitbenchError(
            f"{error}\nFinished walks are kept.{debug}"
        )
        failure.__cause__ = error.__cause__
    except GaitbenchError as error:
        report.failed[protocol.name] = error
