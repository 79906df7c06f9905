"""The names of walks in messages and results."""

import pandas as pd


def walk_names(walks: pd.DataFrame) -> list[str]:
    """Return names such as `088/nm-02/018`, leaving out the labels that a walk doesn't have."""
    labels = zip(*(walks[c].tolist() for c in ("subject", "condition", "run", "view")), strict=True)
    return [walk_name(*each) for each in labels]


def walk_name(*labels: str) -> str:
    """Return the name of the walk with this subject, condition, run and view."""
    subject, condition, run, view = labels
    return "/".join(filter(None, (subject, "-".join(filter(None, (condition, run))), view)))
