"""The database's tables. A change here needs a migration in `migrations/versions`."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import JSON, DateTime, LargeBinary, Text, UniqueConstraint
from sqlmodel import Field, SQLModel

CHANCE = "chance level"


def now() -> datetime:
    return datetime.now(UTC)


class Submission(SQLModel, table=True):
    """One trained model, or one file of outputs. A stored one is never changed."""

    id: str = Field(primary_key=True)
    name: str = Field(sa_type=Text)
    self_reported: bool = False
    paper: str | None = Field(default=None, sa_type=Text)
    parameters: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)
    sources: dict[str, str] = Field(default_factory=dict, sa_type=JSON)
    """The text of its Python files, by name."""
    files: dict[str, str] = Field(default_factory=dict, sa_type=JSON)
    """The hash of every file that it depends on, by name."""
    model_id: str | None = Field(default=None, index=True)
    """A hash of the model before training. Without one, `id` stands for it."""
    training_id: str | None = None
    """A hash of the data that it was fitted on here, if any."""
    identity: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    """The record of its `ModelIdentity`. Release 0.1.0 kept none."""
    legacy_id: str | None = None
    """The id under which release 0.1.0 stored the same code, files and parameters."""
    team: str | None = Field(default=None, sa_type=Text)
    """The outside team that sent it, to an intake or a competition."""
    run_by_owner: bool = False
    """The team sent code, and the data's owner ran it. Only rounded scores are stored."""
    private_source: bool = False
    """The team keeps its code to itself, so `sources`, `files` and `parameters` are empty."""


class Board(SQLModel, table=True):
    """One version of one protocol on one set of walks. Only results on one board are ranked."""

    id: str = Field(primary_key=True)
    key: str = Field(index=True)
    """A hash of what must match exactly: the protocol, and the walks' labels and frame counts."""
    intensities: bytes = Field(sa_type=LargeBinary)
    """Each walk's mean intensity as float32. Only release 0.1.0 wrote them."""
    protocol: str = Field(sa_type=Text)
    description: str = Field(sa_type=Text)
    definition: dict[str, Any] = Field(sa_type=JSON)
    counts: dict[str, Any] = Field(sa_type=JSON)
    """It holds `sides`, and `chance` under the key `CHANCE`."""
    audit: list[str] = Field(sa_type=JSON)
    complete: bool
    synthetic: bool
    composed: bool
    leaky: bool
    self_reported: bool
    published: list[dict[str, Any]] = Field(default_factory=list, sa_type=JSON)
    """Scores from the literature: each has a `model`, `source`, `note` and `metrics`."""
    form: list[str] = Field(default_factory=list, sa_type=JSON)
    """The form of each input that its models read, such as energy images. Empty if unknown."""
    fingerprints: bytes = Field(default=b"", sa_type=LargeBinary)
    """Its `BoardIdentity`, which has the content fingerprints of its walks."""

    @property
    def sides(self) -> dict[str, dict[str, int]]:
        """The numbers of subjects and walks in the training set, the gallery and each probe set."""
        return {side: counts for side, counts in self.counts.items() if side != CHANCE}

    @property
    def chance(self) -> dict[str, float]:
        """The expected score of random guesses, for each metric where that has a meaning."""
        return dict(self.counts.get(CHANCE, {}))

    def add_chance(self, levels: dict[str, float]) -> None:
        """Store the chance levels that the board lacks."""
        if levels.keys() - self.chance.keys():
            self.counts = self.counts | {CHANCE: levels | self.chance}


class BoardName(SQLModel, table=True):
    """A further name by which a board was asked for, such as that of a second copy of its data."""

    board_id: str = Field(primary_key=True, foreign_key="board.id")
    name: str = Field(primary_key=True, sa_type=Text)


class Result(SQLModel, table=True):
    """One submission's scores on one board, with one seed. Only `withdrawn` ever changes."""

    __table_args__ = (
        UniqueConstraint("submission_id", "board_id", "seed", "revision", name="one_result"),
    )

    id: str = Field(primary_key=True)
    submission_id: str = Field(foreign_key="submission.id")
    board_id: str = Field(foreign_key="board.id", index=True)
    seed: int
    protocol: str = Field(sa_type=Text)
    """The name that the user gave. The data set may have been added under any name."""
    training: str = Field(sa_type=Text)
    command: str = Field(sa_type=Text)
    created: datetime = Field(default_factory=now, sa_type=DateTime(timezone=True))
    headline: list[str] = Field(sa_type=JSON)
    score: float | None = None
    """The value of the first headline metric, so that an overview need not read them all."""
    metrics: dict[str, list[float | None]] = Field(sa_type=JSON)
    """Each metric's value, and the two ends of its interval."""
    notes: list[str] = Field(sa_type=JSON)
    cost: dict[str, Any] = Field(sa_type=JSON)
    versions: dict[str, str] = Field(sa_type=JSON)
    sums: bytes = Field(sa_type=LargeBinary)
    """A compressed `.npz` of each rate's sums by subject."""
    withdrawn: bool = False
    """It is kept, but shown nowhere until it is restored."""
    attempt_id: str | None = None
    """The attempt that made it, if that was on this installation."""
    revision: int = 0
    """Counts up when equal outputs are scored with newer statistics. The highest is shown."""
    lent: bool = False
    """The model was fitted on another protocol, through `--train-on`."""
    training_kinds: list[str] | None = Field(default=None, sa_type=JSON)
    """How the model was trained, as `TrainingHistory.kinds`. `training` says it in words."""
    weights_digest: str | None = None
    """A hash of the weights that `fit` made with this seed."""
    output_summary: list[float] | None = Field(default=None, sa_type=JSON)
    """A few averages over all the model's outputs, which tell two runs with equal scores apart."""
    scales: dict[str, dict[str, Any]] = Field(default_factory=dict, sa_type=JSON)
    """The `Scale` of each metric, except for fractions of which more is better."""
    draws: bytes = Field(default=b"", sa_type=LargeBinary)
    """A compressed `.npz` of bootstrap draws, for the metrics that have no sums by subject."""


