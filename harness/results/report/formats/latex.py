"""Tables as LaTeX, to be included in a paper."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from ..score_table import Cell, Column, ScoreTable
from .footnotes import Footnotes
from .latex_text import escaped

LINES_A_PAGE = 34
LONGEST_LINE = 56
"""A cell with more characters than this is wrapped."""
_ALIGNMENTS = {"score": "r@{}l", "rank": "r", "cost": "r"}
"""A score takes two columns, so that the digits line up whatever follows them."""


def latex(table: ScoreTable, key: str = "") -> str:
    """Return a float that shrinks to the page's width. A large table becomes several.

    With a `key` of letters, digits and hyphens, the paper can refer to it as `tab:KEY`.
    """
    footnotes, floats = Footnotes(table), list[str]()
    pages = list(_pages(table.rows))
    notes = [_raised(letter) + escaped(note) + r"\par" for letter, note in footnotes.lines()]
    for rows in pages:
        for part in _parts(replace(table, rows=rows)):
            has_scores = any(column.role == "score" for column in part.columns)
            lines = [
                r"\begin{table*}[tp]",
                r"\centering",
                rf"\caption{{{escaped(part.caption)}{' (Continued.)' if floats else ''}}}",
                *([rf"\label{{tab:{key}}}"] if key and not floats else []),
                r"\medskip",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                *_tabular(part, footnotes),
                r"}\par\smallskip",
                *([r"{\footnotesize\raggedright", *notes, "}"] if notes and has_scores else []),
                r"\end{table*}",
                *([r"\clearpage"] if len(pages) > 1 else []),  # LaTeX holds only a few floats.
            ]
            floats.append("\n".join(lines) + "\n")
    return "% Needs \\usepackage{booktabs,graphicx}.\n" + "".join(floats)


def _pages(rows: Sequence[list[Cell]]) -> Iterator[list[list[Cell]]]:
    page: list[list[Cell]] = []
    used = 0
    for row in rows:
        lines = max(len(cell.text) for cell in row) // LONGEST_LINE + 1
        if page and used + lines > LINES_A_PAGE:
            yield page
            page, used = [], 0
        page.append(row)
        used += lines
    yield page


def _parts(table: ScoreTable) -> Iterator[ScoreTable]:
    """Yield the columns up to the last score, and then the names with the other columns."""
    roles = [column.role for column in table.columns]
    after = len(roles) - roles[::-1].index("score")
    rows, chance = [row[:after] for row in table.rows], table.chance and table.chance[:after]
    yield replace(table, columns=table.columns[:after], rows=rows, chance=chance)
    if rest := table.columns[after:]:
        name = roles.index("name")
        rows = [[Cell(row[name].text), *row[after:]] for row in table.rows]
        yield ScoreTable("Details of each entry.", [table.columns[name], *rest], rows)


def _tabular(table: ScoreTable, footnotes: Footnotes) -> Iterator[str]:
    def line(row: Sequence[Cell]) -> str:
        cells = zip(table.columns, row, strict=True)
        texts = ((_score if c.role == "score" else _text)(cell, footnotes) for c, cell in cells)
        return " & ".join(texts) + r" \\"

    def heading(column: Column) -> str:
        text = _text(Cell(column.heading, () if column.group else column.marks), footnotes)
        return rf"\multicolumn{{2}}{{c}}{{{text}}}" if column.role == "score" else text

    alignment = "".join(_ALIGNMENTS.get(column.role, "l") for column in table.columns)
    yield rf"\begin{{tabular}}{{{alignment}}}"
    yield r"\toprule"
    if any(column.group for column in table.columns):
        yield from _groups(table.columns, footnotes)
    yield " & ".join(map(heading, table.columns)) + r" \\"
    yield r"\midrule"
    yield from map(line, table.rows)
    if table.chance:
        yield from (r"\midrule", line(table.chance))
    yield r"\bottomrule"
    yield r"\end{tabular}%"


def _groups(columns: Sequence[Column], footnotes: Footnotes) -> Iterator[str]:
    """Yield the upper headings, each over the columns of one board, and the rules below them."""
    headings, rules, start = [], [], 1
    for (group, marks), run in groupby(columns, lambda column: (column.group, column.marks)):
        span = sum(2 if column.role == "score" else 1 for column in run)
        heading = _text(Cell(group, marks), footnotes) if group else ""
        headings.append(rf"\multicolumn{{{span}}}{{c}}{{{heading}}}")
        if group:
            rules.append(rf"\cmidrule(lr){{{start}-{start + span - 1}}}")
        start += span
    yield " & ".join(headings) + r" \\"
    yield " ".join(rules)


def _score(cell: Cell, footnotes: Footnotes) -> str:
    value, after = escaped(cell.text), _raised(footnotes.letters(cell.marks))
    if cell.bold:
        value = rf"\textbf{{{value}}}"
    if uncertainty := cell.uncertainty(r"$\pm$"):
        after = rf"\ {{\footnotesize {uncertainty}}}{after}"
    return f"{value} & {after}".replace("-", "$-$")


def _text(cell: Cell, footnotes: Footnotes) -> str:
    text = rf"\textbf{{{escaped(cell.text)}}}" if cell.bold else escaped(cell.text)
    text += _raised(footnotes.letters(cell.marks))
    if len(cell.text) > LONGEST_LINE:
        return rf"\parbox[t]{{{LONGEST_LINE // 2}em}}{{\raggedright {text}\strut}}"
    return text


def _raised(letters: str) -> str:
    return rf"\textsuperscript{{{letters}}}" if letters else ""
