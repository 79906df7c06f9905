"""Drawing a view's blocks with Streamlit."""

from collections.abc import Iterable

import streamlit as st

from ..views.blocks import Block, Code, Downloads, Fold, Plots
from ..views.markup import tag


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
            case Fold():
                with st.expander(block.title):
                    draw(block.blocks)
            case _:
                st.html(str(tag("div.gb", block)))


def _plots(block: Plots) -> None:
    for start in range(0, len(block.plots), block.across):
        for column, plot in zip(st.columns(block.across), block.plots[start:], strict=False):
            with column.container(gap="xsmall"):
                draw([tag("div.plot-title", plot.title)])
                st.vega_lite_chart(spec=plot.spec, width="stretch")
