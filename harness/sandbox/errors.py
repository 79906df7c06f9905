"""The ways in which a job in a sandbox fails."""

from typing import Literal

from ..errors import GaitbenchError
from ..execution.failures import ModelError, PreflightError

Limit = Literal["time", "memory", "disk", "processes", "output"]
FailureKind = Limit | Literal["no sandbox", "preflight", "model", "other"]

_OPTIONS = {"time": "seconds", "processes": "processes"}


class NoSandboxError(GaitbenchError):
    """No sandbox works on this machine, so nothing was run."""


class LimitError(GaitbenchError):
    """A model went over one of the sandbox's limits. `detail` may be the model's own text."""

    def __init__(self, limit: Limit, detail: str = "") -> None:
        super().__init__(limit, detail)
        self.limit, self.detail = limit, detail

    def __str__(self) -> str:
        option = _OPTIONS.get(self.limit, f"{self.limit}_gb")
        return (
            f"The model went over the sandbox's limit on {self.limit}. "
            f"To allow more, add: --sandbox-option {option}=NUMBER\n{self.detail}"
        ).rstrip()


def failure_kind(error: BaseException) -> FailureKind:
    """Return a fixed word for an error. Unlike its text, that can't carry a model's data."""
    if isinstance(error, LimitError):
        return error.limit
    if isinstance(error, NoSandboxError):
        return "no sandbox"
    if isinstance(error, PreflightError):
        return "preflight"
    return "model" if isinstance(error, ModelError) else "other"
