"""The Runs page: the submissions that are running, and how earlier ones ended."""

from collections.abc import Sequence
from itertools import groupby

from markupsafe import Markup

from ...harness.plurals import counted
from ...harness.results.attempts import UNDER_WAY
from ...harness.results.db.tables import Attempt
from ...harness.results.report.formatting import duration, parameters_text
from .blocks import Code, Links, View
from .markup import aside, badge, facts, join, link, tag

MOST_OUTPUT = 30_000
_GROUPS = ("Under way", "Failed", "Finished")
_KINDS = {"running": "measured", "waiting": "", "done": "", "cancelled": ""}


def runs(attempts: Sequence[Attempt], links: Links) -> View:
    """Show attempts that are sorted by `group_index`."""
    groups = (
        join(tag("h2", _GROUPS[group]), (_card(attempt, links) for attempt in members))
        for group, members in groupby(attempts, group_index)
    )
    yield join(groups) or aside("No run fits these filters.")


def group_index(attempt: Attempt) -> int:
    """Return 0 for an attempt that is under way, 1 for a failed one, and otherwise 2."""
    if attempt.state in UNDER_WAY:
        return 0
    return 1 if attempt.failed or attempt.state not in _KINDS else 2


def one_run(attempt: Attempt, output: Sequence[str], links: Links) -> View:
    yield join(
        tag("p", link("All runs", links("runs"))),
        _card(attempt, links),
        facts({"scored": ", ".join(attempt.scored), "id": attempt.id, "batch": attempt.batch}),
        tag("h3", "Command"),
    )
    yield Code(attempt.command)
    if text := "".join(output):
        yield tag("h3", "Output" if len(text) <= MOST_OUTPUT else "The end of its output")
        yield Code(text[-MOST_OUTPUT:])


def _card(attempt: Attempt, links: Links) -> Markup:
    details = [f"{attempt.started:%Y-%m-%d %H:%M} UTC on {attempt.host}"]
    if attempt.state != "waiting":
        details.append(duration(max((attempt.heard - attempt.started).total_seconds(), 1)))
        details.append(f"{counted(len(attempt.scored), 'protocol')} scored")
    state = "cancelling" if attempt.cancelling and attempt.state in UNDER_WAY else attempt.state
    return tag(
        "article.run",
        tag("strong", link(attempt.name, links("runs", run=attempt.id))),
        " ",
        badge(state, _KINDS.get(attempt.state, "caution")),
        tag("small", " · ".join(filter(None, [parameters_text(attempt.parameters), *details]))),
        tag("p", attempt.doing) if attempt.doing else None,
        (
            tag("div.reason", tag("strong", "What was left" if name == "*" else name), f"\n{why}")
            for name, why in attempt.failed.items()
        ),
        (aside(f"Skipped {name}: {why}") for name, why in attempt.skipped.items()),
    )
