"""Recognising a model by its stored code, since release 0.1.0 stored no identity."""

import json
from typing import Any

from ..redaction import redacted_source
from .storable import redacted_submission, storable_json
from .tables import Submission


def is_legacy(submission: Submission) -> bool:
    """Tell whether a submission was run without an identity, as release 0.1.0 did."""
    return submission.identity is None and not submission.self_reported


def same_code(old: Submission, new: Submission) -> bool:
    """Tell whether `new` has the parameters and all the files of `old`, whatever their comments."""
    if _parameters(old) != _parameters(new):
        return False
    return not _unmatched(old, new)


def reads_more(old: Submission, new: Submission) -> bool:
    """Tell whether `new` depends on a file that `old` has no record of."""
    return bool(_unmatched(new, old))


def _unmatched(first: Submission, second: Submission) -> list[str]:
    """Return the files of `first` that `second` lacks under any name."""
    names = [name for name, digest in first.files.items() if digest not in second.files.values()]
    if any(name in first.sources for name in names):
        theirs = set(map(_code, second.sources.values()))
        return [n for n in names if n not in first.sources or _code(first.sources[n]) not in theirs]
    return names


def _parameters(submission: Submission) -> Any:
    return _as_stored(redacted_submission(submission.sources, submission.parameters)[1])


def _code(text: str) -> str:
    return str(_as_stored(redacted_source(text)))


def _as_stored(value: Any) -> Any:
    return json.loads(storable_json(value))
