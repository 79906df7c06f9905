"""Errors in a submission, reported with the user's lines and without gaitbench's traceback."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import GaitbenchError
from ..identity.libraries import belongs, is_installed


class ModelError(GaitbenchError):
    """A submission failed. Workers know no labels, so `index` tells the driver which input."""

    def __init__(self, problem: str, detail: str = "", index: int | None = None) -> None:
        super().__init__(problem, detail, index)
        self.problem, self.detail, self.index = problem, detail, index

    def __str__(self) -> str:
        return f"{self.problem}.\n{self.detail}".rstrip()

    def naming(self, walk: str) -> "ModelError":
        """Return the same error, with the name of the input that caused it."""
        named = ModelError(f"{self.problem} for {walk}", self.detail)
        named.__cause__ = self.__cause__
        return named


class WorkerDiedError(ModelError):
    """A worker's process ended, or was ended, in the middle of a call."""


class PreflightError(ModelError):
    """A model's output depends on its batch, on earlier calls or on chance."""


class CancelledError(Exception):
    """The run was cancelled. It is not a GaitbenchError, so no further protocol is tried."""


@contextmanager
def model_errors(script: Path, action: str) -> Iterator[None]:
    """Turn what a submission raises into a ModelError that points at its own lines."""
    try:
        yield
    except GaitbenchError:
        raise
    except (Exception, SystemExit) as error:
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if belongs(frame.filename, script.parent)
            or (Path(frame.filename).is_absolute() and not is_installed(frame.filename))
        ]
        places = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames]
        lines = [f"    {place}: {frame.line}" for place, frame in zip(places, frames, strict=True)]
        lines = [*lines[-8:], f"    {''.join(traceback.format_exception_only(error))[:4000]}"]
        lines += _advice(error, script)
        raise ModelError(
            f"{places[-1] if places else script.name}: {action} raised {type(error).__name__}",
            "\n".join(lines).rstrip(),
        ) from error


def _advice(error: BaseException, script: Path) -> list[str]:
    name = error.filename if isinstance(error, FileNotFoundError) else None
    if not (isinstance(name, str) and (script.parent / name).is_file()):
        return []
    return [
        f"{name} is beside {script.name}, but relative paths start from the current folder. "
        f"Run it from its own folder, or write Path(__file__).parent / {name!r}."
    ]
