"""The Protocols page: each board's definition, counts and leak audit."""

from collections.abc import Sequence
from typing import Any

from markupsafe import Markup

from ...harness.results.db.tables import Board
from . import labels
from .blocks import Links, View
from .markup import aside, facts, grid, join, link, tag


def protocols(boards: Sequence[Board], links: Links) -> View:
    yield join(
        tag("h1", "Protocols"),
        tag(
            "p.lede",
            "A board is one version of one protocol on one set of walks. These have results. ",
            "To list those that have none yet, run ",
            tag("code", "gaitbench protocols"),
            ".",
        ),
        (_protocol(board, links) for board in boards),
    )


def _protocol(board: Board, links: Links) -> Markup:
    columns = list(dict.fromkeys(key for side in board.sides.values() for key in side))
    rows = [
        [side, *(f"{counts[key]:,}" if counts.get(key) else labels.gap("None") for key in columns)]
        for side, counts in board.sides.items()
    ]
    definition = {key.replace("_", " "): _words(value) for key, value in board.definition.items()}
    name = link(board.protocol, links("boards", board=board.id))
    return tag(
        "article.protocol",
        tag("h2", name, " ", labels.board_badges(board)),
        tag("p.lede", board.description),
        labels.board_notices(board),
        tag(
            "div.halves",
            tag("div", tag("h3", "Counts"), grid(["", *columns], rows)),
            tag("div", tag("h3", "Leak audit"), map(_finding, board.audit)),
        ),
        tag("details", tag("summary", "Definition"), facts(definition)),
        aside(f"Board {board.id}"),
        id=f"board-{board.id}",
    )


def _finding(text: str) -> Markup:
    return tag("p", text)


def _words(value: Any) -> str:
    if isinstance(value, dict):
        nested = any(
            isinstance(item, list) and isinstance(item[0], dict) for item in value.values() if item
        )
        pairs = (f"{key}{':' * nested} {_words(item)}" for key, item in value.items())
        return ("; " if nested else ", ").join(pairs) or "all"
    if isinstance(value, list):
        return " or ".join(map(_words, value))
    return str(value)
