"""What an intake scores and allows, and what it records of each entry's job."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ...harness.errors import GaitbenchError
from ...harness.home import home
from .messages import IntakeInfo

CODE, CSV = [".py", ".zip"], [".csv"]
TRIAL_LOG, RUN_LOG = "trial.log", "run.log"


class Target(BaseModel):
    """What entries are scored on, and the limits of the sandbox in which code runs.

    Attributes:
        protocols: Names, and the absolute paths of TOML files. A competition has none.
        trials: The walkers' protocols that the trial uses. If empty, it uses the default ones.
        sandbox: The arguments of `Sandbox`.
    """

    protocols: list[str] = []
    trials: list[str] = []
    competition: str | None = None
    train_on: list[str] = []
    sandbox: dict[str, Any] = {}


class JobSpec(BaseModel):
    """What `Upload.job` holds. All of it is fixed before the entrant's code runs.

    Attributes:
        name: The title that the team gave it.
        file: The name of the file that was sent.
        digest: The SHA-256 of that file.
        main: The path of the Python file to submit, in the model's folder. A CSV has none.
        weights: The folder in the zip that is given to `--weights`.
    """

    target: Target
    name: str
    file: str
    digest: str = ""
    main: str = ""
    weights: str = ""
    parameters: dict[str, Any] = {}
    public_source: bool = False


@dataclass(frozen=True)
class Intake:
    """One running intake: what entrants are told about it, and what it scores them on."""

    info: IntakeInfo
    target: Target


def intake_folder() -> Path:
    return home() / "intake"


def upload_folder(upload: str) -> Path:
    """Return the folder of an upload's files and logs, by its id."""
    return intake_folder() / "entries" / upload


def absolute_files(protocols: Sequence[str]) -> list[str]:
    """Return protocols that mean the same from any folder."""
    return [
        str(Path(name).expanduser().absolute()) if name.lower().endswith(".toml") else name
        for name in protocols
    ]


def parse_deadline(deadline: str | datetime) -> datetime:
    """Return a deadline in UTC. A date means the end of that day, and UTC is the default zone."""
    if isinstance(deadline, str):
        try:
            if len(deadline) <= len("2030-01-31"):
                deadline = datetime.combine(date.fromisoformat(deadline), time(23, 59, 59))
            else:
                deadline = datetime.fromisoformat(deadline)
        except ValueError:
            raise GaitbenchError(
                f"The deadline can't be {deadline}. Give a date or a time, such as 2030-01-31 or "
                "2030-01-31T12:00+09:00."
            ) from None
    return deadline.replace(tzinfo=deadline.tzinfo or UTC).astimezone(UTC)
