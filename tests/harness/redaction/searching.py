"""Searching all that gaitbench wrote for a text."""

import io
import json
import random
import zipfile
from base64 import urlsafe_b64decode
from contextlib import suppress


def made_up(seed):
    """Return a token that only its name, or its source, shows to be one."""
    return "".join(random.Random(seed).choices("0123456789abcdef", k=40))


def leaks(texts, *places):
    """Return each of some texts that a file holds, even in a zip or an array, with that file."""
    files = [path for place in places for path in (place, *place.rglob("*")) if path.is_file()]
    assert files
    return sorted(
        {
            (text, path.name)
            for path in files
            for content in _unpacked(path.read_bytes())
            for text in texts
            if text.encode() in content or text.encode("utf-32-le") in content
        }
    )


def _unpacked(content):
    yield content
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in archive.namelist():
                yield from _unpacked(archive.read(name))
    elif content.startswith(b"{"):
        with suppress(ValueError):
            for value in json.loads(content).values():
                if isinstance(value, str) and value.startswith("UEsD"):  # A zip, in base64.
                    yield from _unpacked(urlsafe_b64decode(value))
