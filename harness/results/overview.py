"""Quick looks across all results, which read none of their bulk."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from sqlmodel import col, select

from ..hashing import fingerprint
from .database import transaction
from .entries import LIVE, SHORT_ID, load_entries
from .ranking import rank
from .tables import Result, Submission


@dataclass(frozen=True)
class Model:
    id: str
    name: str
    parameters: dict[str, Any]
    scores: dict[str, float]
    """By board: the mean over seeds."""


@dataclass(frozen=True)
class Overview:
    models: list[Model]
    metrics: dict[str, str]
    """What each board ranks by."""


def stamp(board: str | None = None) -> str:
    """Return a hash that changes when a result is added, replaced, withdrawn or restored."""
    query = select(Result.id, Result.withdrawn)
    with transaction() as session:
        rows = session.exec(query if board is None else query.where(Result.board_id == board))
        return fingerprint(sorted(map(tuple, rows)))


def boards_of(submission: str) -> set[str]:
    query = select(Result.board_id).where(Result.submission_id == submission, LIVE)
    with transaction() as session:
        return set(session.exec(query))


def load_overview() -> Overview:
    query = select(Result.board_id, Result.submission_id, Result.headline, Result.score)
    with transaction() as session:
        rows = session.exec(query.where(LIVE)).all()
        listed = select(Submission.id, Submission.name, Submission.parameters)
        submissions = session.exec(listed.order_by(col(Submission.name))).all()
    seeds: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    metrics: dict[str, str] = {}
    mixed = set()
    for board, submission, headline, score in rows:
        if metrics.setdefault(board, headline[0]) != headline[0] or score is None:
            mixed.add(board)
        else:
            seeds[submission][board].append(score)
    # Such as masks beside boxes: the board ranks by a metric that all its entries have.
    for board in mixed:
        ranking = rank(load_entries(board=board))
        metrics[board] = ranking.metrics[0]
        for entry in ranking.entries:
            seeds[entry.submission.id][board] = [entry.estimate(metrics[board]).value]
    models = [
        Model(key[:SHORT_ID], name, dict(parameters), {b: fmean(s) for b, s in seeds[key].items()})
        for key, name, parameters in submissions
        if key in seeds
    ]
    return Overview(models, metrics)
