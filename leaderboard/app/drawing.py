"""Drawing a view's blocks with Streamlit."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import streamlit as st

from ...harness.errors import GaitbenchError
from ..privacy import is_public
from ..views.blocks import Block, Code, Downloads, Expander, Plots
from ..views.markup import link, notice, tag
from .controls import StaleLinkError, links


def draw(blocks: Iterable[Block]) -> None:
    for block in blocks:
        match block:
            case Plots():
                _plots(block)
            case Code():
                st.code(block.text, block.language, wrap_lines=block.language is None)
            case Downloads():
                row = st.container(horizontal=True)
                for file in block.files:
                    row.download_button(
                        file.label,
                        file.content,
                        file.file,
                        on_click="ignore",
                        icon=":material/download:",
                    )
            case Expander():
                with st.expander(block.title):
                    draw(block.blocks)
            case _:
                st.html(str(tag("div.gb", block)))


@contextmanager
def errors_as_notices() -> Iterator[None]:
    """Show an error as a notice on the page, with no traceback."""
    try:
        yield
    except StaleLinkError as error:
        back = tag("p", link("Go to the boards", links("boards")))
        draw([notice(str(error), error.advice), back])
    except GaitbenchError as error:
        why = "Tell the leaderboard's owner." if is_public() else str(error)  # It may name a path.
        draw([notice("The results can't be read.", why)])


def _plots(block: Plots) -> None:
    for start in range(0, len(block.plots), block.across):
        for column, plot in zip(st.columns(block.across), block.plots[start:], strict=False):
            with column.container(gap="xsmall"):
                draw([tag("div.plot-title", plot.title)])
                st.vega_lite_chart(spec=plot.spec, width="stretch")
