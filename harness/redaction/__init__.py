"""Keeping secrets, such as tokens and passwords, out of everything that is shown or stored.

A secret is found in three ways: by its name (`names`), by a service's format (`formats`), or
because this process has already seen the same text as a secret (`known`).
"""

from .known import known_secrets, not_remembering, remember, remember_environment
from .names import HIDDEN, is_secret, is_secret_name
from .source import redacted_source, remember_secrets_in, secret_parameters
from .text import quote_password, redacted, redacted_command

__all__ = [
    "HIDDEN",
    "is_secret",
    "is_secret_name",
    "known_secrets",
    "not_remembering",
    "quote_password",
    "redacted",
    "redacted_command",
    "redacted_source",
    "remember",
    "remember_environment",
    "remember_secrets_in",
    "secret_parameters",
]
