"""Collecting the files of a data set that can't be added, so that all are reported at once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..errors import GaitbenchError
from ..home import home
from ..plurals import counted
from .ownership import OwnedFolder

MOST_LISTED = 50


class BadFilesError(GaitbenchError):
    """Several problems at once. Each of its `args` is a message that names one file or row."""

    def __str__(self) -> str:
        return "\n".join(self.args)


class BadFiles:
    """What is wrong with the files and manifest rows of one `data add`.

    Attributes:
        skip: Whether the user asked to add the rest without them.
        problems: A message for each, with the file, the cause and the next step.
    """

    def __init__(self, *, skip: bool = False) -> None:
        self.skip = skip
        self.problems: list[str] = []

    def add(self, problem: str | GaitbenchError) -> None:
        self.problems += problem.args if isinstance(problem, BadFilesError) else [str(problem)]

    @contextmanager
    def caught(self) -> Iterator[None]:
        """Record a `GaitbenchError` from the block, and go on after the block."""
        try:
            yield
        except GaitbenchError as error:
            self.add(error)

    def check(self, source: object, *, rest: bool = True) -> None:
        """Raise one error for all the problems, unless they are skipped and there is a `rest`."""
        if not self.problems or (self.skip and rest):
            return
        lines = self.problems[:MOST_LISTED]
        if more := len(self.problems) - len(lines):
            text = "\n".join([*self.problems, ""]).encode(errors="replace")
            report = OwnedFolder(home() / "reports").publish("bad-files.txt", text)
            lines.append(f"and {more:,} more. All are listed in {report}")
        count = counted(len(self.problems), "problem")
        advice = "\nTo add the rest as a partial copy, give --skip-bad." if rest else ""
        raise GaitbenchError(f"{source} has {count}, so nothing was added:{listed(lines)}{advice}")


def listed(problems: Sequence[str]) -> str:
    """Return problems as indented lines, to follow a colon."""
    return "".join(f"\n  {problem}" for problem in problems)
