"""Everything that the intake tells an entrant, as JSON. The client reads the same classes."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from ...harness.errors import GaitbenchError

FORMAT = 1

State = Literal["waiting", "trial", "running", "done", "failed"]
Failure = Literal["trial", "model", "limit", "unsuitable", "refused", "revoked", "internal"]

FAILURES: dict[Failure, str] = {
    "trial": "It failed on the synthetic walkers, and its log says why.",
    "model": "The model failed on the real data. Its output there is private.",
    "limit": "The model went over a limit on the real data, such as that on time or memory.",
    "unsuitable": (
        "The model doesn't suit these protocols. It may need training data or an input that they "
        "lack, or it may have been trained on their test subjects."
    ),
    "refused": "The competition took no more entries from your team.",
    "revoked": "Your team's token was revoked before this entry ran.",
    "internal": "The intake could not finish this entry. Tell the owner its id.",
}
"""All that is said of a failure. Any text from the real run could carry the data out."""

STATUS_CODES = {
    "malformed": 400,
    "token": 401,
    "closed": 403,
    "unknown": 404,
    "size": 413,
    "limit": 429,
    "unavailable": 503,
}


class Refusal(BaseModel):
    """Why a request is refused. `error` is a key of `STATUS_CODES`."""

    error: str
    message: str


class RefusalError(GaitbenchError):
    """A request is refused, with a message that is safe to show to the entrant."""

    def __init__(self, error: str, message: str) -> None:
        super().__init__(message)
        self.refusal = Refusal(error=error, message=message)


class IntakeInfo(BaseModel):
    """The answer to `GET api/intake`: what is scored, and each team's limits."""

    format: int = FORMAT
    protocols: list[str]
    competition: str | None
    accepts: list[str]
    """The suffixes of the files that it takes."""
    per_day: int | None
    total: int | None
    upload_bytes: int
    deadline: datetime | None
    seconds: int
    """The time limit of the trial, and of the real run."""
    leaderboard: str | None


class Score(BaseModel):
    """One rounded score. `entry` is its id on the leaderboard. With `percent`, it is a fraction."""

    protocol: str
    entry: str
    metric: str
    value: float
    low: float | None
    high: float | None
    percent: bool


class EntryStatus(BaseModel):
    """The answer to `POST api/entries` and `GET api/entries/ID`."""

    id: str
    name: str
    file: str
    created: datetime
    state: State
    ahead: int | None
    """While it waits, the number of entries before it in the queue."""
    counted: bool
    error: Failure | None
    message: str | None
    scores: list[Score]


class TeamStatus(BaseModel):
    """The answer to `GET api/team`. Its entries are newest first."""

    team: str
    left_today: int | None
    left: int | None
    refusal: Refusal | None
    """Why an upload would be refused now, if it would."""
    entries: list[EntryStatus]
