"""A board's identity: when two results are on the same protocol and the same data.

Runs, `score`, competitions and imports all use `matching_board`. A board of release 0.1.0 has no
identity. It keeps its id, and gains an identity when new results join it.
"""

import json
from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict
from sqlmodel import Session, col, func, select

from ..data.fingerprints import SIZE, matching_walks
from ..hashing import fingerprint
from .db.database import transaction
from .db.tables import Board, Result
from .legacy.old_boards import same_old_board

_MAIN_INPUTS = ("silhouettes", "poses", "colours", "scenes")


class BoardIdentity(BaseModel):
    """What `Board.fingerprints` holds.

    Attributes:
        labels: A hash of what must match exactly: the protocol's content, and each walk's labels,
            side and frame count. Unlike `Board.key`, it leaves out the protocol's name.
        inputs: For each input, the walks' fingerprints in the order of their labels. A board
            gains those of unaligned masks, or of a greater height, when a model first reads them.
        residues: The walks' `intensity_residues`, to compare with boards of release 0.1.0.
    """

    model_config = ConfigDict(extra="forbid", ser_json_bytes="base64", val_json_bytes="base64")

    labels: str
    inputs: dict[str, bytes]
    residues: bytes

    def encoded(self) -> bytes:
        return self.model_dump_json().encode()

    def board_id(self, form: Sequence[str]) -> str:
        """Return an id for a new board. Equal data gives the same one in every home."""
        names = {*_MAIN_INPUTS, *form}  # A plug-in's input has the name of its form.
        main = {name: held.hex() for name, held in self.inputs.items() if name in names}
        return fingerprint(self.labels, form, main)[:12]

    def differing(self, other: "BoardIdentity") -> dict[str, int]:
        """Count the walks that differ, for each input that both know and that has any."""
        counts = {
            name: int((~matching_walks(ours, theirs)).sum())
            if len(ours) == len(theirs := other.inputs[name]) and not len(ours) % SIZE
            else len(ours) // SIZE
            for name, ours in self.inputs.items()
            if name in other.inputs
        }
        return {name: count for name, count in counts.items() if count}


def identity_of(board: Board) -> BoardIdentity | None:
    """Return a board's identity, or None if it has only a `key`. Damage raises ValueError."""
    return BoardIdentity.model_validate_json(board.fingerprints) if board.fingerprints else None


def matching_board(session: Session, board: Board) -> Board:
    """Return the stored board that is the same as `board`, or else store a copy of it."""
    ours = identity_of(board)
    for other in _related(session, board):
        theirs = identity_of(other)
        if ours and theirs:
            same = (ours.labels, board.form) == (theirs.labels, other.form)
            same = same and not ours.differing(theirs)
        else:
            identity = ours or theirs
            same = same_old_board(board, other, identity.residues if identity else None)
        if same:
            if ours:
                known = {"inputs": ours.inputs | (theirs.inputs if theirs else {})}
                other.fingerprints = (theirs or ours).model_copy(update=known).encoded()
            other.form = other.form or board.form
            other.published = board.published or other.published
            return other
    new = Board(**{name: getattr(board, name) for name in Board.model_fields})
    while session.get(Board, new.id):  # It may differ only in an input that its id leaves out.
        new.id = fingerprint(new.id)[:12]
    session.add(new)
    return new


def may_share_id(one: Board, other: Board) -> bool:
    """Tell whether two homes could have given one id to these two boards."""
    ours, theirs = identity_of(one), identity_of(other)
    same = ours.labels == theirs.labels if ours and theirs else one.key == other.key
    return same and one.intensities == other.intensities


def explain_separate_board(board: Board) -> str | None:
    """Say how a stored board differs from an earlier one that has the same labels and form."""
    ours = identity_of(board)
    with transaction() as session:
        for other in _related(session, board):
            if ours is None or other.id == board.id:
                break
            theirs = identity_of(other)
            if theirs and (theirs.labels, other.form) == (ours.labels, board.form):
                for name, count in ours.differing(theirs).items():
                    return (
                        f"This is board {board.id}, not {other.id}: the {name} differ in "
                        f"{count:,} of the {len(ours.inputs[name]) // SIZE:,} that it uses."
                    )
    return None


def _related(session: Session, board: Board) -> list[Board]:
    """Return the boards that might be the same, in the order of their first results."""
    rows = session.exec(select(Board.id, Board.key, Board.definition))
    ours = json.loads(json.dumps(board.definition))  # as it is read back: lists, and no tuples
    ids = [id_ for id_, key, definition in rows if key == board.key or definition == ours]
    first = select(func.min(Result.created)).where(Result.board_id == Board.id).scalar_subquery()
    return list(session.exec(select(Board).where(col(Board.id).in_(ids)).order_by(first, Board.id)))
