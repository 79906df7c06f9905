"""Scoring a submission, for tests that look at its board."""

import gaitbench


def entries_of(file, protocols):
    """Score in this process, and return the stored entries."""
    entries = []
    gaitbench.submit(file, protocols, workers=0, on_result=entries.append)
    return entries
