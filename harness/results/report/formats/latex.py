"""Tables as LaTeX, for `\\input` in a paper."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from ..score_table import Cell, Column, ScoreTable
from .footnotes import Footnotes
from .latex_text import escaped

ROWS_A_PAGE = 36
LONGEST_LINE = 44
"""A cell with more characters than this is wrapped."""


def latex(table: ScoreTable) -> str:
    """Return a float that shrinks to the page's width. A long table becomes several."""
    footnotes = Footnotes(table)
    floats = []
    for start in range(0, len(table.rows), ROWS_A_PAGE):
        caption = escaped(table.caption) + (" (Continued.)" if start else "")
        notes = (_raised(key) + escaped(note) + r"\par" for key, note in footnotes.lines())
        lines = [
            r"\begin{table*}[tp]",
            r"\centering",
            rf"\caption{{{caption}}}",
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *_tabular(table, table.rows[start : start + ROWS_A_PAGE], footnotes),
            r"}\par\smallskip",
            r"{\footnotesize\raggedright",
            *notes,
            "}",
            r"\end{table*}",
        ]
        floats.append("\n".join(lines) + "\n")
    return "% Needs \\usepackage{booktabs,graphicx}.\n" + "\\clearpage\n".join(floats)


def _tabular(
    table: ScoreTable, rows: Sequence[Sequence[Cell]], footnotes: Footnotes
) -> Iterator[str]:
    def line(cells: Iterable[Cell]) -> str:
        return " & ".join(_cell(cell, footnotes) for cell in cells) + r" \\"

    alignment = "".join("r" if c.role in ("score", "rank") else "l" for c in table.columns)
    yield rf"\begin{{tabular}}{{{alignment}}}"
    yield r"\toprule"
    if any(column.group for column in table.columns):
        yield from _groups(table.columns, footnotes)
    yield line(Cell(c.heading, () if c.group else c.marks) for c in table.columns)
    yield r"\midrule"
    yield from map(line, rows)
    if table.chance:
        yield from (r"\midrule", line(table.chance))
    yield r"\bottomrule"
    yield r"\end{tabular}%"


def _groups(columns: Sequence[Column], footnotes: Footnotes) -> Iterator[str]:
    """Yield the upper headings, each over the columns of one board, and the rules below them."""
    headings, rules, start = [], [], 1
    for (group, marks), run in groupby(columns, lambda column: (column.group, column.marks)):
        span = len(list(run))
        heading = _cell(Cell(group, marks), footnotes) if group else ""
        headings.append(rf"\multicolumn{{{span}}}{{c}}{{{heading}}}")
        if group:
            rules.append(rf"\cmidrule(lr){{{start}-{start + span - 1}}}")
        start += span
    yield " & ".join(headings) + r" \\"
    yield " ".join(rules)


def _cell(cell: Cell, footnotes: Footnotes) -> str:
    text = _minus(cell.text) if cell.metric else escaped(cell.text)
    if cell.bold:
        text = rf"\textbf{{{text}}}"
    if uncertainty := cell.uncertainty(r"$\pm$"):
        text += rf" {{\footnotesize {_minus(uncertainty)}}}"
    text += _raised(footnotes.letters(cell.marks))
    if len(cell.text) > LONGEST_LINE:
        return rf"\parbox[t]{{{LONGEST_LINE // 2}em}}{{\raggedright {text}\strut}}"
    return text


def _minus(numbers: str) -> str:
    return numbers.replace("-", "$-$")


def _raised(letters: str) -> str:
    return rf"\textsuperscript{{{letters}}}" if letters else ""
