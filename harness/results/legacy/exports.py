"""Exporting what release 0.1.0 stored, and writing over the sites that it exported."""

import re
from pathlib import Path

from ...errors import GaitbenchError
from ..report.private_paths import CUT, last_name

_OLD_LISTING = ".gaitbench-site"


def listed_pages(folder: Path) -> list[str]:
    """Return the files of a site from gaitbench 0.1, which wrote its listing last."""
    listing = folder / _OLD_LISTING
    if not listing.is_file():
        return []
    names, written = listing.read_text("utf-8").splitlines(), listing.stat().st_mtime
    paths = [path for path in folder.iterdir() if path.name in names]
    for path in paths:
        if path.lstat().st_mtime > written:
            raise GaitbenchError(
                f"{path} has changed since gaitbench 0.1 exported it, so nothing was written. Move "
                f"away what you edited, delete the other files that {listing} names, and try again."
            )
    return [_OLD_LISTING, *(path.name for path in paths)]


def without_walk_folders(finding: str) -> str:
    """Cut each source in "WALK (SOURCE) and WALK (SOURCE) are duplicates" to its last name.

    Today's audits name no folder above a walk.
    """
    if " are duplicates" not in finding:
        return finding
    pieces = re.split(r"(\) (?:and|are) )", finding)
    for index in range(0, len(pieces) - 1, 2):
        walk, bracket, source = pieces[index].partition(" (")
        if last_name(source) != source:
            pieces[index] = f"{walk}{bracket}{CUT}/{last_name(source)}"
    return "".join(pieces)
