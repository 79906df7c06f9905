"""The two forms that most data sets are kept in: folders of frames, and OpenGait's pickles."""

from dataclasses import replace

from ...harness.data.readers.array_files import pickle_folders
from ...harness.data.readers.frame_folders import frame_folders
from ...harness.data.readers.layouts import Finder, any_form
from ...harness.data.recordings import Recording

ANY_VIEW = r"(?:/\d+)?"
"""OpenGait needs a folder for the view, so its users add one to data that has none."""


def frames_or_pickles(
    pattern: str, extra_level: str = "", *, pieces: bool = False, **fixed: str
) -> Finder:
    """Find walks in folders that end with `pattern`. Pickles may lie an `extra_level` below."""
    return any_form(
        lambda tree: frame_folders(tree, pattern, prefer=None, **fixed),
        lambda tree: pickle_folders(tree, pattern + extra_level, pieces=pieces, **fixed),
    )


def with_capitals(find: Finder) -> Finder:
    """Spell the conditions in capitals, as the data set does. Paths are matched in lower case."""

    def capitalised(walk: Recording) -> Recording:
        return replace(walk, labels={**walk.labels, "condition": walk.labels["condition"].upper()})

    return lambda tree: map(capitalised, find(tree))
