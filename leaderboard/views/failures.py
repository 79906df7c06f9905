"""The Failures page: the probes that an entry missed, each beside its wrong answer."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from ...harness.results.entries import Entry, hides_outcomes
from ...harness.results.misses import Miss, Panel
from ...harness.results.report.formats import as_csv
from ...harness.results.report.formatting import file_name
from . import labels
from .blocks import Download, Downloads, Links, View
from .markup import aside, badge, join, notice, tag
from .pictures import PictureFinder

Outcomes = Mapping[str, NDArray[Any]]


def summary(entry: Entry, outcomes: Outcomes, links: Links) -> View:
    credit = outcomes.get("credit", np.empty(0))
    scored, missed = int(np.isfinite(credit).sum()), np.flatnonzero(credit < 1 - 1e-9)
    text = f"It misses {len(missed):,} of {scored:,} probes."
    if (wholly := int((credit == 0).sum())) < len(missed):
        partly = len(missed) - wholly
        text = f"Of {scored:,} probes, it misses {wholly:,} wholly and {partly:,} in part."
    if np.size(outcomes.get("galleries", ())) > 1:
        text += " A probe's credit is the share of the galleries, one at a time, that get it right."
    if len(entry.results) > 1:
        text += f" The examples are from seed {entry.first.seed}."
    if hides_outcomes(entry.board):
        text = "A competition's public board keeps no outcomes, since they would give labels away."
    elif not len(missed):
        text = "It misses no probe on this board."
    yield join(
        tag("h1", "Where ", labels.entry_link(entry, links), " fails"),
        labels.board_line(entry.board, links),
        tag("p.lede", text),
    )

    def listed() -> str:
        worst = missed[np.argsort(credit[missed], kind="stable")]
        columns = {key: outcomes[key][worst].tolist() for key in ("probe", "set", "credit")}
        rows = zip(*columns.values(), strict=True)
        return as_csv([dict(zip(columns, row, strict=True)) for row in rows])

    if len(missed):
        name = file_name(f"misses {entry.submission.name} {entry.board.protocol}")
        yield Downloads([Download("Every missed probe, as CSV", f"{name}.csv", listed)])


def interleave(misses: Sequence[Miss]) -> list[Miss]:
    """Take each probe set's misses in turn, so that a page shows them all."""
    sets: dict[str, list[Miss]] = {}
    for miss in misses:
        sets.setdefault(miss.set, []).append(miss)
    return [miss for turn in zip_longest(*sets.values()) for miss in turn if miss]


def examples(entry: Entry, misses: Sequence[Miss], *, frames: bool) -> View:
    """Show some misses. Without `frames`, nothing is read from the stored data."""
    if not misses:
        yield aside("No example fits these filters.")
        return
    finder = PictureFinder(entry.first.protocol.partition("/")[0])
    pictures = {p: finder.pictures(p) if frames else {} for miss in misses for p in miss.panels}
    if not frames:
        yield notice(
            "Pictures are off.",
            "They show only on loopback, or where the owner runs: gaitbench leaderboard --frames",
        )
    elif not any(pictures.values()):
        yield notice("There are no pictures.", "This home doesn't hold the data that was scored.")
    yield tag("div.cards", (_card(miss, pictures) for miss in misses))


def _card(miss: Miss, pictures: Mapping[Panel, Mapping[str, str]]) -> Markup:
    heading = tag("strong", miss.probe), " ", badge(miss.set) if miss.set else None
    panels = (
        tag(
            "figure.scene" if panel.role == "Scene" else "figure",
            tag(
                "div.pictures",
                (
                    tag("img", src=source, alt=f"{panel.role}: {what}", title=what)
                    for what, source in pictures[panel].items()
                ),
            ),
            tag("figcaption", panel.role, tag("small", panel.name)),
        )
        for panel in miss.panels
    )
    return tag(
        "article",
        tag("header", *heading, badge(f"credit {miss.credit:.0%}")),
        tag("div.lineup", panels),
        aside(miss.note) if miss.note else None,
    )
