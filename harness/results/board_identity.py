"""A board's identity: when two results are on the same protocol and the same data.

It serves runs, `score`, competitions and imports alike. A board that the first release wrote has
only a key and each walk's mean intensity. It keeps its id, and gains an identity when new results
join it.
"""

import json
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from pydantic import BaseModel, ConfigDict
from sqlmodel import Session, col, func, select

from ..arrays import Floats
from ..data import forms
from ..data.fingerprints import SIZE, matching_walks
from ..data.store import store_folder
from ..errors import GaitbenchError
from ..hashing import fingerprint
from .db.database import transaction
from .db.tables import Board, Result

MIXED = "mixed"
"""The form of an old board that turned out to hold results on different data. None can join it."""

FORM_MARKS = {
    forms.ENERGY_IMAGES: "energy images",
    forms.VIDEO_MASKS: "masks from video",
    forms.POSES: "poses",
    forms.COLOUR: "colour",
    MIXED: "mixed data",
}
"""The forms that published figures can't be set beside, with the mark of each."""

_MAIN_INPUTS = ("silhouettes", "poses", "colours", "scenes")
_OLD_TOLERANCE = 5e-4  # The first release's test of each walk's mean intensity, in 0..1.
# Another processor moves a mean by 3e-6 at most. A mirror moves a quarter of them by over 2e-5.
_ROUNDING, _MOST_UNROUNDED = 2e-5, 0.02
_PERIOD = 0.008  # New boards keep intensities modulo this, since whole ones tell people's build.
_OLD_LAYOUTS = {
    "casia-b-video": forms.VIDEO_MASKS,
    **{f"{name}-gei": forms.ENERGY_IMAGES for name in ("casia-b", "ou-mvlp")},
    **{
        f"{name}-pose": forms.POSES
        for name in ("casia-b", "ccpg", "gait3d", "grew", "ou-mvlp", "sustech1k")
    },
}
"""The names that the first release gave to data sets in a marked form."""


class BoardIdentity(BaseModel):
    """What `Board.fingerprints` holds.

    Attributes:
        labels: A hash of what must match exactly: the protocol's content, and each walk's labels,
            side and frame count. Unlike `Board.key`, it leaves out the protocol's name.
        inputs: For each input, the walks' fingerprints in the order of their labels. A board
            gains those of unaligned masks, or of a greater height, when a model first reads them.
        residues: The walks' `intensity_residues`, to compare with boards of the first release.
    """

    model_config = ConfigDict(extra="forbid", ser_json_bytes="base64", val_json_bytes="base64")

    labels: str
    inputs: dict[str, bytes]
    residues: bytes

    def encoded(self) -> bytes:
        return self.model_dump_json().encode()

    def board_id(self, form: Sequence[str]) -> str:
        """Return an id for a new board. Equal data gives the same one in every home."""
        main = {name: held.hex() for name, held in self.inputs.items() if name in _MAIN_INPUTS}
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
    """Return None for an old board, or one whose `key` says all. Raise ValueError for damage."""
    return BoardIdentity.model_validate_json(board.fingerprints) if board.fingerprints else None


def intensity_residues(intensities: Floats) -> bytes:
    steps = np.rint(np.nan_to_num(intensities).astype(np.float64) / _PERIOD * 2**16)
    return (steps % 2**16).astype("<u2").tobytes()


def form_marks(form: Sequence[str]) -> list[str]:
    """Return a board's marks for its form. A model that reads poses beside silhouettes has more."""
    marks = [FORM_MARKS[name] for name in form if name in FORM_MARKS]
    if list(form[:1]) == [forms.SILHOUETTES]:
        return [f"with {mark}" for mark in marks]
    return marks[:1] + [f"with {mark}" for mark in marks[1:]]


def matching_board(session: Session, board: Board) -> Board:
    """Return the stored board that is the same as `board`, or else store a copy of it."""
    ours = identity_of(board)
    for other in _related(session, board):
        theirs = identity_of(other)
        if ours and theirs:
            same = (ours.labels, board.form) == (theirs.labels, other.form)
            same = same and not ours.differing(theirs)
        else:
            same = _same_by_old_test(board, other)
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


def why_apart(board: Board) -> str | None:
    """Say how a stored board differs from an earlier one that has the same labels and marks."""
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
            and (_intensity_gaps(old, identity) <= _OLD_TOLERANCE).all()
        ]
        if not found:
            return
        form, first = found[0]
        if any(other_form != form or first.differing(other) for other_form, other in found):
            old.form = [MIXED]
        else:
            old.form, old.fingerprints = form, first.encoded()


def old_form(protocols: Sequence[str], *, stored_here: bool) -> list[str]:
    """Return an old board's marked form, if the protocols that its results name all tell one."""
    found = set()
    for name in {protocol.partition("/")[0] for protocol in protocols}:
        form = _OLD_LAYOUTS.get(name)
        with suppress(GaitbenchError):  # The name may be of no data set that can be read.
            if stored_here and (info := store_folder.read_info(name)) and not info.form:
                form = forms.form_of(info, store_folder.folder(name) / info.edition)
        found.add(form)
    form = found.pop() if len(found) == 1 else None
    return [form] if form and form in FORM_MARKS else []


def _related(session: Session, board: Board) -> list[Board]:
    """Return the boards that might be the same, in the order of their first results."""
    rows = session.exec(select(Board.id, Board.key, Board.definition))
    ours = json.loads(json.dumps(board.definition))  # as it is read back: lists, and no tuples
    ids = [id_ for id_, key, definition in rows if key == board.key or definition == ours]
    first = select(func.min(Result.created)).where(Result.board_id == Board.id).scalar_subquery()
    return list(session.exec(select(Board).where(col(Board.id).in_(ids)).order_by(first, Board.id)))


def _same_by_old_test(one: Board, other: Board) -> bool:
    """Compare two boards of which at least one has no identity."""
    if one.key != other.key:
        return False
    if (one.id, one.intensities) == (other.id, other.intensities):
        return True
    old, new = (other, one) if one.fingerprints else (one, other)
    if (old.form or old.self_reported) and form_marks(old.form) != form_marks(new.form):
        return False
    identity = identity_of(new)
    if identity is None:
        ours, theirs = (np.frombuffer(board.intensities, "<f4") for board in (old, new))
        return len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=0, atol=_OLD_TOLERANCE)
    if not old.self_reported and (len(new.form) > 1 or forms.POSES in new.form):
        return False  # The old test says nothing of colour, and too little of an estimator.
    gaps = _intensity_gaps(old, identity)
    return bool((gaps <= _OLD_TOLERANCE).all() and (gaps > _ROUNDING).mean() <= _MOST_UNROUNDED)


def _intensity_gaps(old: Board, identity: BoardIdentity) -> Floats:
    ours = intensity_residues(np.frombuffer(old.intensities, "<f4"))
    if len(ours) != len(identity.residues) or not ours:
        return np.ones(1)
    steps = np.frombuffer(ours, "<i2") - np.frombuffer(identity.residues, "<i2")
    return np.asarray(np.abs(steps * (_PERIOD / 2**16)))
