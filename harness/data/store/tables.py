"""The store's Parquet tables, with a checksum on each page. The first release wrote none."""

from pathlib import Path

import pandas as pd


def write_table(table: pd.DataFrame, path: Path) -> None:
    table.to_parquet(path, write_page_checksum=True)


def read_table(path: Path, columns: list[str] | None = None) -> pd.DataFrame:
    """Raise OSError or ValueError if the file is damaged."""
    return pd.read_parquet(path, columns=columns, page_checksum_verification=True)
