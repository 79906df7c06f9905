"""Which trained models make up one submission.

One file with one set of parameters is fitted anew for each protocol, so it has several ids. They
are one submission in the Overview and in JSON, and `compare` and `withdraw` take any of them.
"""

from collections import defaultdict

from sqlmodel import col, select

from .db.database import transaction
from .db.tables import Result, Submission


def submission_groups() -> dict[str, str]:
    """Return, for each stored id, the oldest id of the submission that it is part of.

    A submission is on a board once, so a model that was trained again starts a new one. A model
    that was fitted through `--train-on` is a submission by itself.
    """
    query = select(Submission.id, Submission.legacy_id, Submission.model_id)
    used = select(Result.submission_id, Result.board_id, Result.lent).order_by(col(Result.created))
    with transaction() as session:
        models = {key: legacy or model or key for key, legacy, model in session.exec(query)}
        results = session.exec(used).all()
    boards: dict[str, set[str]] = defaultdict(set)
    for key, board, _ in results:
        boards[key].add(board)
    groups = {key: key for key, _, lent in results if lent}
    covered: dict[str, dict[str, set[str]]] = defaultdict(dict)  # By model, and then by group.
    for key, own in boards.items():
        if key not in groups:
            taken = covered[models[key]]
            groups[key] = next((group for group in reversed(taken) if not taken[group] & own), key)
            taken.setdefault(groups[key], set()).update(own)
    return groups
