"""Every submission's main score on every board, read without the results' large columns."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from sqlmodel import col, select

from ...hashing import fingerprint
from ...metrics.scale import Scale
from ..db.database import transaction
from ..db.tables import Result, Submission
from ..entries import LIVE, SHORT_ID, load_entries, stored_scale
from ..grouping import submission_groups
from ..ranking import rank


@dataclass(frozen=True)
class OverviewRow:
    """One submission, with its main score on each board that it is on."""

    id: str
    name: str
    parameters: dict[str, Any]
    scores: dict[str, float]
    """By board: the mean over seeds."""
    ids: dict[str, str]
    """By board: the id of the model that was trained for it."""


@dataclass(frozen=True)
class Overview:
    """The rows of the Overview page, and the metric of each of its columns."""

    models: list[OverviewRow]
    metrics: dict[str, str]
    """What each board ranks by."""
    scales: dict[str, Scale]
    """By board: the scale of that metric."""


def results_hash(board: str | None = None) -> str:
    """Return a hash that changes when a result is added, withdrawn or restored."""
    query = select(Result.id, Result.withdrawn)
    with transaction() as session:
        rows = session.exec(query if board is None else query.where(Result.board_id == board))
        return fingerprint(sorted(map(tuple, rows)))


def ids_by_board(submission: str) -> dict[str, str]:
    """Return the boards that an id's submission is shown on, with its id on each."""
    groups = submission_groups()
    ids = [key for key, group in groups.items() if group == groups[submission]]
    query = select(Result.board_id, Result.submission_id)
    with transaction() as session:
        rows = session.exec(query.where(col(Result.submission_id).in_(ids), LIVE))
        return {board: key[:SHORT_ID] for board, key in rows}


def load_overview() -> Overview:
    query = select(Result.board_id, Result.submission_id, Result.headline, Result.score)
    with transaction() as session:
        rows = session.exec(query.where(LIVE).order_by(col(Result.created))).all()
        listed = select(Submission.id, Submission.name, Submission.parameters)
        submissions = {key: (name, parameters) for key, name, parameters in session.exec(listed)}
    seeds: dict[tuple[str, str], list[float]] = defaultdict(list)
    metrics: dict[str, str] = {}
    needs_ranking = set()
    for board, submission, headline, score in rows:
        if metrics.setdefault(board, headline[0]) != headline[0] or score is None:
            needs_ranking.add(
                board
            )  # Such as masks beside boxes: it ranks by what all entries have.
        else:
            seeds[submission, board].append(score)
    for (_, board), scores in seeds.items():
        if 1 < len(set(scores)) < len(scores):
            needs_ranking.add(
                board
            )  # The mean depends on whether the equal seeds are identical runs.
    for board in needs_ranking:
        ranking = rank(load_entries(board=board))
        metrics[board] = ranking.metrics[0]
        for entry in ranking.entries:
            seeds[entry.submission.id, board] = [entry.estimate(metrics[board]).value]
    groups = submission_groups()
    models: dict[str, OverviewRow] = {}
    for (key, board), scores in seeds.items():
        name, parameters = submissions[key]
        model = models.setdefault(
            groups[key], OverviewRow(key[:SHORT_ID], name, dict(parameters), {}, {})
        )
        model.scores[board], model.ids[board] = fmean(scores), key[:SHORT_ID]
    by_name = sorted(models.values(), key=lambda model: model.name)
    return Overview(by_name, metrics, _scales(metrics))


def _scales(metrics: dict[str, str]) -> dict[str, Scale]:
    scales = {}
    with transaction() as session:
        for board, metric in metrics.items():
            query = select(Result.scales).where(Result.board_id == board).limit(1)
            scales[board] = stored_scale(dict(session.exec(query).one()), metric)
    return scales
