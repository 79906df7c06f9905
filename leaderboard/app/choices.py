"""The choices that several pages share: a board, and an entry on it."""

from collections import Counter
from collections.abc import Sequence

import streamlit as st
from sqlmodel import col, select

from ...harness.results.db.database import transaction
from ...harness.results.db.tables import Board, Result
from ...harness.results.entries import LIVE, Entry, title
from ...harness.results.ranking import Ranking
from . import cached, controls
from .controls import StaleLinkError

SHORTEST_ID = 4
_ON_ONE_BOARD = ("submission", "entries", "by", "set", "plot", "input", "preset")


def board_titles(boards: Sequence[Board]) -> dict[str, str]:
    """Return each board's title, with its id where two would read the same."""
    counts = Counter(map(title, boards))
    return {
        b.id: f"{title(b)}, board {b.id[:6]}" if counts[title(b)] > 1 else title(b) for b in boards
    }


def complete_link(boards: Sequence[Board]) -> None:
    """Put a board's whole id into a link that has its start, its protocol, or only an entry."""
    asked, entry = st.query_params.get("board"), st.query_params.get("submission")
    if asked and len(asked) >= SHORTEST_ID:
        fitting = [b for b in boards if b.id.startswith(asked) or b.protocol == asked]
        if len(fitting) > 1 and asked not in (board.id for board in fitting):
            listed = "; ".join(f"{board.id[:6]} is {title(board)}" for board in fitting)
            raise StaleLinkError(
                f"Several boards fit {asked}: {listed}.", "Put one's id in the link."
            )
    else:
        own = _boards_of(entry) if entry and not asked else ()
        fitting = sorted((board for board in boards if board.id in own), key=_default_order)[:1]
    if len(fitting) == 1 and fitting[0].id != asked:
        st.query_params["board"] = fitting[0].id


def _boards_of(entry: str) -> set[str]:
    theirs = col(Result.submission_id).startswith(entry, autoescape=True)
    with transaction() as session:
        return set(session.exec(select(Result.board_id).where(theirs, LIVE)))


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
    return {entry.id: f"{entry.label} · {entry.id}" for entry in ranking.entries}


def choose_metric(label: str, ranking: Ranking, entries: Sequence[Entry]) -> str:
    """Show the box that chooses one of the metrics that all the entries have."""
    shared = set.intersection(*(set(r.metrics) for entry in entries for r in entry.results))
    metrics = {name: name for name in (*ranking.metrics, *entries[0].names) if name in shared}
    by = controls.choose_option(label, "by", metrics, width=None)
    if by not in metrics:
        raise StaleLinkError(
            f"This link's metric, {by}, is not one that all these entries have.", "Pick another."
        )
    return by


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
