"""What a plug-in subclasses or builds, to add a data set, a modality, a metric or a kind.

A plug-in is a Python package that lists its objects as entry points. `examples/plugin` in
gaitbench's repository is a whole one. Names are imported when they are first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .harness.errors import GaitbenchError as GaitbenchError
    from .protocols.kinds.kind import Kind as Kind
    from .protocols.kinds.walks.walk_kind import WalkKind as WalkKind

_MODULE_OF = {
    # Data sets
    # Modalities
    # Metrics
    # Kinds of protocol
    "Kind": ".protocols.kinds.kind",
    "WalkKind": ".protocols.kinds.walk_kind",
    # Any plug-in
    "GaitbenchError": ".harness.errors",
}

__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name], __package__), name)


def __dir__() -> list[str]:
    return __all__
