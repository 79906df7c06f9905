"""The Failures page: the probes that an entry missed, each beside its wrong answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from ...harness.results.entries import Entry, hides_outcomes
from ...harness.results.misses import SCENE, Miss, Panel
from ...harness.results.report.formats import as_csv
from ...harness.results.report.formatting import file_name
from . import labels
from .blocks import Download, Downloads, Links, View
from .markup import aside, badge, grid, join, notice, tag
from .pictures import PictureFinder

MOST_LISTED = 20
_SCENE_KEY = (
    "True people are blue, and are named below. Predictions are orange outlines, and are named "
    "above. A missed person has a pink box."
)

Outcomes = Mapping[str, NDArray[Any]]
MissedProbe = dict[str, Any]


@dataclass(frozen=True)
class Filter:
    """Some words to search for, and a probe set. Either may be empty."""

    search: str
    probe_set: str

    def probe(self, row: MissedProbe) -> bool:
        frame = f"frame {row['frame']}" if "frame" in row else ""
        return self._fits(row["set"], [row["probe"], frame])

    def example(self, miss: Miss) -> bool:
        return self._fits(miss.set, [miss.probe, *(p.name for p in miss.panels if p.role == SCENE)])

    def _fits(self, probe_set: str, names: list[str]) -> bool:
        text = " ".join([probe_set, *names]).lower()
        words = self.search.lower().split()
        return self.probe_set in ("", probe_set) and all(word in text for word in words)


def missed_probes(outcomes: Outcomes) -> list[MissedProbe]:
    """Return the `probe`, `set`, `credit` and any `frame` of each miss, the worst first."""
    credit = outcomes.get("credit", np.empty(0))
    missed = np.flatnonzero(credit < 1 - 1e-9)
    worst = missed[np.argsort(credit[missed], kind="stable")]
    keys = [key for key in ("probe", "frame", "set", "credit") if key in outcomes]
    rows = zip(*(outcomes[key][worst].tolist() for key in keys), strict=True)
    return [dict(zip(keys, row, strict=True)) for row in rows]


def summary(entry: Entry, outcomes: Outcomes, missed: list[MissedProbe], links: Links) -> View:
    credit = outcomes.get("credit", np.empty(0))
    scored = int(np.isfinite(credit).sum())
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
    elif entry.is_rounded:
        text = "An outside team's entry keeps no outcomes, since they could carry the data out."
    elif not missed:
        text = "It misses no probe on this board."
    yield join(
        tag("h1", "Where ", labels.entry_link(entry, links), " fails"),
        labels.board_line(entry.board, links),
        tag("p.lede", text),
    )
    if missed:
        name = file_name(f"misses {entry.id} {entry.submission.name} {entry.board.protocol}")
        listed = partial(as_csv, missed)
        yield Downloads([Download("Every missed probe, as CSV", f"{name}.csv", listed)])


def terms(entry: Entry, sets: Sequence[str]) -> View:
    """Explain the names of some probe sets."""
    yield labels.terms([entry], [f"/{word}" for name in sets for word in name.split()])


def listing(missed: Sequence[MissedProbe]) -> View:
    """List the missed probes that passed the filters, whether or not they have an example."""
    if not missed:
        yield aside("No missed probe fits these filters.")
        return
    rows = [
        [f"{value:.0%}" if key == "credit" else str(value) for key, value in row.items()]
        for row in missed[:MOST_LISTED]
    ]
    more = f"These are the worst {MOST_LISTED} of {len(missed):,}. Search to find others."
    yield join(
        tag("h2", "Missed probes"),
        grid(list(missed[0]), rows),
        aside(more) if len(missed) > MOST_LISTED else None,
    )


def interleave(misses: Sequence[Miss]) -> list[Miss]:
    """Take each probe set's misses in turn, so that a page shows them all."""
    sets: dict[str, list[Miss]] = {}
    for miss in misses:
        sets.setdefault(miss.set, []).append(miss)
    return [miss for turn in zip_longest(*sets.values()) for miss in turn if miss]


def examples(entry: Entry, misses: Sequence[Miss], *, frames: bool) -> View:
    """Show some misses. Without `frames`, nothing is read from the stored data."""
    if not misses:
        return
    yield tag("h2", "Examples")
    finder = PictureFinder(entry.first.protocol.partition("/")[0])
    pictures = {p: finder.pictures(p) if frames else {} for miss in misses for p in miss.panels}
    if not frames:
        yield notice(
            "Pictures are off.",
            "They show only on loopback, or where the owner runs: gaitbench leaderboard --frames",
        )
    elif not any(pictures.values()):
        yield notice(
            "There are no pictures.",
            "This result was scored elsewhere, or its data has been removed or changed since. "
            "To get them, add that data here and submit the model again.",
        )
    if any(found and panel.role == SCENE for panel, found in pictures.items()):
        yield aside(_SCENE_KEY)
    yield tag("div.cards", (_card(miss, pictures) for miss in misses))


def _card(miss: Miss, pictures: Mapping[Panel, Mapping[str, str]]) -> Markup:
    def figure(panel: Panel) -> Markup:
        images = (
            tag("img", src=source, alt=f"{panel.role}: {what}", title=what)
            for what, source in pictures[panel].items()
        )
        caption = tag("figcaption", panel.role, tag("small", panel.name))
        return tag("figure", tag("div.pictures", images), caption)

    walks = [figure(panel) for panel in miss.panels if panel.role != SCENE]
    scenes = [figure(panel) for panel in miss.panels if panel.role == SCENE]
    heading = tag("strong", miss.probe), " ", badge(miss.set) if miss.set else None
    return tag(
        "article.wide" if len(scenes) > 1 else "article",
        tag("header", *heading, badge(f"credit {miss.credit:.0%}")),
        tag("div.lineup", walks) if walks else None,
        tag("div.scenes", scenes) if scenes else None,
        aside(miss.note) if miss.note else None,
    )
