"""What a check finds, however it ends."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from ...harness.errors import GaitbenchError
from ...harness.redaction import redacted

Check = Callable[[], Iterable[str | GaitbenchError]]
"""It yields facts, and the problems that it can go on from. It may raise any other."""


@dataclass(frozen=True)
class Finding:
    """A fact, or a `problem`, whose `text` then ends with the next step. Passwords are hidden."""

    group: str
    name: str
    text: str
    problem: bool


def examined(group: str, name: str, check: Check) -> Iterator[Finding]:
    def finding(found: str | GaitbenchError) -> Finding:
        return Finding(group, name, redacted(str(found)), isinstance(found, GaitbenchError))

    try:
        yield from map(finding, check())
    except GaitbenchError as error:
        yield finding(error)
    except Exception as error:
        yield finding(
            GaitbenchError(
                f"It can't be checked: {described(error)}. "
                "Mend that, or any library named above, and run `gaitbench doctor` again."
            )
        )


def described(error: BaseException) -> str:
    first_line = str(error).strip().partition("\n")[0].rstrip(".")
    return f"{type(error).__name__}: {first_line}"
