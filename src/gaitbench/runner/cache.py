"""Listing the cache of fits and outputs, and clearing it."""

import pandas as pd

from ..harness.execution.cache import size_limit
from ..harness.home import home


def cache_table(*, clear: bool) -> pd.DataFrame:
    """Return a row for each folder in the cache. `clear` first removes all that no run is using."""
    limit = size_limit.limit()
    freed = sum(one.size for one in size_limit.clear()) if clear else 0
    rows = [
        (one.category, one.path.name, one.size, one.used, size_limit.is_long_fit(one.path))
        for one in size_limit.contents()
    ]
    table = pd.DataFrame(sorted(rows), columns=["sort", "key", "bytes", "used", "kept"])
    table["used"] = pd.to_datetime(table["used"], unit="s", utc=True)
    table.attrs = {"folder": str(home() / "cache"), "limit": limit, "freed": freed}
    return table
