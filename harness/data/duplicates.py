"""Finding walks that are copies of each other, in memory that doesn't grow with the frames."""

import sqlite3
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from ..arrays import Ints

# Only a walk with over half its frames in other walks can be a copy. Pairing just those keeps one
# frame that thousands of walks share, such as an all-white one, from making millions of pairs.
_PAIRS = """
WITH repeated AS (SELECT hash FROM frames GROUP BY hash HAVING count(*) > 1),
shared AS MATERIALIZED (SELECT * FROM frames WHERE hash IN repeated),
suspects AS (SELECT walk FROM shared GROUP BY walk HAVING 2 * sum(copies) > max(length)),
copied AS (
    SELECT a.walk AS copy, b.walk AS other, sum(a.copies) AS count
    FROM shared a JOIN shared b ON a.hash = b.hash AND a.walk != b.walk
    WHERE a.walk IN suspects
    GROUP BY a.walk, b.walk HAVING 2 * count > max(a.length)
)
SELECT min(copy, other), max(copy, other), max(count) FROM copied GROUP BY 1, 2 ORDER BY 1, 2
"""


class FrameIndex:
    """The hashes of all frames, in a temporary SQLite file at `path`."""

    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(path)
        self._database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
            "CREATE TABLE frames (hash INTEGER, copies INTEGER, walk INTEGER, length INTEGER)"
        )

    def add(self, row: int, frame_hashes: Ints) -> None:
        copies = Counter(frame_hashes.astype(np.int64).tolist())
        self._database.executemany(
            f"INSERT INTO frames VALUES (?, ?, {row}, {len(frame_hashes)})", copies.items()
        )

    def duplicates(self) -> pd.DataFrame:
        """Return the pairs of rows where over half the frames of one are in the other."""
        pairs = self._database.execute(_PAIRS).fetchall()
        return pd.DataFrame(pairs, columns=["first", "second", "shared"], dtype="int64")

    def close(self) -> None:
        self._database.close()
