"""The owner's side of an intake, to which outside teams send entries."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING

from ..terminal import Terminal

if TYPE_CHECKING:
    import pandas as pd

    from ..harness.sandbox.settings import Sandbox


def start_intake(
    protocols: str | Sequence[str] = (),
    *,
    competition: str | None = None,
    code: bool = False,
    train_on: str | Sequence[str] = (),
    per_day: int | None = 5,
    total: int | None = None,
    upload_mb: float = 500,
    deadline: str | datetime | None = None,
    sandbox: Sandbox | None = None,
    host: str = "127.0.0.1",
    port: int = 8600,
    leaderboard_port: int | None = 8501,
    leaderboard_url: str | None = None,
) -> None:
    """Take entries from outside teams and score them, until you interrupt it.

    Their code runs in the sandbox. They get only rounded scores, or a fixed kind of error.

    Args:
        protocols: The protocols that each entry is scored on, as for `submit`.
        competition: In place of protocols, a competition whose CSV files it takes.
        code: Whether a competition also takes code, which then predicts on this machine.
        train_on: Protocols whose training data the models are fitted on, as for `submit`.
        per_day: How many entries a team may send in one UTC day, or None for no limit.
        total: How many entries a team may send in all, or None for no limit.
        upload_mb: The largest upload in megabytes, both as it is sent and once it is unpacked.
        deadline: When it stops taking entries. A date such as "2030-01-31" means the end of that
            day. The default time zone is UTC.
        sandbox: The limits of each run. The default is `Sandbox()`.
        host: The address to listen on. By default only this machine can reach it.
        port: The intake's port.
        leaderboard_port: The port of the leaderboard that starts with it, or None for none.
        leaderboard_url: Behind a reverse proxy, the leaderboard's address for visitors.

    Raises:
        GaitbenchError: If a protocol can't be scored here, or if no sandbox works.

    Example:
        >>> gaitbench.start_intake("casia-b/lt", per_day=2, deadline="2030-01-31")
    """
    from ..harness.sandbox.settings import Sandbox
    from ..runner.arguments import listed
    from ..runner.intake.plan import plan_intake
    from ..runner.intake.start import serve_intake

    with Terminal() as terminal, suppress(KeyboardInterrupt):
        intake = plan_intake(
            listed(protocols),
            terminal,
            competition=competition,
            code=code,
            train_on=listed(train_on),
            per_day=per_day,
            total=total,
            upload_mb=upload_mb,
            deadline=deadline,
            sandbox=sandbox or Sandbox(),
        )
        serve_intake(
            intake,
            terminal,
            host=host,
            port=port,
            leaderboard_port=leaderboard_port,
            leaderboard_url=leaderboard_url,
        )


def make_token(team: str) -> str:
    """Make a team's token for the intake. Any earlier token of that team stops working.

    Args:
        team: The team's name on the leaderboard. A new name adds a team.

    Returns:
        The token. Only its hash is stored, so it can't be shown again.

    Example:
        >>> token = gaitbench.make_token("Osaka")
    """
    from ..runner.intake import teams

    return teams.make_token(team)


def revoke_token(team: str) -> None:
    """Make a team's token stop working, and take its waiting entries out of the queue.

    Args:
        team: The team's name. Its results stay on the leaderboard.

    Example:
        >>> gaitbench.revoke_token("Osaka")
    """
    from ..runner.intake import teams

    teams.revoke_token(team)


def list_teams() -> pd.DataFrame:
    """List the teams that were given a token.

    Returns:
        A row for each: the `team`, whether its token is `revoked`, and how many of its `entries`
        count.

    Example:
        >>> gaitbench.list_teams()["team"].tolist()
    """
    from ..runner.intake import teams

    return teams.list_teams()


def list_uploads() -> pd.DataFrame:
    """List the entries that teams have sent to the intake, oldest first.

    Returns:
        A row for each: its `id`, `team`, `name`, `created`, `state` and kind of `error`, whether
        it is `counted` towards the limits, the id of its `entry` on the leaderboard, and the
        `folder` that holds its files and logs.

    Example:
        >>> gaitbench.list_uploads().query("state == 'failed'")
    """
    from ..runner.intake import queue

    return queue.list_uploads()
