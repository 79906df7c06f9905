"""The owner's commands for an intake, to which outside teams send entries."""

import sys
from typing import Annotated

import typer

import gaitbench

from ..options import Protocols, SandboxOptions, TrainOn, parameters

app = typer.Typer(help="Take entries from outside teams, over the web.", no_args_is_help=True)

Team = Annotated[str, typer.Argument(help="The team's name on the leaderboard.")]


@app.command()
def start(
    protocols: Protocols = None,
    competition: Annotated[
        str | None, typer.Option(metavar="NAME", help="Take CSV files for this competition.")
    ] = None,
    code: Annotated[
        bool, typer.Option("--code", help="For a competition, take code as well as CSV files.")
    ] = False,
    train_on: TrainOn = None,
    per_day: Annotated[
        int, typer.Option(min=0, metavar="N", help="A team's entries in a UTC day. 0 is no limit.")
    ] = 5,
    total: Annotated[
        int, typer.Option(min=0, metavar="N", help="A team's entries in all. 0 is no limit.")
    ] = 0,
    upload_mb: Annotated[
        float, typer.Option(metavar="MB", help="The largest upload, packed and unpacked.")
    ] = 500,
    deadline: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Such as 2030-01-31, or 2030-01-31T12:00+09:00."),
    ] = None,
    sandbox_options: SandboxOptions = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="The intake's port.")] = 8600,
    leaderboard_port: Annotated[
        int, typer.Option(help="The leaderboard's port. With 0, no leaderboard starts.")
    ] = 8501,
    leaderboard_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Behind a proxy, the leaderboard's address for visitors."),
    ] = None,
) -> None:
    """Take entries and score them, with a leaderboard beside.

    \b
    Example:
      gaitbench intake start -p casia-b/lt --per-day 2 --deadline 2030-01-31
    """
    gaitbench.start_intake(
        protocols or [],
        competition=competition,
        code=code,
        train_on=train_on or [],
        per_day=per_day or None,
        total=total or None,
        upload_mb=upload_mb,
        deadline=deadline,
        sandbox=gaitbench.Sandbox.from_options(parameters(sandbox_options, "--sandbox-option")),
        host=host,
        port=port,
        leaderboard_port=leaderboard_port or None,
        leaderboard_url=leaderboard_url,
    )


@app.command()
def token(team: Team) -> None:
    """Make a team's token. Its earlier one stops working.

    \b
    Example:
      gaitbench intake token Osaka
    """
    print(gaitbench.make_token(team))
    print("Send this token to the team privately. It can't be shown again.", file=sys.stderr)


@app.command()
def revoke(team: Team) -> None:
    """Make a team's token stop working, and drop its waiting entries.

    \b
    Example:
      gaitbench intake revoke Osaka
    """
    gaitbench.revoke_token(team)
    print("The token is revoked. The team's results stay on the leaderboard.")


@app.command()
def teams() -> None:
    """List the teams.

    \b
    Example:
      gaitbench intake teams
    """
    from ..tables import Printer

    if (table := gaitbench.list_teams()).empty:
        print("None yet. Add one with: gaitbench intake token TEAM")
    Printer().frame(table)


@app.command()
def entries() -> None:
    """List the entries that teams have sent, and the queue.

    \b
    Example:
      gaitbench intake entries
    """
    from ..tables import Printer

    if (table := gaitbench.list_uploads()).empty:
        print("No team has sent an entry yet.")
        return
    created = table["created"].dt.strftime("%Y-%m-%d %H:%M")
    Printer().frame(table.assign(created=created).drop(columns="folder"))
    print(f"\nTimes are in UTC. The last entry's files and logs are in {table['folder'].iloc[-1]}")
