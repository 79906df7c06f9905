"""One module for each kind of protocol."""

from .classification import Classification
from .identification import Identification
from .kind import Kind
from .multi_person import MultiToMulti, SingleToMulti
from .reid import Reid
from .robustness import Robustness
from .segmentation import Segmentation
from .tracking import Tracking

__all__ = ["KINDS", "Identification", "Kind"]

KINDS: dict[str, type[Kind]] = {
    "identification": Identification,
    "classification": Classification,
    "robustness": Robustness,
    "single-to-multi": SingleToMulti,
    "multi-to-multi": MultiToMulti,
    "segmentation": Segmentation,
    "tracking": Tracking,
    "reid": Reid,
}
"""By the `kind` key of a protocol's table. A new kind is listed here."""
