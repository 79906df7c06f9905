"""One module for each kind of protocol."""

from .classification import Classification
from .identification import Identification
from .kind import Kind
from .robustness import Robustness

__all__ = ["KINDS", "Classification", "Identification", "Kind", "Robustness"]

KINDS: dict[str, type[Kind]] = {
    "identification": Identification,
    "classification": Classification,
    "robustness": Robustness,
}
"""By the `kind` key of a protocol's table. A new kind is listed here."""
