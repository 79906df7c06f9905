"""What every value passes through on its way into the database."""

import json
import math
from typing import Any

from ..redaction import redacted


class _Json(str):
    """Text that is already storable, and that redacting again could break."""


def storable_json(value: Any) -> str:
    """Return strict JSON, with null for NaN and the infinities, and with no password."""
    return _Json(json.dumps(_finite(redacted(value))))


def storable(parameters: Any) -> Any:
    """Return a statement's parameters with no password, and no character that a database bars."""
    if isinstance(parameters, str) and not isinstance(parameters, _Json):
        # A file name that isn't UTF-8 holds lone surrogates.
        text = parameters.encode(errors="backslashreplace").decode()
        return redacted(text.replace("\0", "\N{REPLACEMENT CHARACTER}"))
    if isinstance(parameters, dict):
        return {name: storable(value) for name, value in parameters.items()}
    if isinstance(parameters, list | tuple):
        return type(parameters)(map(storable, parameters))
    return parameters


def _finite(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return value
