"""Exporting a folder: one table of all the boards, and each board's tables and plots."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...errors import GaitbenchError
from ...files.ownership import OwnedFolder
from ..db.tables import Board
from ..entries import Entry, by_board
from ..marks import mark_labels
from ..ranking import Ranking, rank
from .board_tables import ranking_table, scorecard_table
from .export_folder import FolderUpdate
from .formats import FORMATS, PAPER_FORMATS, as_csv
from .formatting import file_name
from .paper.plots import leaders_figures
from .paper.table import TableOptions, paper_table

SUMMARY = "summary"
"""The folder of the table that has every board."""
PARALLEL_ENTRIES = 5  # Fewer are plotted in the time that processes take to start.

Files = Iterator[tuple[str, str | bytes]]


def export(
    entries: Sequence[Entry],
    folder: Path,
    withdrawn: Sequence[Entry] = (),
    *,
    each_entry: bool = False,
) -> list[Path]:
    """Write the summary, and a folder for each board. They hold no frames and no embeddings.

    What an earlier export wrote for these boards, or for those of `withdrawn`, is replaced.
    """
    from ...process_pool import ProcessPool

    with tempfile.TemporaryDirectory() as name:
        draft, plotted = Path(name), []
        _write(draft / SUMMARY, _summary(entries))
        for own in by_board(entries):
            board = own[0].board
            title_part = file_name(" ".join([board.protocol, *mark_labels(board)]))
            place = draft / f"{title_part}-{board.id[:6]}"
            _write(place, _board_files(rank(own)))
            if each_entry:
                plotted += [(e, place / f"{file_name(e.label)}-{e.id}") for e in own]
        with ProcessPool() as pool:
            list(pool.map(_plot, plotted, parallel=len(plotted) >= PARALLEL_ENTRIES))
        boards = {entry.board.id: entry.board for entry in (*entries, *withdrawn)}
        earlier = [path for board in boards.values() for path in _board_folders(folder, board)]
        places = sorted({path.name for path in (*draft.iterdir(), *earlier)})
        updates = [FolderUpdate(folder / place, draft / place) for place in places]
        return [path for update in updates for path in update.apply()]


def _write(folder: Path, files: Files) -> None:
    folder.mkdir()
    for name, content in files:
        data = content.encode(errors="replace") if isinstance(content, str) else content
        (folder / name).write_bytes(data)


def _summary(entries: Sequence[Entry]) -> Files:
    """Yield what `gaitbench table` writes by default."""
    if entries:
        table = paper_table(entries, [own[0].board for own in by_board(entries)], TableOptions())
        yield from ((f"table.{suffix}", write(table)) for suffix, write in PAPER_FORMATS.items())


def _board_files(ranking: Ranking) -> Files:
    """Yield a board's ranking, its scorecard's tables, and its best models' curves together."""
    from .plots import PICTURES, as_svg

    layouts = {table.title: table for entry in ranking.entries[::-1] for table in entry.tables}
    tables = {title: scorecard_table(layout, ranking) for title, layout in layouts.items()}
    for title, table in (tables | {"ranking": ranking_table(ranking)}).items():
        for suffix, write in FORMATS.items():
            yield f"{file_name(title)}.{suffix}", write(table)
    costs = (
        {"submission": e.submission.name, "label": e.label, "id": e.id, **e.first.cost}
        for e in ranking.entries
    )
    yield "cost.csv", as_csv(list(costs))
    for name, figure in leaders_figures(ranking.entries).items():
        svg = as_svg(figure.panels)
        yield from ((f"{file_name(name)}-plot.{s}", PICTURES[s](svg)) for s in ("pdf", "png"))
        yield f"{file_name(name)}-plot.csv", as_csv(figure.records)


def _board_folders(folder: Path, board: Board) -> list[Path]:
    """Return where a board was exported before, under whichever marks it had then."""
    places = list(folder.glob(f"{file_name(board.protocol)}*-{board.id[:6]}/"))
    for place in places:
        if (place / "ranking.csv").exists() and not OwnedFolder(place).files():
            raise GaitbenchError(
                f"{place} holds tables that gaitbench has no record of, perhaps from version 0.1. "
                "Nothing was written. Move or delete that folder, and export again."
            )
    return places


def _plot(job: tuple[Entry, Path]) -> list[Path]:
    from .plots import write_plots

    return write_plots(*job, ("png", "pdf"))
