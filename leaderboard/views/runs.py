"""The Runs page: the submissions that are running, and how earlier ones ended."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from markupsafe import Markup
from rich.ansi import AnsiDecoder

from ...harness.results.attempts import UNDER_WAY, entries_made
from ...harness.results.db.tables import Attempt
from ...harness.results.report.formatting import duration, parameters_text
from .blocks import Code, Links, View
from .markup import aside, badge, facts, join, link, tag

MOST_OUTPUT = 30_000
_KINDS = {"running": "measured", "waiting": "", "done": "", "cancelled": ""}

EntriesMade = Mapping[tuple[str, str], tuple[str, str]]


def runs(attempts: Sequence[Attempt], links: Links) -> View:
    """Show attempts that are sorted by `has_ended`."""
    made = entries_made(attempts)
    groups = (
        join(tag("h2", "Ended" if ended else "Under way"), (_card(a, made, links) for a in members))
        for ended, members in groupby(attempts, has_ended)
    )
    yield join(groups) or aside("No run fits these filters.")


def has_ended(attempt: Attempt) -> bool:
    return attempt.state not in UNDER_WAY


def one_run(attempt: Attempt, output: Sequence[str], links: Links) -> View:
    yield join(
        tag("p", link("All runs", links("runs"))),
        _card(attempt, entries_made([attempt]), links),
        facts({"id": attempt.id, "batch": attempt.batch}),
        tag("h2", "Command"),
    )
    yield Code(attempt.command)
    if text := as_shown("".join(output)):
        yield tag("h2", "Output" if len(text) <= MOST_OUTPUT else "The end of its output")
        yield Code(text[-MOST_OUTPUT:])


def as_shown(text: str) -> str:
    """Return what a terminal would show: no colour codes, and a progress bar's last state."""
    lines = (AnsiDecoder().decode_line(line.rstrip("\r")) for line in text.split("\n"))
    return "\n".join(line.plain for line in lines)


def _result_link(attempt: Attempt, protocol: str, made: EntriesMade, links: Links) -> Markup:
    """Link to the entry that an attempt made, or else look for its name on the board."""
    if (attempt.id, protocol) not in made:
        return link(protocol, links("boards", board=protocol, search=attempt.name))
    board, entry = made[attempt.id, protocol]
    return link(protocol, links("submission", board=board, submission=entry))


def _card(attempt: Attempt, made: EntriesMade, links: Links) -> Markup:
    details = [f"{attempt.started:%Y-%m-%d %H:%M} UTC on {attempt.host}"]
    if attempt.state != "waiting":
        details.append(duration(max((attempt.heard - attempt.started).total_seconds(), 1)))
    scored = Markup(", ").join(_result_link(attempt, name, made, links) for name in attempt.scored)
    state = "cancelling" if attempt.cancelling and attempt.state in UNDER_WAY else attempt.state
    return tag(
        "article.run",
        tag("strong", link(attempt.name, links("runs", run=attempt.id))),
        " ",
        badge(state, _KINDS.get(attempt.state, "caution")),
        tag("small", " · ".join(filter(None, [parameters_text(attempt.parameters), *details]))),
        tag("p", "Scored on ", scored) if scored else None,
        tag("p", attempt.doing) if attempt.doing else None,
        (
            tag(
                "div.reason",
                tag("strong", "Why it stopped" if name == "*" else name),
                f"\n{as_shown(why)}",
                tabindex="0",
            )
            for name, why in attempt.failed.items()
        ),
        (aside(f"Skipped {name}: {why}") for name, why in attempt.skipped.items()),
    )
