"""Looking at the cache, and emptying it."""

import pandas as pd

from ..harness.execution.cache import size_limit


def cache(*, clear: bool = False) -> pd.DataFrame:
    """Return a row for each folder in the cache. `clear` first removes all that no run is using."""
    if clear:
        size_limit.clear()
    rows = [(one.category, one.path.name, one.size, one.used) for one in size_limit.contents()]
    table = pd.DataFrame(sorted(rows), columns=["sort", "key", "bytes", "used"])
    return table.assign(used=pd.to_datetime(table["used"], unit="s", utc=True))
