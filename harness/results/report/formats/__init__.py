"""Writing a `ScoreTable` as CSV, Markdown or LaTeX. A user's text stays text in each."""

from collections.abc import Callable

from ..score_table import ScoreTable
from .csv_text import as_csv, long_csv, wide_csv
from .latex import latex
from .markdown import markdown

__all__ = ["FORMATS", "PAPER_FORMATS", "as_csv"]

FORMATS: dict[str, Callable[[ScoreTable], str]] = {"csv": long_csv, "md": markdown, "tex": latex}
"""The writers of a board's tables, by the file's suffix."""
PAPER_FORMATS = FORMATS | {"csv": wide_csv}
"""The writers of a table of models by boards, whose CSV has the same rows and columns."""
