"""Looking after an installation: its cache, and a check of its health."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from ..runner.doctor.finding import Finding


def cache(*, clear: bool = False) -> pd.DataFrame:
    """List the cached fits and outputs, or remove them.

    Args:
        clear: Whether first to remove all that no run is using, even long fits. Results are kept.

    Returns:
        A row for each folder in the cache: its `sort` and `key`, its `bytes`, when it was last
        `used`, and whether it is a long fit, which is `kept` whatever the limit. The table's
        `attrs` give the cache's `folder`, its `limit` in bytes, and the bytes that were `freed`.

    Example:
        >>> gaitbench.cache().groupby("sort")["bytes"].sum()
    """
    from ..runner.cache import cache_table

    return cache_table(clear=clear)


def doctor(
    *, address: str | None = None, on_finding: Callable[[Finding], object] | None = None
) -> list[Finding]:
    """Check the libraries, the devices, the stored data and the connections.

    It works even if libraries are broken, and a problem raises no error. It connects only to the
    database and the MLflow server that your settings name, and to Ray at `address`.

    Args:
        address: The `HOST:PORT` of a Ray cluster to check too.
        on_finding: A function to call with each finding, as soon as it is made.

    Returns:
        The facts and the problems that were found.

    Example:
        >>> [finding.text for finding in gaitbench.doctor() if finding.problem]
    """
    from ..runner.doctor import findings

    found = []
    for finding in findings(address):
        found.append(finding)
        if on_finding:
            on_finding(finding)
    return found
