"""Telling from a name, such as that of a parameter or a variable, whether it holds a secret."""

import re
from functools import lru_cache

HIDDEN = "***"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_NAME = re.compile(
    r"""
    (?:password|passwd|passphrase|secret|credentials?)$
    # `token` and `key` are everyday words in machine learning. After one of these they are not.
    | \b(?:access|account|admin|anthropic|api|app|auth|aws|azure|bearer|bot|client|comet|deploy
        |encryption|gh|github|gitlab|hf|hub|huggingface|kaggle|licen[cs]e|master|mlflow|neptune
        |oauth|openai|private|refresh|roboflow|sas|secret|security|service|signing|slack|ssh
        |subscription|telegram|wandb)\ ?(?:key|token)$
    | \b(?:session\ token|tracking\ token|access\ key\ id|(?:db|mysql|proxy|smtp)\ ?(?:pass|pwd))$
    """,
    re.VERBOSE,
)
_MAYBE_SECRET_NAME = re.compile(r"\b(?:token|auth|authorization|cookie|pass|pat|pwd|key|api keys)$")
_LOOK_UP_KEY = re.compile(r"\b(?:cache|checkpoint|ckpt|data|dataset|hash|model|run|weights) key$")
_ONE_WORD = re.compile(r"[\w+/=.~:%-]{12,}", re.ASCII)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_URL_SAFE = re.compile(r"(?=.*[A-Z])(?=.*[a-z])(?=.{24})[^\W_]*+(?:[_-][^\W_]*+){0,3}")
_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_HEX = re.compile(r"[0-9a-f-]+")
_PATH = re.compile(r"(?:~|\.{0,2})/[^+=]*")
_VARIABLE = re.compile(r"\$?\{?[A-Z_]+\}?")


def is_secret_name(name: str) -> bool:
    """Tell whether a name alone says that its value is a secret.

    It does for `WANDB_API_KEY`, `hf_token` and `dbPassword`. It does not for `num_tokens`,
    `cls_token`, `key` or `token`, whose values often change a model: see `is_secret`.
    """
    return bool(_SECRET_NAME.search(_words(name[-80:])))


def is_secret(name: str, value: object) -> bool:
    """Tell whether a named value is a secret.

    `use_auth_token=True` and `token="cls"` are not. `token` with a long random text is.
    """
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    if isinstance(value, int):
        return value > 999 and is_secret_name(name)
    if not isinstance(value, str) or not value.strip():
        return False
    words = _words(name[-80:])
    if _SECRET_NAME.search(words):
        # These say where the secret is: GOOGLE_APPLICATION_CREDENTIALS, or api_key="MY_API_KEY".
        file = words.endswith(("credentials", "key")) and _is_path(value)
        return not (file or (_VARIABLE.fullmatch(value) and "_" in value and is_secret_name(value)))
    if not _MAYBE_SECRET_NAME.search(words) or _LOOK_UP_KEY.search(words):
        return False
    if words.endswith("key") and not name.isupper() and _HEX.fullmatch(value):
        return False  # It is a hash.
    return looks_random(value.strip())


def looks_random(text: str) -> bool:
    """Tell a generated text from words, such as `layer4_block2`, and from a path."""
    if not _ONE_WORD.fullmatch(text) or _is_path(text):
        return False
    if _URL_SAFE.fullmatch(text) and len(_RUN.findall(text)) >= len(text) / 3.3:
        return True
    return bool(_UUID.fullmatch(text)) or any(map(_is_random_word, re.split(r"[_.:/=-]", text)))


def _is_random_word(piece: str) -> bool:
    """Tell random letters and digits from a name such as `Conv2dNormActivation`."""
    if len(piece) < 12:
        return False
    if piece.lower() != piece != piece.upper():
        in_words = sum(map(len, re.findall(r"[A-Z]?[a-z]{3,}", piece))) / len(piece)
        has_digits = len(re.findall(r"\d+", piece)) > 2
        return in_words < (0.8 if has_digits and len(piece) >= 24 else 0.5) or len(piece) >= 36
    return len(piece) >= 24 or len(re.findall(r"\d+|\D+", piece)) >= 5


def _is_path(text: str) -> bool:
    return bool(_PATH.fullmatch(text)) and not re.search(r"[A-Za-z0-9]{16}", text)


@lru_cache(maxsize=1024)
def _words(name: str) -> str:
    return " ".join(_WORD.findall(name)).lower()
