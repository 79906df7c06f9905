"""Giving an identity to a board of release 0.1.0, from the data that it was scored on."""

from collections.abc import Sequence

from sqlmodel import select

from ..board_identity import identity_of
from ..db.database import transaction
from ..db.tables import Board, Result
from ..marks import MIXED
from .old_boards import TOLERANCE, intensity_gaps


def unidentified_boards(key: str) -> dict[str, set[str]]:
    """Return the ids of the old boards with a key, and the data sets that their results name."""
    query = select(Board.id, Result.protocol).join(Result).distinct()
    found: dict[str, set[str]] = {}
    with transaction() as session:
        rows = session.exec(query.where(Board.key == key, Board.fingerprints == b""))
        for board, protocol in rows:
            found.setdefault(board, set()).add(protocol.partition("/")[0])
    return found


def identify_old_board(board_id: str, copies: Sequence[Board]) -> None:
    """Give an old board the identity of the stored data that its results were scored on."""
    with transaction(write=True) as session:
        old = session.get_one(Board, board_id)
        if old.fingerprints:
            return
        found = [
            (copy.form, identity)
            for copy in copies
            if (identity := identity_of(copy))
            and copy.key == old.key
            and (intensity_gaps(old, identity.residues) <= TOLERANCE).all()
        ]
        if not found:
            return
        form, first = found[0]
        if any(other_form != form or first.differing(other) for other_form, other in found):
            old.form = [MIXED]
        else:
            old.form, old.fingerprints = form, first.encoded()
