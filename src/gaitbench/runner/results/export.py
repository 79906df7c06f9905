"""Writing results into a folder: as tables and plots, or as a static site."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ...harness.errors import GaitbenchError
from ...harness.results.report.export import export as write_tables
from ...leaderboard.site.writing import write_site
from .stored import stored_entries


def export_folder(
    folder: str | Path, protocols: str | Sequence[str], site: bool, each_entry: bool
) -> pd.DataFrame:
    """Write or update an export, and return a row for each of its files."""
    place = Path(folder).expanduser()
    entries, withdrawn = stored_entries(protocols), stored_entries(protocols, withdrawn=True)
    if not entries and not (withdrawn and place.exists()):
        raise GaitbenchError("There are no such results to export. List them: gaitbench results")
    try:
        if site:
            return pd.DataFrame({"file": write_site(entries, place)})
        return pd.DataFrame(
            {"file": write_tables(entries, place, withdrawn, each_entry=each_entry)}
        )
    except OSError as error:
        raise GaitbenchError(
            f"Can't write {error.filename}: {error.strerror}. Pick another folder."
        ) from None
