"""Cleaning each value before it is stored, so that it has no secret, NaN or invalid character."""

import json
import math
from typing import Any

from sqlalchemy import event

from ...redaction import redacted, redacted_source, secret_parameters
from .tables import Attempt, Submission


class _Json(str):
    """Text that is already storable, and that redacting again could break."""


def storable_json(value: Any) -> str:
    """Return strict JSON, with null for NaN and the infinities, and with no secret."""
    return _Json(json.dumps(_finite(redacted(value, by_name=False))))


def storable(parameters: Any) -> Any:
    """Return a statement's parameters with no secret, and no character that a database refuses."""
    if isinstance(parameters, str) and not isinstance(parameters, _Json):
        # A file name that isn't UTF-8 holds lone surrogates.
        text = parameters.encode(errors="backslashreplace").decode()
        return redacted(text.replace("\0", "\N{REPLACEMENT CHARACTER}"))
    if isinstance(parameters, dict):
        return {name: storable(value) for name, value in parameters.items()}
    if isinstance(parameters, list | tuple):
        return type(parameters)(map(storable, parameters))
    return parameters


def redacted_submission(
    sources: dict[str, str], parameters: dict[str, Any]
) -> tuple[dict[str, str], dict[str, Any]]:
    """Return a submission's files and parameters, with the secrets of each hidden in both."""
    # The variable that a default came from may not be set in this process.
    from_variables = {name for code in sources.values() for name in secret_parameters(code)}
    parameters = {
        name: redacted({"secret": value})["secret"] if name in from_variables else value
        for name, value in parameters.items()
    }
    sources = {name: redacted_source(code) for name, code in sources.items()}
    parameters = redacted(parameters)
    return redacted(sources, by_name=False), parameters


@event.listens_for(Submission, "before_insert")
def _before_submission(_mapper: object, _connection: object, row: Submission) -> None:
    row.sources, row.parameters = redacted_submission(row.sources, row.parameters)


@event.listens_for(Attempt, "before_insert")
@event.listens_for(Attempt, "before_update")
def _before_attempt(_mapper: object, _connection: object, row: Attempt) -> None:
    row.parameters = redacted(row.parameters)


def _finite(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return value
