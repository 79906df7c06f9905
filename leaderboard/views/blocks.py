"""The pieces that a view is made of."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from markupsafe import Markup

from ...harness.results.report.charts import Plot

STYLE = Path(__file__).with_name("style.css")


@dataclass(frozen=True)
class Plots:
    """Charts side by side, where there is room."""

    plots: list[Plot]
    across: int = 2


@dataclass(frozen=True)
class Code:
    text: str
    language: str | None = None


@dataclass(frozen=True)
class Download:
    """Its label is Markdown in the app, so it must be our own text."""

    label: str
    file: str
    content: Callable[[], str]


@dataclass(frozen=True)
class Downloads:
    files: list[Download]


@dataclass(frozen=True)
class Expander:
    """Blocks that stay out of the way until asked for. Its title must be our own text too."""

    title: str
    blocks: Sequence["Block"]


Block = Markup | Plots | Code | Downloads | Expander
View = Iterator[Block]


class Links(Protocol):
    def __call__(self, page: str, **chosen: str | list[str]) -> str | None:
        """Return the address of a view, or None where there is no such page."""
