"""Decides when two models are the same, from what they really used.

`code` and `parameters` give canonical forms. A `Tracer` records a `Trace` of what a running model
reads, and replays stored traces. A `ModelIdentity` joins the three with the training data.
"""

from .code import code_digest
from .model import ModelIdentity, describe_changes

__all__ = ["ModelIdentity", "code_digest", "describe_changes"]
