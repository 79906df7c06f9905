"""Recognising a model by its stored code, since release 0.1.0 stored no identity."""

import json
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from sqlmodel import Session, col, select

from ...identity import code_digest
from ...redaction import redacted_source
from ..db.storable import redacted_submission, storable_json
from ..db.tables import Result, Submission


def is_legacy(submission: Submission) -> bool:
    """Tell whether a submission was run without an identity, as release 0.1.0 did."""
    return submission.identity is None and not submission.self_reported


def matching_code(session: Session, submission: Submission) -> list[Submission]:
    """Return the stored submissions that may be this one, where just one of the two is old."""
    if submission.self_reported:
        return []
    has_model = col(Submission.model_id).is_not(None)
    other_side = has_model if is_legacy(submission) else ~has_model
    same_name = select(Submission).where(Submission.name == submission.name, other_side)
    found = []
    for other in session.exec(same_name.where(~col(Submission.self_reported))):
        old, new = (other, submission) if is_legacy(other) else (submission, other)
        if is_legacy(old) and not is_legacy(new) and may_be_same(old, new):
            found.append(other)
    return found


def legacy_id(
    session: Session, new: Submission, related: Sequence[tuple[Submission, bool]]
) -> str | None:
    """Return the id that release 0.1.0 gave this model, if nothing stored says otherwise.

    `related` has the stored submissions that may be the same model, newest first. Each comes with
    whether it is on the new result's board already, which shows that its outputs differ.
    """
    if is_legacy(new):
        return None
    for other, _ in related:
        if not is_legacy(other):
            return other.legacy_id
    for old, on_board in related:
        taken = session.exec(select(Submission.id).filter_by(legacy_id=old.id)).first()
        lent = session.exec(select(Result.id).filter_by(submission_id=old.id, lent=True)).first()
        if not (taken or lent or on_board or has_other_files(old, new)):
            return old.id
    return None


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
