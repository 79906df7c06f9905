"""Running one check, and turning its facts and its errors into findings."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from ...harness.errors import GaitbenchError
from ...harness.redaction import redacted

Check = Callable[[], Iterable[str | GaitbenchError]]
"""A check yields facts as text, and problems as errors. It raises if it can't go on."""


@dataclass(frozen=True)
class Finding:
    """One fact or problem that `doctor` found.

    Attributes:
        group: `Versions`, `Devices`, `Stores` or `Connections`.
        name: What was checked, such as `database`.
        text: What was found, with passwords hidden. A problem's text ends with how to fix it.
        problem: Whether something needs fixing.

    Example:
        >>> [finding.text for finding in gaitbench.doctor() if finding.problem]
    """

    group: str
    name: str
    text: str
    problem: bool


def run_check(group: str, name: str, check: Check) -> Iterator[Finding]:
    """Yield a check's findings. Any exception becomes a problem."""

    def finding(found: str | GaitbenchError) -> Finding:
        return Finding(group, name, redacted(str(found)), isinstance(found, GaitbenchError))

    try:
        yield from map(finding, check())
    except GaitbenchError as error:
        yield finding(error)
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        text = f"It can't be checked: {type(error).__name__}: {cause}. Fix that, or any library "
        yield finding(GaitbenchError(f"{text}named above, and run `gaitbench doctor` again."))
