"""Rankings, cached between clicks until the results in the database change."""

from collections.abc import Callable
from contextlib import suppress

import streamlit as st

from ...harness.errors import GaitbenchError
from ...harness.results.entries import Entry, load_entries
from ...harness.results.ranking import Ranking, rank
from ...harness.results.report.overview import Overview, load_overview, results_hash
from .controls import StaleLinkError

BOARDS_KEPT = 4
WATCH_SECONDS = 4


def ranking(board: str, by: str | None = None) -> Ranking:
    return _ranking(board, results_hash(board), by)


def overview() -> Overview:
    return _overview(results_hash())


@st.fragment(run_every=WATCH_SECONDS)
def watch(state: Callable[[], object], seen: object) -> None:
    """Draw the page again once `state` is no longer what was seen."""
    with suppress(GaitbenchError):  # If the database doesn't answer, the page stays.
        if state() != seen:
            st.rerun()


@st.cache_resource(max_entries=BOARDS_KEPT, show_spinner=False)
def _entries(board: str, state: str) -> list[Entry]:
    return load_entries(board=board)


@st.cache_resource(max_entries=BOARDS_KEPT, show_spinner="Ranking")
def _ranking(board: str, state: str, by: str | None) -> Ranking:
    if not (entries := _entries(board, state)):
        raise StaleLinkError("This board has no results now.")
    return rank(entries, by)


@st.cache_resource(max_entries=1, show_spinner="Reading every board")
def _overview(state: str) -> Overview:
    return load_overview()