class Detail(SQLModel, table=True):
    """The large part of a result, which a ranking doesn't read."""

    result_id: str = Field(primary_key=True, foreign_key="result.id", ondelete="CASCADE")
    subjects: list[str] = Field(sa_type=JSON)
    tables: list[dict[str, Any]] = Field(sa_type=JSON)
    matrices: list[dict[str, Any]] = Field(sa_type=JSON)
    charts: list[dict[str, Any]] = Field(sa_type=JSON)
    curves: dict[str, Any] = Field(sa_type=JSON)
    """What `fit` reported: each name's `[step, value]` pairs."""
    outcomes: bytes = Field(sa_type=LargeBinary)
    """A compressed `.npz` of the per-probe outcomes."""


class RedoRecipe(SQLModel, table=True):
    """How to redo one entry. It names private folders, so only a cleaned copy is ever given out."""

    submission_id: str = Field(primary_key=True, foreign_key="submission.id")
    board_id: str = Field(primary_key=True, foreign_key="board.id")
    content: dict[str, Any] = Field(sa_type=JSON)
    """A `StoredRecipe`."""


class Mirrored(SQLModel, table=True):
    """A result that has reached an MLflow store. `store` is a hash of the store's address."""

    result_id: str = Field(primary_key=True, foreign_key="result.id", ondelete="CASCADE")
    store: str = Field(primary_key=True)
    run_id: str


class Attempt(SQLModel, table=True):
    """One submission's part in a `submit` or a `run`: its progress, or how it ended."""

    id: str = Field(primary_key=True)
    batch: str = Field(index=True)
    """Shared by the attempts that one command started."""
    name: str = Field(sa_type=Text)
    parameters: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)
    command: str = Field(sa_type=Text)
    host: str = Field(sa_type=Text)
    state: str = "waiting"
    """Then "running", and at last "done", "failed", "cancelled" or "interrupted"."""
    doing: str = Field(default="", sa_type=Text)
    scored: list[str] = Field(default_factory=list, sa_type=JSON)
    failed: dict[str, str] = Field(default_factory=dict, sa_type=JSON)
    """The reason for each protocol that failed. `*` stands for all that were left."""
    skipped: dict[str, str] = Field(default_factory=dict, sa_type=JSON)
    cancelling: bool = False
    started: datetime = Field(default_factory=now, sa_type=DateTime(timezone=True))
    heard: datetime = Field(default_factory=now, sa_type=DateTime(timezone=True))
    """When its command last updated it."""


class Printed(SQLModel, table=True):
    """A piece of an attempt's output."""

    attempt_id: str = Field(primary_key=True, foreign_key="attempt.id", ondelete="CASCADE")
    place: int = Field(primary_key=True)
    text: str = Field(sa_type=Text)


class Team(SQLModel, table=True):
    """An outside team that may send entries to the intake."""

    name: str = Field(primary_key=True, sa_type=Text)
    token_hash: str | None = None
    """The SHA-256 of its token, or None once that is revoked."""


class Upload(SQLModel, table=True):
    """One entry that a team sent to the intake. Those that have not ended are its queue."""

    id: str = Field(primary_key=True)
    number: int
    """Its place in the order of arrival."""
    team: str = Field(foreign_key="team.name", sa_type=Text)
    competition: str | None = None
    job: dict[str, Any] = Field(sa_type=JSON)
    """A `JobSpec`: what was sent, and what it is scored on."""
    created: datetime = Field(default_factory=now, sa_type=DateTime(timezone=True))
    state: str = "waiting"
    """Then "trial" and "running", and at last "done" or "failed"."""
    error: str | None = None
    """The kind of failure. It is never text from the model."""
    counted: bool = True
    """Whether it counts towards the team's limits."""
    scores: list[dict[str, Any]] = Field(default_factory=list, sa_type=JSON)
    """The rounded scores that the team is told."""
