"""What walks are called in messages and results."""

import re

import pandas as pd


def walk_names(walks: pd.DataFrame) -> list[str]:
    """Return names such as `088/nm-02/018`, leaving out the labels that a walk doesn't have."""
    labels = zip(*(walks[c].tolist() for c in ("subject", "condition", "run", "view")), strict=True)
    return [walk_name(*each) for each in labels]


def walk_name(*labels: str) -> str:
    subject, condition, run, view = labels
    return "/".join(filter(None, (subject, "-".join(filter(None, (condition, run))), view)))


def natural_key(label: str) -> tuple[list[str | int], str]:
    """Return a key that sorts `2km` before `10km`."""
    pieces = re.split(r"([0-9]{1,30})", label)
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], label
