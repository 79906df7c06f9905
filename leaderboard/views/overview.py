"""The Overview page: each model's main score on each board."""

from collections.abc import Sequence

from markupsafe import Markup

from ...harness.results.db.tables import Board
from ...harness.results.marks import board_marks
from ...harness.results.report.formatting import number, parameters_text
from ...harness.results.report.overview import Overview, OverviewRow
from . import labels
from .blocks import Links, View
from .markup import aside, join, link, table, tag

HEADING = join(
    tag("h1", "Overview"),
    tag(
        "p.lede",
        "Each model's headline score on each board. Compare down a column, not along a row.",
    ),
)


def in_order(overview: Overview, boards: Sequence[Board], search: str = "") -> list[OverviewRow]:
    """Return the models that are on any of the boards: on the most first, then by name."""
    ids = {board.id for board in boards}
    found = [
        model
        for model in overview.models
        if ids & model.scores.keys()
        if all(word in _searched(model) for word in search.lower().split())
    ]
    return sorted(found, key=lambda model: -len(ids & model.scores.keys()))


def _searched(model: OverviewRow) -> str:
    ids = " ".join(dict.fromkeys(model.ids.values()))
    return f"{model.name} {ids} {parameters_text(model.parameters)}".lower()


def matrix(
    overview: Overview, boards: Sequence[Board], models: Sequence[OverviewRow], links: Links
) -> View:
    if not models:
        yield aside("No model fits these filters.")
        return
    boards = [board for board in boards if board.id in overview.metrics]
    best = {}
    for board in boards:
        pick = max if overview.scales[board.id].higher_is_better else min
        best[board.id] = pick(m.scores[board.id] for m in overview.models if board.id in m.scores)

    def cell(model: OverviewRow, board: str) -> Markup:
        if (value := model.scores.get(board)) is None:
            return tag("td", labels.gap())
        address = links("submission", board=board, submission=model.ids[board])
        scale = overview.scales[board]
        # A darker cell is a better score. Only a fraction has a known range to shade.
        share = (value if scale.higher_is_better else 1 - value) if scale.is_fraction else 0
        return tag(
            "td.shaded.best" if value == best[board] else "td.shaded",
            link(number(value, scale), address),
            style=f"--share:{45 * min(max(share, 0), 1):.0f}%",
        )

    header = [tag("th.name", "model"), *(_column(b, overview.metrics[b.id], links) for b in boards)]
    rows = (
        tag("tr", _name(model), (cell(model, b.id) for b in boards), data_search=_searched(model))
        for model in models
    )
    yield join(
        table(header, rows, "overview"),
        aside(
            "A dash is a gap: that model was not scored there, and no mean is taken across boards. "
            "Bold is a board's best score. Its own page says whether that lead is real."
        ),
    )


def _column(board: Board, metric: str, links: Links) -> Markup:
    dataset, _, name = board.protocol.partition("/")
    cautions = (tag("div", labels.mark_badge(mark)) for mark in board_marks(board))
    title = link(name, links("boards", board=board.id))
    return tag("th.wraps", tag("small", dataset), title, tag("small", metric), cautions)


def _name(model: OverviewRow) -> Markup:
    preset = str(model.parameters.get("preset", ""))
    name = tag("strong", model.name), " ", labels.preset_badge(preset)
    return tag("td.name", *name, labels.small_print(model.id, model.parameters))
