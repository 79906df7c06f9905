"""Storing a competition's entries as results. The database never gets what must stay secret."""

import shlex
from collections.abc import Sequence

from ...harness.hashing import fingerprint
from ...harness.results.db.tables import Board, Submission
from ...harness.results.entries import Entry, load_entries
from ...harness.results.recording import set_withdrawn
from ...harness.results.training import TrainingHistory
from ...protocols.competition.grading import grade, public_scorecard
from ...protocols.competition.key import ALL, PRIVATE, PUBLIC, CompetitionKey
from ...protocols.competition.predictions import Predictions
from ...protocols.competition.storage import EntryRecord
from ..scoring.request import record_self_reported

_DESCRIPTIONS = {
    PUBLIC: "Every entry, on the probes of the public subjects.",
    PRIVATE: "The final standings: each team's last entry, on the probes of the private subjects.",
    ALL: "Each team's last entry, on the public and the private probes together.",
}


def record_entry(key: CompetitionKey, sent: EntryRecord, sheet: Predictions, part: str) -> Entry:
    """Score an entry on a part's probes, and put it on that board. Doing so twice adds nothing."""
    card, board, code = grade(key, sheet, part), _board(key, part), sent.code
    submission = Submission(
        id=fingerprint(key.opaque("c", ""), sent.team, code.id if code else sent.sheet),
        name=sent.team,
        team=sent.team,
        self_reported=True,
    )
    if code:  # It has seen data that its team hasn't, so even a hash of its output would leak.
        submission.run_by_owner, submission.private_source = True, not code.sources
        submission.sources, submission.parameters = code.sources, code.parameters
    else:
        submission.files = {"predictions.csv": sent.sheet}
    words = ["gaitbench", "competition", "score", key.name, sent.file, "--team", sent.team]
    return record_self_reported(
        submission,
        board,
        public_scorecard(card, part) if part == PUBLIC or code else card,
        protocol=board.protocol,
        command=shlex.join(words),
        cost={},
        history=TrainingHistory.reported(()),
    )


def keep_final_entries(entries: Sequence[tuple[Entry, ...]]) -> list[Entry]:
    """Leave each team's last entry on the private boards, and return those.

    Each tuple holds one entry's results on every board, the public one first. An entry that the
    organiser withdrew from the public board is skipped. A team's other entries are stored as
    withdrawn, so that they count as tries.
    """
    last = {public.submission.name: rest for public, *rest in entries if not public.withdrawn}
    finals = {entry.first.id: entry for rest in last.values() for entry in rest}
    earlier = [entry for _, *rest in entries for entry in rest if entry.first.id not in finals]
    set_withdrawn(earlier, True)
    set_withdrawn(list(finals.values()), False)
    return load_entries(results=list(finals))


def _board(key: CompetitionKey, part: str) -> Board:
    """Return a part's board. It has only totals, since an audit's findings would name walks."""
    split, subjects = key.part(part), key.table["subject"]
    sides = {"train": split.train, "gallery": split.gallery, "probes": split.probes}
    identity = fingerprint(key.opaque("c", ""), part)
    return Board(
        id=identity[:12],
        key=identity,
        intensities=b"",
        protocol=f"competition-{key.name}/{part}",
        description=f"{_DESCRIPTIONS[part]} The walks are those of {key.protocol}.",
        definition=key.definition | {"competition": key.name, "part": part},
        counts={
            side: {"subjects": subjects.iloc[rows].nunique(), "walks": len(rows)}
            for side, rows in sides.items()
            if len(rows)
        },
        audit=["The teams ran their own models, so what those were trained on is not known."],
        composed=False,
        self_reported=True,
        complete=key.complete,
        synthetic=key.synthetic,
        leaky=key.leaky,
        form=key.form,
    )
