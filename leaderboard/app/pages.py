"""Each page: its controls, and the view that they choose."""

import streamlit as st

from ...harness.results.attempts import load_attempts, load_output
from ...harness.results.db.tables import Board
from ...harness.results.misses import from_outcomes
from ...harness.results.report.overview import ids_by_board
from ..privacy import is_public, shows_frames
from ..views import (
    comparison,
    failures,
    model_plots,
    protocols,
    runs,
    standings,
    submission,
)
from ..views.markup import aside, tag
from . import cached, controls
from .choices import board_titles, choose_board, choose_entry, choose_metric, entry_titles
from .controls import StaleLinkError, links
from .drawing import draw, errors_as_notices
from .mlflow_links import mlflow_links

ROWS_A_PAGE = 50
MISSES_A_PAGE = 8
MOST_COMPARED = 6
MOST_RUNS = 2000


def _any_of(values: set[str]) -> dict[str, str]:
    return {"": "Any"} | {value: value for value in sorted(values - {""})}


def show_board(boards: list[Board]) -> None:
    left, right = st.columns([3, 1])
    with left:
        board = choose_board(boards)
    ranking = cached.ranking(board.id)
    entries = ranking.entries
    with right:
        by = choose_metric("Rank by", ranking, entries)
    if by != ranking.metrics[0]:
        ranking = cached.ranking(board.id, by)
    draw(standings.introduction(ranking, links))
    with st.container(horizontal=True):
        filters = standings.Filters(
            controls.search("Name, paper or setting"),
            controls.choose_option(
                "Input", "input", _any_of({i for e in entries for i in e.inputs})
            ),
            controls.choose_option("Training", "training", {"": "Any"} | standings.TRAININGS),
            controls.choose_option(
                "Preset", "preset", _any_of({entry.preset for entry in entries})
            ),
        )
    shown = ranking.only(filters)
    count = len(shown.entries)
    # Above the table, where a filter doesn't move them.
    draw(standings.downloads(shown))
    draw(standings.ranked_table(shown, links, controls.page_slice(count, ROWS_A_PAGE)))
    controls.pagination(count, ROWS_A_PAGE)
    if count < len(entries):
        draw([aside(f"Showing {count:,} of {len(entries):,} entries.")])
    draw(standings.appendix(ranking))


def show_submission(boards: list[Board]) -> None:
    ranking, entry = choose_entry(boards)
    draw(submission.scores(entry, ranking, links))
    ids = ids_by_board(entry.submission.id)
    elsewhere = [(board, ids[board.id]) for board in boards if board.id in ids]
    mlflow = None if is_public() else mlflow_links(entry)
    draw(submission.provenance(entry, elsewhere, links, mlflow, published=is_public()))


def show_comparison(boards: list[Board]) -> None:
    left, right = st.columns([3, 1])
    with left:
        ranking = cached.ranking(choose_board(boards).id)
    entries, titles = {entry.id: entry for entry in ranking.entries}, entry_titles(ranking)
    label = "Entries (the first is the baseline)"
    keys = controls.choose_several(label, "entries", titles, list(entries)[1::-1], MOST_COMPARED)
    if len(chosen := [entries[key] for key in keys]) > 1:
        with right:
            by = choose_metric("Compare on", ranking, chosen)
        draw(comparison.comparison(chosen, links, by))
        if curves := model_plots.curves_of(chosen):
            draw([tag("h2", "Curves")])
            name = controls.choose_known("Curve", "plot", curves)
            draw(model_plots.together(name, chosen))
    else:
        alone = "This board has one entry, so there is nothing to compare it with."
        draw([tag("h1", "Compare"), aside("Pick two or more." if len(entries) > 1 else alone)])


def show_failures(boards: list[Board]) -> None:
    _, entry = choose_entry(boards)
    outcomes = entry.outcomes()
    missed = failures.missed_probes(outcomes)
    draw(failures.summary(entry, outcomes, missed, links))
    if not missed:
        return
    sets = sorted({row["set"] for row in missed} - {""})
    with st.container(horizontal=True):
        search = controls.search("A subject, view, scene or frame")
        chosen = controls.choose_option("Probe set", "set", _any_of(set(sets)))
    draw(failures.terms(entry, sets))
    fits = failures.Filter(search, chosen)
    misses = failures.interleave(list(filter(fits.example, from_outcomes(outcomes))))
    shown = misses[controls.page_slice(len(misses), MISSES_A_PAGE)]
    draw(failures.examples(entry, shown, frames=shows_frames(st.context.headers)))
    controls.pagination(len(misses), MISSES_A_PAGE)
    draw(failures.listing(list(filter(fits.probe, missed))))


def show_protocols(boards: list[Board]) -> None:
    chosen = controls.choose_option("Board", "board", {"": "All"} | board_titles(boards), width=480)
    if not (shown := [board for board in boards if chosen in ("", board.id)]):
        raise StaleLinkError(f"This link's board, {chosen}, is not here.")
    draw(protocols.protocols(shown, links))


def show_runs() -> None:
    draw([tag("h1", "Runs")])
    st.fragment(_runs, run_every=cached.WATCH_SECONDS)()


@errors_as_notices()
def _runs() -> None:
    attempts = load_attempts(most=MOST_RUNS)
    if key := st.query_params.get("run"):
        found = [attempt for attempt in attempts if attempt.id == key]
        absent = [aside(f"This link's run, {key}, is not among the latest.")]
        draw(runs.one_run(found[0], load_output(key), links) if found else absent)
        return
    if not attempts:
        draw([aside("Nothing has been run here yet. A submission is listed as it is scored.")])
        return
    with st.container(horizontal=True):
        search = controls.search("A submission's name").strip().lower()
        state = controls.choose_option("State", "state", _any_of({each.state for each in attempts}))
    attempts = [a for a in attempts if state in ("", a.state) and search in a.name.lower()]
    attempts.sort(key=runs.has_ended)
    draw(runs.runs(attempts[controls.page_slice(len(attempts), ROWS_A_PAGE)], links))
    controls.pagination(len(attempts), ROWS_A_PAGE)
