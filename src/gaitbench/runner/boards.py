"""Making the board of a protocol on a data set: its id, its marks and its counts.

`harness.results.board_identity` then decides whether it is the same as a stored board.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ..harness.arrays import Ints
from ..harness.data import forms
from ..harness.data.store import store_folder
from ..harness.data.walk_names import walk_names
from ..harness.errors import GaitbenchError
from ..harness.execution.driver_lock import waiting
from ..harness.hashing import fingerprint
from ..harness.plugin.traits import Description
from ..harness.progress import Progress
from ..harness.results.board_identity import BoardIdentity
from ..harness.results.db.database import with_retries
from ..harness.results.db.tables import Board
from ..harness.results.legacy import identify_boards
from ..harness.results.legacy.old_boards import intensity_residues
from ..harness.results.marks import form_marks
from ..protocols.content import Content
from ..protocols.dataset_view import open_dataset_view
from ..protocols.protocol import AppliedProtocol
from .planning import Job


def job_board(job: Job, description: Description) -> Board:
    """Return the board of the inputs that a submission reads. Other inputs don't count."""
    applied, dataset = job.applied, job.dataset
    kind, roles = applied.protocol.kind, [description.roles[role] for role in job.roles]
    inputs = tuple(name for traits in roles for name in traits.inputs)
    heights = {traits.size[0] for traits in roles}
    if kind.in_scenes:  # They are composed from the unaligned masks, whatever the height.
        inputs, heights = (*inputs, "masks"), set()
    return board_row(
        applied,
        dataset.content(kind.unit, used_rows(applied), inputs, heights),
        synthetic=dataset.synthetic,
        composed=dataset.composed and kind.in_scenes,
        variant=kind.variant(dataset, applied.split, description.roles),
        trained_on_gallery=any(traits.trains_on_gallery for traits in roles),
    )


def reported_board(applied: AppliedProtocol, trained_on_gallery: bool = False) -> Board:
    """Return the board of outputs that were made elsewhere, on the data set that is named."""
    name, form = applied.protocol.dataset, None
    with suppress(GaitbenchError):  # It need not have been added.
        if info := store_folder.read_info(name):
            form = forms.form_of(info, store_folder.folder(name) / info.edition)
    content = Content((form,) if form and form_marks([form]) else ())
    synthetic = applied.protocol.entry.synthetic
    return board_row(
        applied,
        content,
        synthetic=synthetic,
        self_reported=True,
        trained_on_gallery=trained_on_gallery,
    )


def board_row(
    applied: AppliedProtocol,
    content: Content | None = None,
    *,
    synthetic: bool,
    composed: bool = False,
    self_reported: bool = False,
    variant: dict[str, Any] | None = None,
    trained_on_gallery: bool = False,
) -> Board:
    """Describe the protocol and the walks that it uses, whatever their order or the copy's name.

    If it matches a stored board, it takes that board's id when it is stored.
    """
    protocol, content = applied.protocol, content or Content()
    rows = used_rows(applied, tested_only=self_reported)
    walks = applied.walks.iloc[rows]
    sides = _sides(applied, tested_only=self_reported)
    marked = np.stack([np.isin(rows, side) for side in sides], axis=1).tolist()
    frames = [0] * len(rows) if self_reported else content.frames or walks["frames"].tolist()
    intensities = np.zeros(len(rows)) if self_reported else walks["intensity"].to_numpy()
    labels = walks[sorted(protocol.kind.columns())].to_numpy().tolist()
    listed = list(zip(walk_names(walks), frames, labels, marked, strict=True))
    order = sorted(range(len(rows)), key=lambda place: (listed[place], intensities[place]))
    definition = protocol.kind.definition() | (variant or {})
    if trained_on_gallery:
        definition["trained_on_gallery"] = True
    complete = applied.complete(test_only=self_reported)
    exact = [synthetic, self_reported, complete, [listed[place] for place in order]]
    identity = BoardIdentity(
        labels=fingerprint([protocol.entry.dataset, definition], exact),
        inputs={name: held[order].tobytes() for name, held in content.fingerprints.items()},
        residues=intensity_residues(intensities[order].astype(np.float32)),
    )
    published = protocol.entry.published.get(protocol.key, [])
    if form_marks(content.form) or trained_on_gallery:
        published = []
    return Board(
        id=identity.board_id(content.form),
        key=fingerprint([protocol.entry.dataset, protocol.key, definition], exact),
        form=list(content.form),
        fingerprints=identity.encoded(),
        intensities=b"",
        protocol=f"{protocol.population}/{protocol.key}",
        description=protocol.kind.description,
        definition=definition,
        counts={row.pop("side"): row for row in applied.counts()},
        audit=applied.audit.findings,
        complete=complete,
        synthetic=synthetic,
        composed=composed,
        leaky=applied.audit.leaky,
        self_reported=self_reported,
        published=[row.stored() for row in published],
    )


def identify_old_boards(job: Job, board: Board, progress: Progress) -> None:
    """Fingerprint the first release's boards of this key, from the data that they were scored on.

    Otherwise the first copy to pass their old test would decide, even a mirrored one.
    """
    with waiting():
        old = with_retries(lambda: identify_boards.unidentified_boards(board.key))
    for board_id, names in old.items():
        copies = []
        for name in sorted(names):
            with suppress(GaitbenchError):  # It may be damaged, or be other data by now.
                # One that has a form was added since, and may not be what was scored.
                if (info := store_folder.read_info(name)) and info.form is None:
                    copies.append(_board_of_copy(job, board, name, info.main_input, progress))
        with waiting():
            with_retries(lambda: identify_boards.identify_old_board(board_id, copies))  # noqa: B023 (it is called at once)


def _board_of_copy(job: Job, board: Board, name: str, main_input: str, progress: Progress) -> Board:
    dataset = open_dataset_view(name, progress)
    applied = replace(job.applied.protocol, dataset=name).on(dataset)
    content = dataset.content(applied.protocol.kind.unit, used_rows(applied), (main_input,))
    return board_row(applied, content, synthetic=dataset.synthetic, variant=board.definition)


def _sides(applied: AppliedProtocol, *, tested_only: bool) -> list[Ints]:
    """With `tested_only`, leave out the training set, which a file of outputs need not hold."""
    tested = [side for p in applied.split.pairings for side in (p.gallery, p.probes)]
    return tested if tested_only else [applied.split.train, *tested]


def used_rows(applied: AppliedProtocol, *, tested_only: bool = False) -> Ints:
    """Return the rows of the walks that a protocol trains or tests on."""
    return np.unique(np.concatenate(_sides(applied, tested_only=tested_only)))
