"""Cards: the JSON that says how a model was trained, and on whom.

A card has a checksum, so that an edit or damage is noticed. That stops accidents, not forgery.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

import numpy as np
import xxhash
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
)

from ...harness.data.frame_hashes import Hashes
from ...harness.errors import GaitbenchError
from ...harness.hashing import fingerprint
from ...harness.plugin.models import ROLES
from ...harness.results.training import TrainingHistory
from ...protocols.leaks.overlap import TrainingRecord

FORMAT = 1
CARD_BYTES = 64 * 2**20


def _printable(text: Any) -> Any:
    return "".join(c if c.isprintable() else " " for c in text) if isinstance(text, str) else text


Line = Annotated[str, BeforeValidator(_printable)]
"""Text that messages may show, so it has no control characters."""
Role = Annotated[str, StringConstraints(pattern=f"^({'|'.join(ROLES)})$")]
Metric = Annotated[str, StringConstraints(pattern="^(euclidean|cosine)$")]
FrameHashSets = Mapping[str, Hashes]
"""The hashes of each training set's frames, by its `frame_hashes`."""


class _Fields(BaseModel):
    """A part of a card."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class TrainingSetCard(_Fields):
    """One set of examples that a model was trained on.

    Attributes:
        protocol: The protocol whose training data it was.
        dataset: The name that the data was added under.
        edition: Which of the data sets with that name it was, in the home that trained it.
        population: The group of people whose ids are in `subjects`.
        count: The number of walks or annotated frames.
        examples: A hash of their content and their labels.
        walk_names: A hash of the walks' names, for where there are no frames to compare.
        frame_hashes: A hash of the one-way hashes of its frames, which are stored under it.
        note: Why the hashes may not be those of the frames that it was trained on.
    """

    protocol: Line
    dataset: Line
    edition: Line
    population: Line
    count: int
    examples: Line
    walk_names: Line
    frame_hashes: Line = ""
    note: Line = ""
    subjects: list[str]

    def record(self, hashes: FrameHashSets) -> TrainingRecord:
        return TrainingRecord(self.population, frozenset(self.subjects), hashes[self.frame_hashes])


class Provenance(_Fields):
    """All that one class of a model has seen.

    Attributes:
        training: What gaitbench trained it on, oldest first.
        trained_on: What its author says that the weights which it started from have seen.
        undeclared: It started from weights, and nobody says what they have seen.
    """

    trained_on: list[Line] = []
    undeclared: bool = False
    training: list[TrainingSetCard] = []

    @classmethod
    def joined(cls, parts: Iterable["Provenance"]) -> "Provenance":
        parts = list(parts)
        sets = {(one.population, one.examples): one for part in parts for one in part.training}
        return Provenance(
            trained_on=list(dict.fromkeys(text for part in parts for text in part.trained_on)),
            undeclared=any(part.undeclared for part in parts),
            training=list(sets.values()),
        )

    def added_to(self, history: TrainingHistory) -> TrainingHistory:
        """Return a result's history with this in it. It counts as declared, not as fitted here."""
        names = [*(one.protocol for one in self.training), *self.trained_on, *history.trained_on]
        undeclared = history.undeclared or self.undeclared
        return TrainingHistory(history.fitted_on, tuple(dict.fromkeys(names)), undeclared)


class RoleCard(_Fields):
    """One trained class of a submission."""

    class_name: Line
    size: tuple[int, int]
    inputs: list[Line]
    seen: Provenance


class _Card(_Fields):
    """What every card has.

    Attributes:
        name: The submission's name.
        file: The name of its Python file.
        parameters: Every parameter's value, without secrets or the folders of files.
    """

    format: int = FORMAT
    name: Line
    file: Line
    parameters: dict[Line, Any]

    def text(self) -> str:
        fields = self.model_dump(mode="json")
        return json.dumps(fields | {"checksum": fingerprint(fields)}, indent=1) + "\n"

    @classmethod
    def parse(cls, text: str | bytes, where: str, advice: str) -> Self:
        """Read a card. `where` names it in an error, and `advice` says how to get a valid one."""
        try:
            fields = json.loads(text)
            if fields["format"] > FORMAT:
                raise GaitbenchError(f"{where} is from a newer gaitbench. Upgrade this one.")
            if fields.pop("checksum") == fingerprint(fields):
                return cls.model_validate(fields)
        except (ValueError, TypeError, KeyError, RecursionError, ValidationError):
            pass
        raise GaitbenchError(
            f"{where} was edited or is damaged, so it no longer says whom the model was trained "
            f"on. {advice}"
        )


class WeightsCard(_Card):
    """The card of a folder of weights.

    Attributes:
        id: The trained model's id, in the home that trained it.
        code: A hash of each file that the model read, by its name.
        settings: The parameters that differed from their defaults, as `--set` takes them. One that
            is None is a secret, a path or an array, and must be given again.
        options: gaitbench's own settings in that run, such as the number of workers in a fit.
        results: The id of each seed's result, in that home.
        scores: The headline score on each protocol, as the mean over the seeds.
        files: A hash of each file in the folder that holds a part of the model.
        pickles: Those that are neither safetensors nor JSON, and so may run code when loaded.
    """

    id: Line = ""
    settings: dict[Line, Line | None]
    options: dict[str, Any] = {}
    seeds: int = Field(default=1, ge=1, le=10_000)
    scores: dict[str, dict[str, float]] = {}
    training_seconds: float = 0
    pickles: list[Line] = []
    versions: dict[str, str] = {}
    code: dict[Line, str]
    files: dict[Line, str] = {}
    results: list[Line] = []
    roles: dict[Role, RoleCard] = Field(min_length=1)

    @property
    def digest(self) -> str:
        """A hash of the weights and of whom they saw, which is the same for every export."""
        return fingerprint(self.files, self.model_dump(mode="json", include={"roles"}))

    def seen(self, roles: Iterable[str] | None = None) -> Provenance:
        """Return all that some roles have seen, or else all of them."""
        chosen = set(self.roles if roles is None else roles)
        return Provenance.joined(card.seen for role, card in self.roles.items() if role in chosen)


class Overlap(_Fields):
    """The embedded subjects who were in one of the model's training sets."""

    trained_on: Line
    walk_names: Line = ""
    subjects: list[str]


class EmbeddingsCard(_Card):
    """The card in a file of embeddings.

    Attributes:
        own_distances: Whether the model compares embeddings with its own `distances`.
        dataset: The name of the data set that was embedded.
        catalog: The data set in gaitbench's catalog that it is a copy of.
        columns: Its labels beyond subject, condition, run and view.
        duplicates: Its walks that are copies: two walks' numbers, and how many frames they share.
    """

    metric: Metric
    own_distances: bool
    trains_on_gallery: bool
    dataset: Line
    catalog: Line
    population: Line
    columns: list[str]
    seen: Provenance
    overlaps: list[Overlap]
    duplicates: list[tuple[int, int, int]]


def hashes_digest(hashes: Hashes) -> str:
    return xxhash.xxh3_128_hexdigest(np.ascontiguousarray(hashes).data)


def checked_hashes(seen: Provenance, arrays: Mapping[str, Any], problem: str) -> FrameHashSets:
    """Return the hashes that a card names, or raise `problem` if any is absent or differs."""
    wanted = {one.frame_hashes: arrays.get(one.frame_hashes, np.array(0)) for one in seen.training}
    for digest, hashes in wanted.items():
        if hashes.dtype != np.uint64 or hashes.ndim != 1 or hashes_digest(hashes) != digest:
            raise GaitbenchError(problem)
    return wanted
