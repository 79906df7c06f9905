"""The Overview page: the controls of the paper's table, and of the plots below it."""

import shlex
from collections.abc import Sequence
from functools import partial

import streamlit as st

from ...harness.results.db.tables import Board
from ...harness.results.report.overview import OverviewRow
from ...harness.results.report.paper.table import Sort, TableOptions
from ..views import frontier, model_plots, overview
from ..views.blocks import Code, Expander
from ..views.markup import aside, tag
from . import cached, controls
from .choices import board_titles, choose_board
from .controls import links
from .drawing import draw

ROWS_A_PAGE = 50
MOST_IN_A_COMMAND = 20
_ORDERS: dict[Sort, str] = {"name": "By name", "score": "By score"}


def show_overview(boards: list[Board]) -> None:
    draw([overview.HEADING])
    models = _show_table(boards)
    draw([tag("h2", "Models together")])
    _show_plot(boards, {model.configuration.key for model in models})


def _show_table(boards: Sequence[Board]) -> list[OverviewRow]:
    """Show the table with its controls, and return the models that they choose."""
    everything, by_id = cached.overview(), {board.id: board for board in boards}
    left, right = st.columns(2)
    with left:
        keys = controls.choose_several("Boards, in order", "boards", board_titles(boards))
    chosen = [by_id[key] for key in keys] or list(boards)
    labels = {model.id: model.configuration.label for model in everything.models}
    with right:
        picked = controls.choose_several("Models, in order", "models", labels)
    with st.container(horizontal=True):
        search = controls.search("Name or setting")
        options = _choose_options(chosen)
    on_boards = everything.rows(chosen, options.sort)
    rows = [m for m in on_boards if (not picked or m.id in picked) and overview.fits(m, search)]
    if picked and options.sort == "name":
        rows.sort(key=lambda model: picked.index(model.id))
    if not rows:
        draw([aside("No model fits these filters.")])
        return rows
    table = partial(everything.table, chosen, rows, options)
    scores = table(controls.page_slice(len(rows), ROWS_A_PAGE))
    draw(overview.downloads(table))
    draw(overview.paper_table(scores, links))
    controls.pagination(len(rows), ROWS_A_PAGE)
    named = rows if picked or search else []
    if len(named) <= MOST_IN_A_COMMAND:
        advice = aside("Add --label to rename rows and columns. For more: gaitbench table --help")
        command = Code(_command(chosen if keys else [], named, options))
        draw([Expander("The command for this table", [command, advice])])
    return rows


def _choose_options(boards: Sequence[Board]) -> TableOptions:
    metrics = {name: name for board in boards for name in cached.metric_groups(board.id)}
    columns = controls.choose_option("Columns", "columns", overview.COLUMNS | metrics)
    return TableOptions(
        metrics=[] if columns in overview.COLUMNS else [columns],
        conditions=columns == "conditions",
        uncertainty=controls.choose_known("Below a score", "below", overview.UNCERTAINTIES),
        sort=controls.choose_known("Order", "order", _ORDERS),
        chance=bool(controls.choose_option("Chance level", "chance", {"": "Hide", "1": "Show"})),
    )


def _command(boards: Sequence[Board], models: Sequence[OverviewRow], options: TableOptions) -> str:
    values = {
        "-p": dict.fromkeys(board.protocol for board in boards),
        "--model": [next(iter(model.ids.values())) for model in models],
        "--metric": options.metrics,
        "--uncertainty": {options.uncertainty} - {"interval"},
        "--sort": {options.sort} - {"name"},
    }
    words = [word for flag, own in values.items() for value in own for word in (flag, value)]
    words += [flag for flag in ("--conditions", "--chance") if getattr(options, flag[2:])]
    return shlex.join(["gaitbench", "table", "table.tex", *words])


def _show_plot(boards: Sequence[Board], models: set[str]) -> None:
    left, right = st.columns([2, 1])
    with left:
        whole = cached.ranking(choose_board(boards).id)
    ranking = whole.only(lambda entry: entry.configuration.key in models)
    entries = ranking.entries
    costs = {key: f"Score against cost: {name}" for key, name in frontier.costs_of(entries).items()}
    plots = model_plots.curves_of(entries) | model_plots.ablations_of(entries) | costs
    if not plots:
        draw([aside("The models in the table have nothing to plot on this board.")])
        return
    with right:
        name = controls.choose_option("Plot", "plot", plots, width=None)
    if name in costs:
        draw(frontier.against_cost(ranking, name))
    elif name in plots:
        draw(model_plots.together(name, entries))
    else:
        draw([aside("The models in the table have no such plot on this board.")])
