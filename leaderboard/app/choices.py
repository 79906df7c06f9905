"""The choices that several pages share: a board, and an entry on it."""

from collections import Counter
from collections.abc import Sequence

import streamlit as st

from ...harness.results.db.tables import Board
from ...harness.results.entries import Entry, title
from ...harness.results.ranking import Ranking
from ...harness.results.report.formatting import parameters_text
from . import cached, controls

_ON_ONE_BOARD = ("submission", "entries", "by", "set", "cost", "input", "preset")


def board_titles(boards: Sequence[Board]) -> dict[str, str]:
    """Return each board's title, with its id where two would read the same."""
    counts = Counter(map(title, boards))
    return {
        b.id: f"{title(b)}, board {b.id[:6]}" if counts[title(b)] > 1 else title(b) for b in boards
    }


def choose_board(boards: Sequence[Board]) -> Board:
    """Show the box that chooses a board. It starts at the choice on the previous page."""
    default = st.session_state.get("last-board") or min(boards, key=_default_order).id
    titles = board_titles(boards)
    key = controls.choose("Board", "board", titles, default=default, resets=_ON_ONE_BOARD)
    st.session_state["last-board"] = key
    return next(board for board in boards if board.id == key)


def _default_order(board: Board) -> tuple[bool, ...]:
    """Order the boards for the first visit: identification on real data with no leak is first."""
    kind = board.definition.get("kind")
    return board.leaky, kind != "identification", board.self_reported, board.synthetic


def entry_titles(ranking: Ranking) -> dict[str, str]:
    def described(entry: Entry) -> str:
        settings = parameters_text(entry.submission.parameters)[:60]
        return " · ".join(filter(None, [entry.submission.name, settings, entry.id]))

    return {entry.id: described(entry) for entry in ranking.entries}


def choose_entry(boards: Sequence[Board]) -> tuple[Ranking, Entry]:
    """Show the boxes that choose a board and an entry on it."""
    left, right = st.columns(2)
    with left:
        ranking = cached.ranking(choose_board(boards).id)
    default, titles = st.session_state.get("last-entry"), entry_titles(ranking)
    with right:
        key = controls.choose("Submission", "submission", titles, default=default, resets=["set"])
    st.session_state["last-entry"] = key
    return ranking, next(entry for entry in ranking.entries if entry.id == key)
