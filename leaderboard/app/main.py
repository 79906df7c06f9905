"""The app's navigation, and its welcome page for a home with no results."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import streamlit as st

from ...harness.results.db.tables import Board
from ...harness.results.entries import load_boards
from ...harness.results.report.overview import results_hash
from ...harness.results.report.publishing import public_row
from ..privacy import has_page, is_public
from ..views.blocks import STYLE
from ..views.markup import tag
from ..views.welcome import welcome
from . import cached, pages
from .choices import complete_link
from .drawing import draw, errors_as_notices
from .overview_page import show_overview

_ICON = Path(__file__).parents[1] / "views" / "icon.svg"
_SCRIPT = Path(__file__).with_name("app.js").read_text()
_PAGES = {
    "Boards": pages.show_board,
    "Overview": show_overview,
    "Submission": pages.show_submission,
    "Compare": pages.show_comparison,
    "Failures": pages.show_failures,
    "Protocols": pages.show_protocols,
}


def show() -> None:
    listed = [
        st.Page(partial(_show_results_page, page), title=title, url_path=title.lower())
        for title, page in _PAGES.items()
        if has_page(title.lower())
    ]
    if has_page("runs"):
        listed.append(st.Page(pages.show_runs, title="Runs", url_path="runs"))
    page = st.navigation(listed, position="top")
    st.set_page_config(f"{page.title} · gaitbench", _ICON, layout="wide")
    st.logo(Path(__file__).with_name("logo.svg"), size="medium")
    st.html(STYLE)
    st.html(Path(__file__).with_name("app.css"))
    paths = json.dumps([f"./{each.url_path}" for each in listed])
    st.html(f"<script>({_SCRIPT})({paths})</script>", unsafe_allow_javascript=True)
    with errors_as_notices():
        page.run()


def _show_results_page(page: Callable[[list[Board]], None]) -> None:
    # Taken before the page reads anything, so that no change can fall between the two.
    seen = results_hash()
    with errors_as_notices():
        if boards := load_boards():
            complete_link(boards)
            page(list(map(_public_board, boards)) if is_public() else boards)
        else:
            draw([tag("h1", "No results yet")] if is_public() else welcome())
    cached.watch(seen)


def _public_board(board: Board) -> Board:
    """Return a board without its audit's findings, which name test walks and subjects."""
    shown = public_row(board)
    shown.audit = ["Only the data's owner can read it."]
    return shown
