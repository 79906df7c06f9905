"""The Overview: every model's main score on every board, and a page of those as a table.

The scores are read without the results' large columns, so that only one page is read whole.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean
from typing import Any

from sqlmodel import col, func, select

from ...hashing import fingerprint
from ...metrics.scale import Scale
from ..db.database import transaction
from ..db.tables import Board, Result, Submission
from ..entries import LIVE, SHORT_ID, load_entries, stored_scale
from ..grouping import submission_groups
from ..naming import Configuration, load_configurations
from ..ranking import main_metrics
from .paper.rows import name_order
from .paper.table import Sort, TableOptions, paper_table
from .score_table import ScoreTable

MOST_BY_ID = 100
"""For more rows than this, whole boards are read."""


@dataclass(frozen=True)
class OverviewRow:
    """One configuration, with its main score on each board that it is on."""

    configuration: Configuration
    parameters: dict[str, Any]
    scores: dict[str, float] = field(default_factory=dict)
    """By board: the mean over seeds."""
    ids: dict[str, str] = field(default_factory=dict)
    """By board: the id of the model that was trained for it."""
    results: dict[str, list[str]] = field(default_factory=dict)
    """By board: the ids of its results."""

    @property
    def id(self) -> str:
        return self.configuration.key[:SHORT_ID]

    @property
    def name(self) -> str:
        return self.configuration.name


@dataclass(frozen=True)
class Overview:
    """The rows of the Overview page, and the metric of each of its columns."""

    models: list[OverviewRow]
    metrics: dict[str, str]
    """What each board ranks by."""
    scales: dict[str, Scale]
    """By board: the scale of that metric."""

    def rows(self, boards: Sequence[Board], sort: Sort = "name") -> list[OverviewRow]:
        """Return the models that are on any of the boards, by name or by their main scores."""
        rows = [model for model in self.models if any(b.id in model.scores for b in boards)]
        if sort == "score":
            rows.sort(key=lambda model: [self._best_first(model, board.id) for board in boards])
        return rows

    def table(
        self,
        boards: Sequence[Board],
        rows: Sequence[OverviewRow],
        options: TableOptions,
        span: slice = slice(None),
    ) -> ScoreTable:
        """Return a span of some rows as `gaitbench table` makes it. It must not be empty.

        Bold is the best of all `rows`, even where that one is on another page.
        """
        keys = [model.configuration.key for model in rows[span]]
        if options.metrics or options.conditions or len(keys) > MOST_BY_ID:
            chosen = {model.configuration.key for model in rows}
            loaded = (entry for board in boards for entry in load_entries(board=board.id))
            entries = [entry for entry in loaded if entry.configuration.key in chosen]
        else:
            ids = []
            for board in boards:
                # Of the rows on other pages, the best two decide what is bold.
                best = sorted(rows, key=partial(self._best_first, board=board.id))[:2]
                ids += [
                    key for row in (*best, *rows[span]) for key in row.results.get(board.id, [])
                ]
            entries = load_entries(results=ids)
        return paper_table(entries, boards, replace(options, sort="name"), keys)

    def _best_first(self, model: OverviewRow, board: str) -> float:
        if board not in model.scores:
            return float("inf")
        return -model.scores[board] if self.scales[board].higher_is_better else model.scores[board]


def results_hash() -> str:
    """Return a hash that changes when a result is added, withdrawn or restored. None is deleted."""
    with transaction() as session:
        withdrawn = session.exec(select(Result.id).where(col(Result.withdrawn)))
        return fingerprint(
            sorted(withdrawn), session.exec(select(func.count(col(Result.id)))).one()
        )


def ids_by_board(submission: str) -> dict[str, str]:
    """Return the boards that an id's submission is shown on, with its id on each."""
    groups = submission_groups()
    ids = [key for key, group in groups.items() if group == groups[submission]]
    query = select(Result.board_id, Result.submission_id)
    with transaction() as session:
        rows = session.exec(query.where(col(Result.submission_id).in_(ids), LIVE))
        return {board: key[:SHORT_ID] for board, key in rows}


def load_overview() -> Overview:
    query = select(Result.id, Result.board_id, Result.submission_id, Result.headline, Result.score)  # type: ignore[call-overload]
    with transaction() as session:
        rows = session.exec(query.where(LIVE).order_by(col(Result.created))).all()
        parameters = dict(session.exec(select(Submission.id, Submission.parameters)).all())
        configurations = load_configurations(session)
    seeds: dict[tuple[str, str], list[float]] = defaultdict(list)
    results: dict[tuple[str, str], list[str]] = defaultdict(list)
    metrics: dict[str, str] = {}
    read_whole = set()
    for result, board, submission, headline, score in rows:
        results[submission, board].append(result)
        # Where masks are beside boxes, for example, a board ranks by what all its entries have.
        if metrics.setdefault(board, headline[0]) != headline[0] or score is None:
            read_whole.add(board)
        else:
            seeds[submission, board].append(score)
    # Where some seeds have equal scores, the mean depends on whether they are identical runs.
    read_whole |= {board for (_, board), own in seeds.items() if 1 < len(set(own)) < len(own)}
    for board in read_whole:
        entries = load_entries(board=board)
        metrics[board] = main_metrics(entries)[0]
        for entry in entries:
            seeds[entry.submission.id, board] = [entry.estimate(metrics[board]).value]
    models: dict[str, OverviewRow] = {}
    for (key, board), scores in seeds.items():
        configuration = configurations[key, board]
        if (model := models.get(configuration.key)) is None:
            model = models[configuration.key] = OverviewRow(configuration, dict(parameters[key]))
        model.scores[board], model.ids[board] = fmean(scores), key[:SHORT_ID]
        model.results[board] = results[key, board]
    by_name = sorted(models.values(), key=lambda model: name_order(model.configuration))
    return Overview(by_name, metrics, _scales(metrics))


def _scales(metrics: dict[str, str]) -> dict[str, Scale]:
    scales = {}
    with transaction() as session:
        for board, metric in metrics.items():
            query = select(Result.scales).where(Result.board_id == board).limit(1)
            scales[board] = stored_scale(dict(session.exec(query).one()), metric)
    return scales
