"""Comparing boards with those of release 0.1.0, which kept each walk's mean intensity."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ...arrays import Floats
from ...data import forms
from ...data.store import store_folder
from ...errors import GaitbenchError
from ..db.tables import Board
from ..marks import form_marks

TOLERANCE = 5e-4
"""That release took two walks for the same if their mean intensities, in 0..1, were this close."""

# Another processor moves a mean by 3e-6 at most. A mirror moves a quarter of them by over 2e-5.
_ROUNDING, _MOST_UNROUNDED = 2e-5, 0.02
_PERIOD = 0.008  # New boards keep intensities modulo this, since whole ones tell people's build.
_FORM_BY_NAME = {
    "casia-b-video": forms.VIDEO_MASKS,
    **{f"{name}-gei": forms.ENERGY_IMAGES for name in ("casia-b", "ou-mvlp")},
    **{
        f"{name}-pose": forms.POSES
        for name in ("casia-b", "ccpg", "gait3d", "grew", "ou-mvlp", "sustech1k")
    },
}


def intensity_residues(intensities: Floats) -> bytes:
    """Return what a new board keeps of its walks' mean intensities, to compare old ones."""
    steps = np.rint(np.nan_to_num(intensities).astype(np.float64) / _PERIOD * 2**16)
    return (steps % 2**16).astype("<u2").tobytes()


def intensity_gaps(old: Board, residues: bytes) -> Floats:
    """Return how far each walk of an old board is from that of a new one."""
    ours = intensity_residues(np.frombuffer(old.intensities, "<f4"))
    if len(ours) != len(residues) or not ours:
        return np.ones(1)
    steps = np.frombuffer(ours, "<i2") - np.frombuffer(residues, "<i2")
    return np.asarray(np.abs(steps * (_PERIOD / 2**16)))


def same_old_board(one: Board, other: Board, residues: bytes | None) -> bool:
    """Compare two boards of which at most one has an identity. `residues` are that one's."""
    if one.key != other.key:
        return False
    if (one.id, one.intensities) == (other.id, other.intensities):
        return True
    old, new = (other, one) if one.fingerprints else (one, other)
    if (old.form or old.self_reported) and form_marks(old.form) != form_marks(new.form):
        return False
    if residues is None:
        ours, theirs = (np.frombuffer(board.intensities, "<f4") for board in (old, new))
        return len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=0, atol=TOLERANCE)
    if not old.self_reported and not forms.JUDGED_BY_INTENSITY.issuperset(new.form):
        return False  # Intensities say too little of a pose estimator, and nothing of other inputs.
    gaps = intensity_gaps(old, residues)
    return bool((gaps <= TOLERANCE).all() and (gaps > _ROUNDING).mean() <= _MOST_UNROUNDED)


def old_form(protocols: Sequence[str], *, stored_here: bool) -> list[str]:
    """Return an old board's marked form, if all the data sets that its results name have it."""
    found = set()
    for name in {protocol.partition("/")[0] for protocol in protocols}:
        form = _FORM_BY_NAME.get(name)
        with suppress(GaitbenchError):  # That data set may be gone or damaged.
            if stored_here and (info := store_folder.read_info(name)) and not info.form:
                form = forms.form_of(info, store_folder.folder(name) / info.edition)
        found.add(form)
    form = found.pop() if len(found) == 1 else None
    return [form] if form and form_marks([form]) else []
