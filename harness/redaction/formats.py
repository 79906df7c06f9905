"""Finding the tokens that services issue by their formats, with the detect-secrets library.

Only the patterns of its detectors are used. Its `verify` methods, which send a token to its
service to test it, and the scanner that calls them, are never run. Its detectors of high entropy
are left out, since they take every hash and revision for a secret.
"""

import re
from functools import cache

from .names import HIDDEN, looks_random

# Some patterns take quadratic time, so a very long word is searched in pieces.
_WORD = re.compile(r"[\w+/=.:-]{20,2048}", re.ASCII)
_PLAIN_LOOKING = re.compile(
    r"A[KS]IA[0-9A-Z]{16}|xox.-|\bgl[a-z]{2,5}-|\bgh._|-us\d|\b(?:AC|SK)[0-9a-f]{32}"
)
_LONG_RUN = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*+[0-9])[A-Za-z0-9]{28}")
_HASH = re.compile(r"(?<![A-Za-z0-9])[0-9a-f]{12,}(?![A-Za-z0-9])")
_REST = re.compile(r"[\w.+=-]*(?<!\.)", re.ASCII)
_PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----)[\w\s+/=\\]{40,}"
)
# Services that machine-learning code often uses, and that detect-secrets doesn't know.
_MORE = re.compile(
    r"""(?:hf|api_org)_[A-Za-z0-9]{30} | github_pat_\w{40} | wandb_v1_\w{40} | npm_[A-Za-z0-9]{36}
    | sk-(?:ant|proj)-[\w-]{40} | sk-[A-Za-z0-9]{40} | AIza[\w-]{35}
    | (?:KGAT_|dapi)[0-9a-f]{32}""",
    re.VERBOSE,
)


def without_tokens(text: str) -> str:
    """Return a text with each private key, and each token in a known format, hidden."""
    return _WORD.sub(_without_token, _PRIVATE_KEY.sub(rf"\1{HIDDEN}", text))


def _without_token(word: re.Match[str]) -> str:
    text, plain, patterns = word[0], _HASH.sub("0", word[0]), [_MORE]
    # Names and hashes, which are nearly all that is stored, never wait for the library's import.
    if _PLAIN_LOOKING.search(text) or _LONG_RUN.search(plain) or looks_random(plain):
        patterns += _patterns()
    spans = [found.span() for pattern in patterns for found in pattern.finditer(text)]
    pieces, kept = [], 0
    for start, end in sorted(spans):
        if start >= kept and not text[start - 1 : start].isalnum():
            pieces += [text[kept:start], HIDDEN]
            rest = _REST.match(text, end)  # Some patterns match only the start of a token.
            kept = rest.end() if rest else end
    return "".join([*pieces, text[kept:]])


@cache
def _patterns() -> list[re.Pattern[str]]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    # These find no token, or take names such as APEX_OPTIONS for one.
    unwanted = ("basic_auth", "ip_public", "private_key", "artifactory", "ibm_cloud_iam")
    detectors: dict[str, type] = get_mapping_from_secret_type_to_class()
    return [
        pattern
        for detector in detectors.values()
        if not detector.__module__.endswith(unwanted)
        for pattern in getattr(detector, "denylist", ())
    ]
