"""The kinds of protocol. A kind is one class, which a protocol file names with `kind = "..."`.

kind.py     what every kind has: its keys, its split and its training data
walks/      identification, classification and robustness, and the base classes for plug-ins
scenes/     segmentation, tracking, re-identification, and recognition of people who walk together
misses.py   choosing the wrong answers that a result keeps for display

Kinds are found through the entry-point group `gaitbench.kinds`. pyproject.toml lists ours.
"""

import difflib

from ...harness.errors import GaitbenchError
from ...harness.registry import Registry
from .kind import Kind

__all__ = ["KINDS", "Kind", "kind_class"]

KINDS = Registry[type[Kind]]("gaitbench.kinds", Kind)


def kind_class(name: object) -> type[Kind]:
    """Return the class for a protocol's `kind` key, in any case of letters."""
    names = {known.lower(): known for known in KINDS.names()}
    wanted = str(name).lower()
    if wanted in names:
        found = KINDS[names[wanted]]
        if not isinstance(found, type):
            raise GaitbenchError(f"the entry point of {wanted} must name a class, not an object")
        return found
    advice = f"give one of {', '.join(map(repr, names))}"
    if not isinstance(name, str):
        raise GaitbenchError(advice)
    if near := difflib.get_close_matches(wanted, names, 1, cutoff=0.75):
        raise GaitbenchError(f"{advice}. The nearest to {name[:80]!r} is {near[0]!r}")
    raise GaitbenchError(f"{advice}, or install the plug-in that adds {name[:80]!r}")
