"""Keeping the passwords in URLs out of everything that is shown or stored."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote

from .names import is_secret, is_secret_name

__all__ = ["HIDDEN", "encoded", "is_secret", "is_secret_name", "redacted"]

HIDDEN = "***"

_NAME = r"\w{0,20}(?:password|passwd|pwd|secret|token)"
# Quotes at the end belong to the text around the URL.
_IN_QUERY = re.compile(
    rf"""([?&;]{_NAME}=)[^&\s]+?(?=(?:['"]{{1,9}}[,.)\]}}]*)?(?:[&\s]|$))""", re.I
)
_AFTER_USER = re.compile(
    r"""
    (://[^\s:/\[]*:)
    (?!\d{1,5}(?:[/\s'",)]|$))  # That is a host and its port.
    (?:(?!://)[^@\n])*          # People don't encode passwords, so it may hold anything,
    (?:@(?:(?!://)[^@\s])*)*    # even an @.
    (?=@)
    """,
    re.VERBOSE,
)
_TOKEN_AS_USER = re.compile(r"(https?://)[^\s:/@?#'\"]+(?=@[^\s:/@]*(?![^\s/]*@))", re.I)
# The same, in a URL that is itself percent-encoded inside another.
_NESTED_AFTER_USER = re.compile(r"(%3A%2F%2F[\w.~-]*%3A)(?:(?!%3A%2F%2F)[^\s&])*(?=%40)", re.I)
_NESTED_IN_QUERY = re.compile(rf"(%(?:3F|26){_NAME}%3D)(?:(?!%26)[\w.~%+-])+", re.I)
_SECRETS = (_IN_QUERY, _AFTER_USER, _TOKEN_AS_USER, _NESTED_IN_QUERY, _NESTED_AFTER_USER)


def redacted(value: Any) -> Any:
    """Hide each URL's password in some text, or in all the text of nested lists and dicts."""
    if isinstance(value, str):
        if "://" in value or "=" in value or "%" in value:
            for secret in _SECRETS:
                value = secret.sub(rf"\1{HIDDEN}", value)
        return value
    if isinstance(value, Mapping):
        return {redacted(key): redacted(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [redacted(item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


def encoded(url: str) -> str:
    """Percent-encode a URL's password, or a parser may take part of it for a host, and show it."""
    for secret in (_IN_QUERY, _AFTER_USER):
        url = secret.sub(lambda m: m[1] + quote(unquote(m[0][len(m[1]) :]), safe=""), url)
    return url
