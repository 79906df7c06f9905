"""Keeping the owner's folders, which name people and machines, off a public site."""

import re
from typing import Any

from ...harness.results.entries import Entry

# An absolute path that is all the text, is in quotes or brackets, or is a word of a command.
_FOLDERS = re.compile(r"""^/.*/|(?<=['"(])/[^'"()]*/|(?<=[ =])/[^\s'"]*/""")


def without_folders(value: Any) -> Any:
    """Cut each absolute path to its last name, in text or in nested lists and dicts."""
    if isinstance(value, dict):
        return {key: without_folders(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(without_folders, value))
    return _FOLDERS.sub(".../", value) if isinstance(value, str) else value


def hide_folders(entry: Entry) -> None:
    """Change a loaded entry. What is stored stays whole."""
    entry.submission.parameters = without_folders(entry.submission.parameters)
    entry.board.audit = without_folders(entry.board.audit)
    for result in entry.results:
        result.command = without_folders(result.command)
