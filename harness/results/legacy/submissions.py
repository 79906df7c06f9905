"""Recognising a model by its stored code, since release 0.1.0 stored no identity."""

import json
from pathlib import PurePosixPath
from typing import Any

from ...identity import code_digest
from ...redaction import redacted_source
from ..db.storable import redacted_submission, storable_json
from ..db.tables import Submission


def is_legacy(submission: Submission) -> bool:
    """Tell whether a submission was run without an identity, as release 0.1.0 did."""
    return submission.identity is None and not submission.self_reported


def may_be_same(old: Submission, new: Submission) -> bool:
    """Tell whether `new` has the parameters and the files of `old`, as far as can be checked.

    Comments don't count. A module whose text was not stored can only be checked by its name.
    """
    if _parameters(old) != _parameters(new):
        return False
    if _same_built_in(old, new):
        return True
    modules = {PurePosixPath(name).name for name in new.files if name.endswith(".py")}
    return all(
        is_legacy(old) and name not in old.sources and name in modules
        for name in _unmatched(old, new)
    )


def has_other_files(old: Submission, new: Submission) -> bool:
    """Tell whether `new` depends on a file that is not known to be one of `old`'s."""
    return not _same_built_in(old, new) and bool(_unmatched(new, old))


def _same_built_in(old: Submission, new: Submission) -> bool:
    """A built-in model is known by its file's name, since a release may reword its code."""
    built_in = (new.identity or {}).get("built_in", False)
    return built_in and list(old.sources)[:1] == list(new.sources)[:1]


def _unmatched(first: Submission, second: Submission) -> list[str]:
    """Return the files of `first` that `second` lacks under any name."""
    digests = set(second.files.values())
    names = [name for name, digest in first.files.items() if digest not in digests]
    if any(name in first.sources for name in names):
        theirs = set(map(_code, second.sources.values()))
        return [n for n in names if n not in first.sources or _code(first.sources[n]) not in theirs]
    return names


def _parameters(submission: Submission) -> Any:
    return _as_stored(redacted_submission(submission.sources, submission.parameters)[1])


def _code(text: str) -> str:
    return code_digest(_as_stored(redacted_source(text)).encode(errors="replace"))


def _as_stored(value: Any) -> Any:
    return json.loads(storable_json(value))
