"""Choosing the boards and metrics of a table or a plot. A column has one of each."""

from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from ....errors import GaitbenchError
from ...db.tables import Board
from ...entries import Entry
from ...marks import board_marks
from ...ranking import main_metrics
from ..score_table import Column
from .rows import Model, fitting, listed


def entries_on(board: Board, models: Sequence[Model]) -> list[Entry]:
    return [model.entries[board.id] for model in models if board.id in model.entries]


def board_headings(boards: Sequence[Board], labels: Mapping[str, str]) -> dict[str, str]:
    """Return each board's heading by its id. Boards that would read the same also show that id."""
    names = {board.id: labels.get(board.protocol, board.protocol) for board in boards}
    counts = Counter(names.values())
    return {key: f"{n}, board {key[:6]}" if counts[n] > 1 else n for key, n in names.items()}


def score_columns(
    boards: Sequence[Board],
    models: Sequence[Model],
    metrics: Sequence[str],
    labels: Mapping[str, str],
    *,
    conditions: bool = False,
) -> list[Column]:
    """Return each board's main metric, all its headline metrics, or those that fit `metrics`."""
    scored = {board.id: own for board in boards if (own := entries_on(board, models))}
    boards = [board for board in boards if board.id in scored]
    headings, columns = board_headings(boards, labels), []
    names = {key: _metric_names(own) if metrics else [] for key, own in scored.items()}
    every = list(dict.fromkeys(name for own in names.values() for name in own))
    for pattern in metrics:
        if not _fitting_metrics(every, pattern):
            choices = listed(sorted(every, key=lambda name: name.count("/")))
            raise GaitbenchError(f"These results have no metric {pattern!r}. They have:{choices}")
    for board in boards:
        own, headline = scored[board.id], main_metrics(scored[board.id])
        chosen = [name for each in metrics for name in _fitting_metrics(names[board.id], each)]
        if conditions:  # Papers put the mean last.
            chosen = sorted(headline, key=lambda name: name.endswith("/mean")) + chosen
        for metric in dict.fromkeys(chosen if metrics or conditions else headline[:1]):
            scale = next(entry for entry in own if entry.has(metric)).scale(metric)
            heading = labels.get(metric, metric)
            heading += "" if scale.is_fraction else f" ({scale.unit})"
            heading += "" if scale.higher_is_better else " \N{DOWNWARDS ARROW}"
            group, marks = headings[board.id], board_marks(board)
            columns.append(Column(heading, "score", group, marks, board, metric))
    for title, count in Counter(column.title for column in columns).items():
        if count > 1:
            raise GaitbenchError(f"{count} columns have the label {title!r}. Give each its own.")
    return columns


def _metric_names(entries: Sequence[Entry]) -> list[str]:
    return list(dict.fromkeys(name for entry in entries for name in entry.names))


def _fitting_metrics(names: Sequence[str], pattern: str) -> list[str]:
    """Return the names that fit a pattern, in which a `*` stays within one piece of a name.

    `map` stands for `map/*` if there is no `map`.
    """

    def fits(name: str, pieces: list[str]) -> bool:
        own = name.lower().split("/")
        return len(own) == len(pieces) and all(map(fnmatchcase, own, pieces))

    pieces = pattern.lower().split("/")
    return [n for n in names if fits(n, pieces)] or [n for n in names if fits(n, [*pieces, "*"])]


def check_labels(labels: Mapping[str, str], models: Sequence[Model], others: Sequence[str]) -> None:
    """Refuse a label for something that is not shown, since its key must be a mistake."""
    for key in labels:
        if key not in others and not fitting(models, key):
            names = listed([*dict.fromkeys(others), *(m.configuration.label for m in models)])
            raise GaitbenchError(f"There is no {key!r} here to label. There are:{names}")


def check_parameters(parameters: Sequence[str], models: Sequence[Model]) -> None:
    known = list(dict.fromkeys(name for m in models for name in m.first.submission.parameters))
    for name in parameters:
        if name not in known:
            choices = f"They have:{listed(known)}" if known else "They have no parameters."
            raise GaitbenchError(f"None of these models has the parameter {name!r}. {choices}")
