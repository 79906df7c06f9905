"""The secrets that this process has seen. They are hidden wherever they appear."""

import json
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from urllib.parse import quote

from .names import HIDDEN, is_secret

MOST_REMEMBERED = 1000
"""Each one costs a search of every text, so a file that is full of secrets must not add more."""

_LONG = 12
_remembered: dict[str, None] = {}
_paused = threading.Event()


def remember(secret: object) -> None:
    """Hide a secret from now on, unless it is so short and plain that it may be a common word."""
    if _paused.is_set():
        return
    text = secret.decode("latin-1") if isinstance(secret, bytes) else str(secret)
    _remembered.update(dict.fromkeys(_spellings(text)))
    while len(_remembered) > MOST_REMEMBERED:
        _remembered.pop(next(iter(_remembered.copy())), None)


@contextmanager
def not_remembering() -> Iterator[None]:
    """Learn no secret during a block that reads a stranger's code.

    That code could call any text a secret, such as a board's name, and so have it stored as `***`.
    """
    is_outermost = not _paused.is_set()
    _paused.set()
    try:
        yield
    finally:
        if is_outermost:
            _paused.clear()


def remember_environment() -> None:
    """Remember the secrets in environment variables. Call it before any is removed."""
    for secret in _environment_secrets():
        remember(secret)


def known_secrets() -> list[str]:
    """Return the secrets that were remembered and those in the environment, longest first."""
    return sorted({*_remembered.copy(), *_environment_secrets()}, key=len, reverse=True)


def without_known(text: str, secrets: list[str]) -> str:
    """Return a text with each of some secrets hidden."""
    for secret in secrets:
        if secret not in text:
            continue
        if len(secret) >= _LONG:
            text = text.replace(secret, HIDDEN)
        else:  # By chance, a short one may be part of a hash or a name.
            text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", HIDDEN, text)
    return text


def is_distinctive(secret: str) -> bool:
    """Tell whether a secret is unlike any common word or number."""
    mixed = re.search(r"[A-Za-z]", secret) and re.search(r"[^A-Za-z _./-]", secret)
    return HIDDEN not in secret and (len(secret) >= _LONG or (len(secret) >= 6 and bool(mixed)))


def _environment_secrets() -> list[str]:
    # Its own dict, since each read of `os.environ` is slow, and is traced while a model runs.
    return _secrets_among(tuple(vars(os.environ)["_data"].copy().items()))


@lru_cache(maxsize=1)
def _secrets_among(variables: tuple[tuple[bytes | str, bytes | str], ...]) -> list[str]:
    decoded = ((os.fsdecode(name), os.fsdecode(value)) for name, value in variables)
    secrets = [value for name, value in decoded if is_secret(name, value)]
    return [spelling for secret in secrets for spelling in _spellings(secret)]


def _spellings(secret: str) -> set[str]:
    """Return a secret as it is, and as Python, JSON and a URL write it."""
    secret = secret.strip()
    if not is_distinctive(secret):
        return set()
    in_url = quote(secret, safe="", errors="replace")
    return {secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], in_url}
