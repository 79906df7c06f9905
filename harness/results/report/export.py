"""Exporting boards as tables for a paper, in LaTeX, Markdown and CSV, with their plots."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...errors import GaitbenchError
from ...files.ownership import OwnedFolder
from ..db.tables import Board
from ..entries import Entry, by_board
from ..marks import mark_labels
from ..ranking import rank
from .board_tables import ranking_table, scorecard_table
from .export_folder import FolderUpdate
from .formats import FORMATS
from .formatting import file_name
from .score_table import ScoreTable

PARALLEL_ENTRIES = 5  # Fewer are plotted in the time that processes take to start.


def export(entries: Sequence[Entry], folder: Path, withdrawn: Sequence[Entry] = ()) -> list[Path]:
    """Write a folder for each board. It holds no frames and no embeddings.

    What an earlier export wrote for these boards, or for those of `withdrawn`, is replaced.
    """
    from ...process_pool import ProcessPool

    with tempfile.TemporaryDirectory() as name:
        draft, plotted = Path(name), []
        for own in by_board(entries):
            board = own[0].board
            title_part = file_name(" ".join([board.protocol, *mark_labels(board)]))
            place = draft / f"{title_part}-{board.id[:6]}"
            place.mkdir()
            for stem, exported in export_tables(own):
                for suffix, write in FORMATS.items():
                    path = place / f"{file_name(stem)}.{suffix}"
                    path.write_text(write(exported), encoding="utf-8", newline="")
            plotted += [(e, place / f"{file_name(e.submission.name)}-{e.id}") for e in own]
        with ProcessPool() as pool:
            list(pool.map(_plot, plotted, parallel=len(plotted) >= PARALLEL_ENTRIES))
        boards = {entry.board.id: entry.board for entry in (*entries, *withdrawn)}
        earlier = [path for board in boards.values() for path in _board_folders(folder, board)]
        places = sorted({path.name for path in (*draft.iterdir(), *earlier)})
        updates = [FolderUpdate(folder / place, draft / place) for place in places]
        return [path for update in updates for path in update.apply()]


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


def export_tables(entries: Sequence[Entry]) -> Iterator[tuple[str, ScoreTable]]:
    """Yield a board's ranking and each of its scorecard's tables, with their names."""
    ranking = rank(entries)
    yield "ranking", ranking_table(ranking)
    tables = {table.title: table for entry in ranking.entries[::-1] for table in entry.tables}
    for title, table in tables.items():
        yield title, scorecard_table(table, ranking)
