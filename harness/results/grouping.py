"""Which trained models belong together.

One file with one set of parameters is fitted anew for each protocol, so it has several ids. They
are one submission in JSON, and `compare` and `withdraw` take any of them. In a table they are one
row, which is called a configuration.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field

from sqlmodel import Session, col, func, select

from .db.database import transaction
from .db.tables import Result, Submission


@dataclass(eq=False)
class StoredModel:
    """The small columns of a stored submission, and those of its oldest result."""

    id: str
    name: str
    code_id: str
    """It is the same for every fit of one code with one set of parameters."""
    self_reported: bool
    attempt_id: str | None
    training: str
    boards: set[str] = field(default_factory=set)
    lent: set[str] = field(default_factory=set)
    """The boards for which it was fitted on another protocol, through `--train-on`."""
    withdrawn: set[str] = field(default_factory=set)

    @property
    def listed(self) -> set[str]:
        return self.boards - self.withdrawn


def stored_models(session: Session, names: Collection[str] | None = None) -> list[StoredModel]:
    """Return the submissions that have a result, oldest first: all, or those of some names."""
    code_id = func.coalesce(Submission.legacy_id, Submission.model_id, Submission.id)
    model = (Submission.id, Submission.name, code_id, Submission.self_reported)
    result = (Result.attempt_id, Result.training, Result.board_id, Result.lent, Result.withdrawn)
    query = select(*model, *result).join(Result).order_by(col(Result.created))  # type: ignore[call-overload]
    if names is not None:
        query = query.where(col(Submission.name).in_(names))
    models: dict[str, StoredModel] = {}
    for key, *fields, board, lent, withdrawn in session.exec(query):
        found = models.get(key) or models.setdefault(key, StoredModel(key, *fields))
        found.boards.add(board)
        if lent:
            found.lent.add(board)
        if withdrawn:
            found.withdrawn.add(board)
    return list(models.values())


def submission_groups() -> dict[str, str]:
    """Return, for each stored id, the oldest id of the submission that it is part of.

    A submission is on a board once, so a model that was trained again starts a new one. A model
    that was fitted through `--train-on` is a submission by itself.
    """
    with transaction() as session:
        models = stored_models(session)
    return _grouped((m.id, [] if m.lent else [m.code_id], m.boards) for m in models)


def configuration_keys(models: Collection[StoredModel]) -> dict[tuple[str, str], str]:
    """Return the key of each entry's row in a table, by its submission's id and its board's.

    The rows are as in `submission_groups`, but fewer cells stay empty. Models of one name also
    share a row if one command made them, or if they are self-reported with one training history.
    """

    def shared(model: StoredModel) -> list[Hashable]:
        if model.self_reported:
            return [(model.name, model.training)]
        if model.lent:
            return []
        return [model.code_id, *([(model.name, model.attempt_id)] if model.attempt_id else [])]

    groups = _grouped((model.id, shared(model), model.listed) for model in models)
    keys = {(model.id, board): groups[model.id] for model in models for board in model.boards}
    taken = {(groups[model.id], board) for model in models for board in model.listed}
    usual = {m.code_id: groups[m.id] for m in models if m.listed and not m.lent}
    for model in models:
        # On the protocol that it was fitted on, a lent model is also the usual one.
        if model.lent and (group := usual.get(model.code_id)):
            for board in model.listed - model.lent:
                if (group, board) not in taken:
                    keys[model.id, board] = group
                    taken.add((group, board))
    return keys


def _grouped(models: Iterable[tuple[str, list[Hashable], set[str]]]) -> dict[str, str]:
    """Put each id in the newest group that shares a key with it, unless they share a board."""
    groups: dict[str, str] = {}
    newest: dict[Hashable, str] = {}
    covered: dict[str, set[str]] = defaultdict(set)
    for own, keys, boards in models:
        related = (newest[key] for key in keys if key in newest)
        groups[own] = next((group for group in related if not covered[group] & boards), own)
        covered[groups[own]] |= boards
        newest |= dict.fromkeys(keys, groups[own])
    return groups
