"""The names of teams, in a competition or at an intake."""

import unicodedata
from collections.abc import Iterable

from ...harness.errors import GaitbenchError

MAX_TEAM_LENGTH = 100


def team_name(text: str, earlier: Iterable[str]) -> str:
    """Return a team's name as it was first spelt, whatever its case and spacing now."""
    team = " ".join(unicodedata.normalize("NFC", text).split())
    if not (team.isprintable() and 0 < len(team) <= MAX_TEAM_LENGTH):
        raise GaitbenchError(
            f"{text[:MAX_TEAM_LENGTH]!a} can't name a team. "
            f"Give it 1 to {MAX_TEAM_LENGTH} visible characters."
        )
    return next((name for name in earlier if name.casefold() == team.casefold()), team)
