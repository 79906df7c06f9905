"""Rankings, cached between clicks until the results in the database change."""

from contextlib import suppress

import streamlit as st
from sqlmodel import select

from ...harness.errors import GaitbenchError
from ...harness.results.db.database import transaction
from ...harness.results.db.tables import Result
from ...harness.results.entries import LIVE, Entry, load_entries
from ...harness.results.ranking import Ranking, rank
from ...harness.results.report.overview import Overview, load_overview, results_hash
from ...harness.results.report.publishing import public_entry
from ..privacy import is_public
from .controls import StaleLinkError

BOARDS_KEPT = 4
WATCH_SECONDS = 4


def ranking(board: str, by: str | None = None) -> Ranking:
    # A result on another board may change the names on this one.
    return _ranking(board, results_hash(), by)


def overview() -> Overview:
    return _overview(results_hash())


@st.cache_resource(ttl=60, show_spinner=False)
def metric_groups(board: str) -> list[str]:
    """Return the first pieces of the names of a board's metrics, such as `map` for `map/nm`."""
    query = select(Result.metrics).where(Result.board_id == board, LIVE).limit(1)
    with transaction() as session:
        names = session.exec(query).first() or {}
    return list(dict.fromkeys(name.partition("/")[0] for name in names))


@st.fragment(run_every=WATCH_SECONDS)
def watch(seen: str) -> None:
    """Draw the page again once the results no longer have the hash that was seen."""
    with suppress(GaitbenchError):  # If the database doesn't answer, the page stays.
        if results_hash() != seen:
            st.rerun()


@st.cache_resource(max_entries=BOARDS_KEPT, show_spinner=False)
def _entries(board: str, state: str) -> list[Entry]:
    entries = load_entries(board=board)
    return [public_entry(entry, entry.board) for entry in entries] if is_public() else entries


@st.cache_resource(max_entries=BOARDS_KEPT, show_spinner="Ranking")
def _ranking(board: str, state: str, by: str | None) -> Ranking:
    if not (entries := _entries(board, state)):
        raise StaleLinkError("This board has no results now.")
    return rank(entries, by)


@st.cache_resource(max_entries=1, show_spinner="Reading every board")
def _overview(state: str) -> Overview:
    return load_overview()
