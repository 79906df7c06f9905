"""Deciding whether two models are the same, from what they really used.

`code` and `parameters` give canonical forms. A `Tracer` records a `Trace` of what a running model
reads, and `replay` checks whether a stored trace still holds. A `ModelIdentity` combines the code,
the parameters, the trace and the training data.
"""

from .code import code_digest
from .model import ModelIdentity, describe_changes

__all__ = ["ModelIdentity", "code_digest", "describe_changes"]
