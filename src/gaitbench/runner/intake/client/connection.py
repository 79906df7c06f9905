"""Talking to an intake over HTTP. The token goes only to the given address, and never in clear."""

import getpass
import ipaddress
import json
import os
import re
import sys
import urllib.error
import urllib.request
from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException
from typing import Any, TypeVar
from urllib.parse import urlsplit

from pydantic import BaseModel

from ....harness.errors import GaitbenchError
from ....harness.redaction import remember
from ..messages import FORMAT, IntakeInfo, Refusal

TOKEN = "GAITBENCH_TOKEN"
ANSWER_SECONDS = 120
ANSWER_BYTES = 32 * 2**20

Message = TypeVar("Message", bound=BaseModel)


class UnreachableError(GaitbenchError):
    """The intake gave no answer. It may be restarting, so a later request may work."""


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would send the token on to the new address, whatever its host and its scheme."""

    def redirect_request(self, *_: object) -> None:
        return None


class Connection:
    """One team's requests to one intake.

    Attributes:
        url: The intake's address, with no slash at its end.
        intake: What it scores, and its limits.
    """

    def __init__(self, url: str, token: str | None) -> None:
        self.url, is_local = _checked_url(url)
        # A proxy only relays HTTPS, but it would read a plain request to loopback.
        proxies = urllib.request.ProxyHandler({} if is_local else None)
        self._opener = urllib.request.build_opener(proxies, _NoRedirects)
        self._headers: dict[str, str] = {}
        if self.message(_Version, "api/intake").format > FORMAT:
            raise GaitbenchError(f"{self.url} runs a newer gaitbench. Upgrade yours.")
        self.intake = self.message(IntakeInfo, "api/intake")
        self._headers["Authorization"] = f"Bearer {_checked_token(token, self.url)}"

    def message(
        self, kind: type[Message], path: str, body: Iterable[bytes] | None = None, size: int = 0
    ) -> Message:
        """Return the answer to a GET, or to a POST of `size` bytes."""
        try:
            return _parsed(kind, self.request(path, body, size))
        except (ValueError, RecursionError):
            raise self._no_intake("an answer that gaitbench can't read") from None

    def request(self, path: str, body: Iterable[bytes] | None = None, size: int = 0) -> bytes:
        """Return an answer's bytes. A refusal is raised with the intake's own message."""
        sized = {"Content-Length": str(size), "Content-Type": "application/octet-stream"}
        headers = self._headers if body is None else self._headers | sized
        request = urllib.request.Request(f"{self.url}/{path}", body, headers)
        try:
            try:
                with self._opener.open(request, timeout=ANSWER_SECONDS) as answer:
                    return bytes(answer.read(ANSWER_BYTES))
            except urllib.error.HTTPError as error:
                with error:
                    raise self._refusal(error) from None
        except (OSError, HTTPException) as error:
            reason = _printable(str(getattr(error, "reason", error)))[:200]
            raise UnreachableError(
                f"Can't reach {self.url}: {reason}. Check the address, and try again."
            ) from None

    def _refusal(self, answer: urllib.error.HTTPError) -> GaitbenchError:
        kind = UnreachableError if answer.code >= HTTPStatus.BAD_GATEWAY else GaitbenchError
        if answer.code < HTTPStatus.BAD_REQUEST:
            return self._no_intake(f"a redirect to {answer.headers.get('Location', '')[:200]!a}")
        with suppress(ValueError, RecursionError):
            return kind(_parsed(Refusal, answer.read(ANSWER_BYTES)).message)
        if answer.code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            return kind(f"The proxy at {self.url} takes no upload of this size. Tell its owner.")
        return kind(str(self._no_intake(f"HTTP status {answer.code}")))

    def _no_intake(self, answer: str) -> GaitbenchError:
        return GaitbenchError(
            f"{self.url} gave {answer}. Give the address of the intake's upload page."
        )


class _Version(BaseModel):
    format: int


def _parsed(kind: type[Message], content: bytes) -> Message:
    """Read JSON from another machine, and make its text safe for a terminal."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(plain, value))
        return _printable(value) if isinstance(value, str) else value

    return kind.model_validate(plain(json.loads(content)))


def _printable(text: str) -> str:
    return "".join(one if one.isprintable() or one == "\n" else " " for one in text)


def _checked_url(url: str) -> tuple[str, bool]:
    """Return an address that is safe for a token, and whether it is on this machine."""
    host = r"(?:[a-z0-9.-]+|\[[0-9a-f:.]+\])(?::\d{1,5})?"
    if not re.fullmatch(rf"https?://{host}(?:/[\w./~%-]*)?", url, re.IGNORECASE | re.ASCII):
        raise GaitbenchError(  # It is not repeated, since it may hold a password.
            "That is not an intake's address. Give one such as https://lab.example.org/intake, "
            "with no user, password or query."
        )
    try:
        parts = urlsplit(url)
        name = (parts.hostname or "").encode("idna").decode()
        parts.port  # noqa: B018 (it checks the range)
    except ValueError:
        raise GaitbenchError(f"{url} has no valid host and port. Check the address.") from None
    is_local = name == "localhost"
    with suppress(ValueError):
        is_local = is_local or ipaddress.ip_address(name).is_loopback
    if parts.scheme == "http" and not is_local:
        raise GaitbenchError(
            f"{url} is plain HTTP, so others on the network could read your token and your code. "
            "Ask its owner for an https:// address, or use an SSH tunnel to 127.0.0.1."
        )
    return url.rstrip("/"), is_local


def _checked_token(given: str | None, url: str) -> str:
    """Return the token that was given, or the variable's, or else ask for it without an echo."""
    token = (given or os.environ.get(TOKEN) or "").strip()
    if not token and (sys.stdin.isatty() or "ipykernel" in sys.modules):
        with suppress(EOFError, NotImplementedError):  # A notebook may be run with no user.
            token = getpass.getpass(f"Your team's token for {url}: ").strip()
    if not re.fullmatch(r"[!-~]{1,500}", token):
        problem = "That is not a token" if token else "There is no token"
        raise GaitbenchError(f"{problem}. Put the one that the intake's owner gave you in {TOKEN}.")
    remember(token)
    return token
