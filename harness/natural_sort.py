"""Sorting text by the numbers in it."""

import re


def natural_key(label: str) -> tuple[list[str | int], str]:
    """Return a key that sorts `2km` before `10km`."""
    pieces = re.split(r"([0-9]{1,30})", label)
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], label
