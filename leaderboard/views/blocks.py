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
    """Text in a fixed-width font, highlighted if it has a language."""

    text: str
    language: str | None = None


@dataclass(frozen=True)
class Download:
    """A file to download. The app renders `label` as Markdown, so it must not be a user's text."""

    label: str
    file: str
    content: Callable[[], str | bytes]


@dataclass(frozen=True)
class Downloads:
    """A row of download buttons."""

    files: list[Download]


@dataclass(frozen=True)
class Expander:
    """Blocks that are hidden until the title is clicked. The title must not be a user's text."""

    title: str
    blocks: Sequence["Block"]


Block = Markup | Plots | Code | Downloads | Expander
View = Iterator[Block]


class Links(Protocol):
    """Gives the addresses of pages, which differ between the app and the static site."""

    def __call__(self, page: str, **chosen: str | list[str]) -> str | None:
        """Return the address of a view, or None where there is no such page."""
