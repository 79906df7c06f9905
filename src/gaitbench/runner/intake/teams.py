"""The teams that may send entries, and their tokens. Only a token's hash is stored."""

import hashlib
import secrets

import pandas as pd
from sqlmodel import Session, select, update

from ...harness.errors import GaitbenchError
from ...harness.results.db.database import transaction
from ...harness.results.db.tables import Team, Upload
from ...protocols.competition.team_names import team_name
from .messages import RefusalError


def make_token(name: str) -> str:
    """Return a new token for a team, which is added if need be. Its old token stops working."""
    token = f"gb_{secrets.token_hex(24)}"
    with transaction(write=True) as session:
        name = team_name(name, session.exec(select(Team.name)))
        session.merge(Team(name=name, token_hash=_hash(token)))
    return token


def revoke_token(name: str) -> None:
    """Make a team's token stop working, and take its waiting entries out of the queue."""
    with transaction(write=True) as session:
        team = session.get(Team, team_name(name, session.exec(select(Team.name))))
        if team is None:
            raise GaitbenchError(f"There is no team {name}. List them: gaitbench intake teams")
        team.token_hash = None
        waiting = update(Upload).filter_by(team=team.name, state="waiting")
        session.exec(waiting.values(state="failed", error="revoked", counted=False))


def list_teams() -> pd.DataFrame:
    """Return a row for each team."""
    with transaction() as session:
        sent = session.exec(select(Upload.team, Upload.counted)).all()
        rows = [
            (team.name, team.token_hash is None, sent.count((team.name, True)))
            for team in session.exec(select(Team).order_by(Team.name))
        ]
    return pd.DataFrame(rows, columns=["team", "revoked", "entries"])


def team_of(session: Session, token: str) -> str:
    """Return the name of the team that has a token, or refuse the request."""
    name = session.exec(select(Team.name).where(Team.token_hash == _hash(token))).first()
    if name is None:
        raise RefusalError(
            "token", "The token is missing, wrong or revoked. Ask the intake's owner for a new one."
        )
    return name


def _hash(token: str) -> str:
    # A token has 192 random bits, so it needs neither a salt nor a slow hash.
    return hashlib.sha256(token.encode()).hexdigest()
