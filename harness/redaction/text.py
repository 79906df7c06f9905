"""Hiding the secrets in a text, or in nested lists and dicts. Time is linear in their size."""

import ast
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any
from urllib.parse import quote, unquote

from .formats import without_tokens
from .known import is_distinctive, known_secrets, remember, without_known
from .names import HIDDEN, is_secret, is_secret_name, looks_random

# Quotes at the end belong to the text around the URL.
_IN_QUERY = re.compile(
    r"""([?&;](?P<name>[\w.-]{1,40})=)(?!["'])
    (?P<value>[^&\s]+?)(?=['"]{1,9}(?:[,)\]}:+<>]|\.\w{1,20}\(|\.?(?:[&\s]|$))|[&\s]|$)""",
    re.VERBOSE,
)
_AFTER_USER = re.compile(
    r"""
    (://[^\s:/\['"]*+:)
    (?!\d{1,5}(?:[/\s'",)]|$))          # That is a host and its port.
    (?P<value>(?:(?!://)[^@\n])*+       # People don't encode passwords, so it may hold anything,
    (?:@(?:(?!://)[^@\s])*+(?=@))*+)    # even an @.
    (?=@)
    """,
    re.VERBOSE,
)
_TOKEN_AS_USER = re.compile(r"(https?://)(?P<value>[^\s:/@?#'\"]++)(?=@(?![^\s/]*@))", re.I)
# The same, in a URL that is itself percent-encoded inside another.
_NESTED_AFTER_USER = re.compile(
    r"(%3A%2F%2F[\w.~-]*+%3A)(?P<value>(?:(?!%3A%2F%2F)[^\s&])*)(?=%40)", re.I
)
_NESTED_IN_QUERY = re.compile(
    r"(%(?:3F|26)(?P<name>[\w.-]{1,40})%3D)(?P<value>(?:(?!%26|%3F)[\w.~%+-])+)", re.I
)
_SECRET_IN_URL = re.compile(r"(?:^|[_-])(?:sig|signature)$|(?<!num_)(?<!max_)(?:token|pwd)$", re.I)
_TEMPLATE = re.compile(r"""\$?\{[^{}]*\}|%s|%\(\w+\)s|["'] ?\+.*""")

# The name and its separator, in Python, JSON, YAML, a header or a command.
_LABEL = re.compile(
    r"""(?<![\w-])(?:
        (?P<name>[\w-]{1,80}+)\\?["']?\]?(?::\ ?str)?[ \t]{0,40}[=:][ \t]{0,40}
        | --(?P<option>[\w-]{1,80}+)[ ]
    )""",
    re.VERBOSE,
)
_QUOTED = re.compile(r"""b?\\?(["'])(?![\s,)+%.])(?P<value>[^"'\n]{1,4096}?)\\?\1""")
_BARE = re.compile(r"""(?P<value>[^\s"'`,;&()\[\]{}<>\\]{1,4096}+)(?!["'(\[]\w)""")
_CODE = re.compile(r"(?:[A-Za-z_]\w*\.)*[A-Za-z_]+:?|(?:[A-Za-z_]\w*\.)+\w+")
_BEARER = re.compile(r"\b((?:Bearer|Basic|Token|token|login) )([\w+/=.~-]{12,})")
_HINT = re.compile(r"pass|pwd|secret|cred|key|token|auth|cookie|pat", re.I)


def redacted(value: Any, *, by_name: bool = True) -> Any:
    """Return a text, or nested lists and dicts, with `***` in place of each secret.

    With `by_name`, a dict's keys are taken for the names of parameters. A value that its name shows
    to be a secret is then hidden, here and in every later text.

    >>> redacted({"hf_token": "abc", "tokens": 196, "url": "https://host/a.pt?sig=abc"})
    {'hf_token': '***', 'tokens': 196, 'url': 'https://host/a.pt?sig=***'}
    """
    if by_name:
        value = _without_named(value, "")
    return _redacted(value, known_secrets())


def redacted_command(command: str) -> str:
    """Return a shell command with no secret, even a short one that is given to `--set`."""
    try:
        words = shlex.split(command)
    except ValueError:
        return str(redacted(command))
    hidden = words[:1]
    for before, word in pairwise(words):
        name, _, text = word.partition("=")
        value: Any = text
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = ast.literal_eval(text) if before == "--set" else text
        secret = before == "--set" and is_secret(name, value)
        hidden.append(f"{name}={redacted({name: value})[name]}" if secret else redacted(word))
    return command if hidden == words else shlex.join(hidden)


def labelled_secrets(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each secret that follows its name, as in `api_key: abc123`."""
    end = 0
    for label in _LABEL.finditer(text) if _HINT.search(text) else ():
        name = label["name"] or label["option"]
        if label.start() < end or not _HINT.search(name):
            continue
        found = _QUOTED.match(text, label.end()) or _BARE.match(text, label.end())
        if not found or not is_secret(name, value := found["value"]) or _TEMPLATE.search(value):
            continue
        # Without quotes it may be code or prose, as in `connect(password=password)`.
        plain = not is_distinctive(value) or (_CODE.fullmatch(value) and not looks_random(value))
        if found.re is _QUOTED or not plain:
            end = found.end()
            yield found.span("value")


def quote_password(url: str) -> str:
    """Percent-encode a URL's password, or a parser may take part of it for a host, and show it."""

    def encode(found: re.Match[str]) -> str:
        if not _is_secret_in_url(found):
            return found[0]
        return found[1] + quote(unquote(found["value"]), safe="")

    return _AFTER_USER.sub(encode, _IN_QUERY.sub(encode, url))


def _without_named(value: Any, name: str) -> Any:
    if isinstance(value, Mapping):
        # All that `credentials` holds is secret, whatever the inner names.
        inherited = name if is_secret_name(name) else ""
        return {key: _without_named(item, inherited or str(key)) for key, item in value.items()}
    if type(value) in (list, tuple):
        if name == "auth" and len(value) == 2:  # As requests takes a user and a password.
            return type(value)([value[0], _without_named(value[1], "password")])
        return type(value)(_without_named(item, name) for item in value)
    if name and is_secret(name, value):
        remember(value)
        return HIDDEN
    return value


def _redacted(value: Any, known: list[str]) -> Any:
    if isinstance(value, str):
        text = _redacted_text(value, known)
        return value if text == value else text
    if isinstance(value, Mapping):
        return {_redacted(key, known): _redacted(item, known) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)([_redacted(item, known) for item in value])
    return value


def _redacted_text(text: str, known: list[str]) -> str:
    text = without_known(text, known)
    if "=" in text or ":" in text or "%" in text or " " in text:
        for form in (_IN_QUERY, _AFTER_USER, _TOKEN_AS_USER, _NESTED_IN_QUERY, _NESTED_AFTER_USER):
            text = form.sub(_hide_in_url, text)
        text = _BEARER.sub(lambda m: m[1] + HIDDEN if looks_random(m[2]) else m[0], text)
        pieces, kept = [], 0
        for start, end in labelled_secrets(text):
            pieces += [text[kept:start], HIDDEN]
            kept = end
        text = "".join([*pieces, text[kept:]])
    return without_tokens(text) if len(text) >= 20 else text


def _hide_in_url(found: re.Match[str]) -> str:
    if _is_secret_in_url(found) and not _TEMPLATE.fullmatch(found["value"]):
        return found[1] + HIDDEN
    return found[0]


def _is_secret_in_url(found: re.Match[str]) -> bool:
    name = found.groupdict().get("name")
    return name is None or bool(_SECRET_IN_URL.search(name)) or is_secret(name, found["value"])
