"""The stored names of plug-in metrics, such as `mrr.3fa2c1/nm`.

The six digits are a hash of the metric's definition. Results are ranked, paired and averaged by
name, so two definitions are never mixed.
"""

import re

DIGITS = 6
NOTE_START = "The extra metric "
"""How every note on a plug-in metric starts."""
_STORED = re.compile(rf"([^/.]+)\.[0-9a-f]{{{DIGITS}}}(/|$)")


def stored_name(name: str, digest: str) -> str:
    """Return the name under which one definition of a plug-in metric is stored."""
    return f"{name}.{digest[:DIGITS]}"


def plugin_name(stored: str) -> str | None:
    """Return `mrr` for `mrr.3fa2c1/nm`, and None for a protocol's own metric."""
    found = _STORED.match(stored)
    return found[1] if found else None
