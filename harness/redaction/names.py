"""Telling from a name, such as that of a parameter or a variable, whether it holds a secret."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ENDINGS = ("password", "passwd", "passphrase", "secret", "credential", "credentials")
# `token` and `key` are everyday words in machine learning. After one of these they are not.
_QUALIFIERS = [
    "access",
    "account",
    "admin",
    "anthropic",
    "api",
    "app",
    "auth",
    "aws",
    "azure",
    "bearer",
    "bot",
    "client",
    "comet",
    "deploy",
    "encryption",
    "gh",
    "github",
    "gitlab",
    "hf",
    "hub",
    "huggingface",
    "kaggle",
    "licence",
    "license",
    "master",
    "mlflow",
    "neptune",
    "oauth",
    "openai",
    "private",
    "refresh",
    "roboflow",
    "sas",
    "secret",
    "security",
    "service",
    "session",
    "signing",
    "slack",
    "ssh",
    "storage",
    "subscription",
    "telegram",
    "tracking",
    "wandb",
]
_PAIRS = {first + last for first in _QUALIFIERS for last in ("key", "token")} - {"sessionkey"}
_PAIRS |= {"accesskeyid", "dbpass", "dbpwd", "mysqlpwd", "proxypass", "smtppass"}
_DOUBTFUL = {"token", "auth", "authorization", "cookie", "pass", "pat", "pwd", "sig", "signature"}
_RANDOM = re.compile(r"[\w+/=.~:%-]{12,}", re.ASCII)
_PATH = re.compile(r"(?:~|\.{0,2})(?:/[\w.-]+)+/?")


def is_secret_name(name: str) -> bool:
    """Tell whether a name alone says that its value is a secret.

    It does for `WANDB_API_KEY`, `hf_token` and `dbPassword`. It does not for `num_tokens`,
    `cls_token`, `key` or `token`, whose values often change a model: see `is_secret`.
    """
    words = _words(name)
    if not words:
        return False
    endings = {"".join(words[-count:]) for count in (1, 2, 3)}
    return words[-1].endswith(_ENDINGS) or not _PAIRS.isdisjoint(endings)


def is_secret(name: str, value: object) -> bool:
    """Tell whether a named value is a secret.

    `use_auth_token=True` and `token="cls"` are not. `token` with a long random text is.
    """
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    if isinstance(value, int) and value > 999:
        return is_secret_name(name)
    if not isinstance(value, str) or not value.strip():
        return False
    words = _words(name)
    if is_secret_name(name):
        # GOOGLE_APPLICATION_CREDENTIALS and `ssh_key` name the file that holds the secret.
        return not (words[-1] in ("credentials", "key") and _is_path(value))
    # `MY_SERVICE_KEY` is most often a secret, but `cache_key` is a hash.
    shouted_key = name.isupper() and words[-1:] == ["key"] and "cache" not in words
    return bool(words) and (words[-1] in _DOUBTFUL or shouted_key) and looks_random(value)


def looks_random(text: str) -> bool:
    """Tell a generated text from words, such as `layer4_block2`, and from a path."""
    if not _RANDOM.fullmatch(text) or _is_path(text):
        return False
    # Words are long runs of letters. In a generated text, the kind of character keeps changing.
    pieces = re.split(r"[_.:/-]", text)
    runs = [len(re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", piece)) for piece in pieces]
    return any(
        len(piece) >= 20 or (len(piece) >= 8 and count >= 4)
        for piece, count in zip(pieces, runs, strict=True)
    )


def _is_path(text: str) -> bool:
    return bool(_PATH.fullmatch(text)) and max(map(len, text.split("/"))) < 20


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name[-80:])]
