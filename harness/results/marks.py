"""The marks that keep a board from being taken for a standard one, or an entry from misleading.

They follow from stored fields. Their words are only for display.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..data import forms
from .db.tables import Board
from .training import UNDECLARED, UNDECLARED_TEXT

if TYPE_CHECKING:
    from .entries import Entry

MIXED = "mixed"
"""The form of an old board that turned out to hold results on different data. None can join it."""


@dataclass(frozen=True)
class Mark:
    """A short label beside a name, and a sentence or two on what it means for the scores."""

    label: str
    explanation: str


COMPETITION = Mark(
    "competition", "Teams sent their predictions for blind probes. It is not a standard board."
)
SYNTHETIC = Mark("synthetic data", "Scores on generated people say little about real ones.")
COMPOSED = Mark("composed scenes", "Walks that were filmed apart are pasted together.")
END_TO_END = Mark(
    "end to end", "The submission finds and follows people itself. One that it misses is an error."
)
OLD_ENROLMENT = Mark(
    "old enrolment", "True masks could enrol people here. Submit again to join the current board."
)
PARTIAL = Mark("partial copy", "Scores on the whole data set will differ.")
LEAKY = Mark("leaky split", "Training and testing overlap, which inflates the scores.")
TRAINED_ON_GALLERY = Mark(
    "trained on the gallery",
    "The models have learned from the test subjects' gallery walks, which raises the scores.",
)
SELF_REPORTED = Mark("self-reported", "These outputs were made elsewhere, and only scored here.")

OWN_DISTANCES = Mark("own distances", "It supplies its distances, such as by re-ranking.")
RUN_BY_OWNER = Mark(
    "run by the owner", "An outside team sent the code, and the data's owner ran it in a sandbox."
)
UNDECLARED_TRAINING = Mark(
    UNDECLARED_TEXT, "Nobody says what its weights have seen, so it may know the test subjects."
)
LEAD_NOT_SIGNIFICANT = Mark(
    "lead not significant", "It has the best score, but another entry may be as good."
)
GAP_NOT_SIGNIFICANT = Mark("gap not significant", "The test can't tell it from the leader.")
TOO_NOISY = Mark(
    "too noisy to tell",
    "The test can't tell it from the leader, but only because its score is so uncertain.",
)

_BY_FORM = {
    forms.ENERGY_IMAGES: Mark(
        "energy images", "Each walk is one image. Scores on the silhouettes will differ."
    ),
    forms.POSES: Mark(
        "poses", "The models read one estimator's poses. Scores on another's will differ."
    ),
    forms.COLOUR: Mark(
        "colour", "The models read colour, which shows clothes and faces as well as gait."
    ),
    MIXED: Mark(
        "mixed data", "An earlier gaitbench ranked results on different data here. Run them again."
    ),
}


def board_marks(board: Board) -> list[Mark]:
    """Return a board's marks. A standard board has none."""
    flags = {
        COMPETITION: board.definition.get("competition"),
        SYNTHETIC: board.synthetic,
        COMPOSED: board.composed,
        END_TO_END: board.definition.get("end_to_end"),
        OLD_ENROLMENT: board.definition.get("end_to_end") == 1,
        TRAINED_ON_GALLERY: board.definition.get("trained_on_gallery"),
        PARTIAL: not board.complete,
        LEAKY: board.leaky,
        SELF_REPORTED: board.self_reported,
    }
    return form_marks(board.form) + [mark for mark, applies in flags.items() if applies]


def model_marks(entry: "Entry") -> list[Mark]:
    """Return the marks for how an entry's model was made and run."""
    flags = {
        RUN_BY_OWNER: entry.submission.run_by_owner,
        OWN_DISTANCES: entry.own_distances,
        UNDECLARED_TRAINING: UNDECLARED in entry.training_kinds,
    }
    return [mark for mark, applies in flags.items() if applies]


def entry_marks(entry: "Entry") -> list[Mark]:
    """Return an entry's own marks. `Ranking.marks` adds the one for its gap to the leader."""
    team = entry.submission.team
    whose = "from this team" if team else "of this name"
    tries = Mark(
        f"{entry.tries:,} tries",
        f"That many rows {whose} are on the board, withdrawn ones included.",
    )
    # On a competition's board, every row is named after its team.
    sender = [Mark(f"team {team}", "")] if team and team != entry.submission.name else []
    return sender + model_marks(entry) + ([tries] if entry.tries > 1 else [])


def mark_labels(board: Board) -> list[str]:
    return [mark.label for mark in board_marks(board)]


def form_marks(form: Sequence[str]) -> list[Mark]:
    """Return the marks for the forms of a board's inputs, of which the main one is first.

    Every form but released silhouettes and scenes has one, including a plug-in's.
    """
    marks: list[Mark] = []
    for name in form:
        if name not in (forms.SILHOUETTES, forms.SCENES):
            mark = _BY_FORM.get(name) or _named_mark(name)
            is_extra = marks or form[0] == forms.SILHOUETTES
            marks.append(Mark(f"with {mark.label}", mark.explanation) if is_extra else mark)
    return marks


def _named_mark(form: str) -> Mark:
    if segmenter := forms.segmenter_of(form):
        return Mark(
            f"masks from video ({segmenter})",
            "This segmenter found the masks. Scores on other silhouettes will differ.",
        )
    label = form.replace("-", " ")
    return Mark(label, f"The models read {label}. Scores on other inputs will differ.")
