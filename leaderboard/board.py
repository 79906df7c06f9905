"""The page. Streamlit's labels are Markdown, so users' text goes only in tables and `st.text`."""

import pandas as pd
import streamlit as st

from ..harness.errors import GaitbenchError
from ..harness.results.entries import Entry, load_boards, load_entries, title
from ..harness.results.ranking import Ranking, rank
from ..harness.results.tables import Board
from ..harness.results.wording import figure
from .charts import heatmap, intervals

MOST_DRAWN = 25
MOST_MATRIX_ROWS = 40


def show() -> None:
    st.set_page_config("gaitbench", layout="wide")
    st.title("gaitbench")
    try:
        boards = {board.id: board for board in load_boards()}
    except GaitbenchError as error:
        st.text(str(error))
        return
    if not boards:
        st.info("There are no results yet. For a first one, run this and reload the page:")
        st.code("gaitbench submit gei", "bash")
        return
    board = boards[_choose_board(boards)]
    _describe(board)
    ranking = rank(load_entries(board=board.id))
    _show_ranking(ranking)
    _show_entry(ranking)


def _choose_board(boards: dict[str, Board]) -> str:
    ids, titles = list(boards), [title(board) for board in boards.values()]
    labels = {
        key: f"{text}, board {key[:6]}" if titles.count(text) > 1 else text
        for key, text in zip(ids, titles, strict=True)
    }
    if "board" not in st.session_state and st.query_params.get("board") in boards:
        st.session_state["board"] = st.query_params["board"]
    chosen: str = st.selectbox("Board", ids, format_func=labels.__getitem__, key="board")
    st.query_params["board"] = chosen
    return chosen


def _describe(board: Board) -> None:
    warnings = {
        "**Synthetic data.** Scores on generated people say little about real ones.": (
            board.synthetic
        ),
        "**Composed scenes.** Walks that were filmed apart are pasted together.": board.composed,
        "**Partial copy.** Scores on the whole data set will differ.": not board.complete,
        "**Leaky split.** Training and testing overlap, which inflates the scores.": board.leaky,
        "**Self-reported.** These outputs were made elsewhere.": board.self_reported,
    }
    if shown := [text for text, holds in warnings.items() if holds]:
        st.warning("\n\n".join(shown))
    st.text(board.description)
    with st.expander("Counts and leak audit"):
        st.dataframe(pd.DataFrame(board.counts).T, width="content")
        st.text("\n".join(board.audit))


def _show_ranking(ranking: Ranking) -> None:
    st.subheader("Ranking")
    st.caption(
        "Percentages, with 95% intervals. Rows are in order of the first score. A rank is one plus "
        "the number of entries that are significantly better, so entries marked = are tied."
    )
    pinned = {name: st.column_config.TextColumn(pinned=True) for name in ("rank", "submission")}
    st.dataframe(pd.DataFrame(ranking.rows()), hide_index=True, column_config=pinned)
    if notes := dict.fromkeys(note for entry in ranking.entries for note in entry.first.notes):
        st.text("\n".join(notes))
    st.altair_chart(intervals(ranking.entries[:MOST_DRAWN], ranking.metrics[0]))


def _show_entry(ranking: Ranking) -> None:
    st.subheader("One submission")
    entries = {entry.submission.id: entry for entry in ranking.entries}
    key = st.selectbox(
        "Submission",
        entries,
        format_func=lambda k: f"{entries[k].submission.name} ({entries[k].id})",
    )
    entry = entries[key]
    matrices = {m.title: m for m in entry.matrices if len(m.rows) <= MOST_MATRIX_ROWS}
    if matrices:
        name = st.selectbox("Matrix", matrices) if len(matrices) > 1 else next(iter(matrices))
        st.altair_chart(heatmap(matrices[name]), width="content")
    _show_tables(entry)
    st.caption("To redo it:")
    st.code(entry.first.command, None, wrap_lines=True)


def _show_tables(entry: Entry) -> None:
    for table in entry.tables:
        st.text(table.title)
        cells = [[figure(entry, metric) for metric in row] for row in table.rows.values()]
        st.dataframe(pd.DataFrame(cells, list(table.rows), table.columns))
