"""One module for each kind of protocol."""

from .kind import Kind
from .scenes.multi_person import MultiToMulti, SingleToMulti
from .scenes.reid import Reid
from .scenes.segmentation import Segmentation
from .scenes.tracking import Tracking
from .walks.classification import Classification
from .walks.identification import Identification
from .walks.robustness import Robustness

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
