"""The base class of every kind of protocol."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, model_validator

from ...harness.arrays import Ints
from ...harness.execution.messages import AnyTraining, Training
from ...harness.execution.model_runner import ModelRunner
from ...harness.identity.plugin_code import plugin_digest
from ...harness.metrics.scorecard import Scorecard
from ...harness.natural_sort import natural_key
from ...harness.plugin.traits import Traits
from ..dataset_view import DatasetView, Unit
from ..selection import EVERYTHING, Clauses, ParsedSelection, Selection, select
from ..split import NO_ROWS, InapplicableError, Pairing, Split
from ..validation_split import validation_split

MEAN = "mean"


class Kind(BaseModel, ABC):
    """A way to score a model. An instance is one protocol, and its fields are the TOML keys.

    A run calls `split`, `check`, `roles_used`, `training` and `evaluate`, in that order. Only
    `evaluate` has no default. A subclass adds keys as pydantic fields. A field named `gallery`
    becomes the split's gallery, and the labels in any `Selection` are checked against the data.

    Attributes:
        kind: The name of the class's entry point.
        version: Raise it to start a new board.
        description: One or two sentences, which boards show.
        core: It is scored when the user names no protocol.
        origin: Who made the split. A published one is scored as published, even if it leaks.
        walks: The number of test walks in a whole copy of the data set.
        needs: The message for data that lacks one of its columns.
        shares: What the sides share on purpose. Its results are then marked as leaky.
        primary: The probe set that boards rank by, in place of the mean of the sets.
        validation: It tests on a fifth of its training subjects, and trains on the others.
        train: The rows that a model is trained on.
        test: The rows from which the gallery and the probes are chosen.
        probe: The one set of probes.
        probes: Several sets of probes, by name.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    roles: ClassVar[tuple[str, ...]] = ("recognizer",)
    """The classes of a submission that it can score. The first that the file defines is used."""
    trained_roles: ClassVar[tuple[str, ...]] = ("recognizer",)
    """The classes that `--train-on` can fit on its training data."""
    unit: ClassVar[Unit] = "walk"
    """What the rows of its table are."""
    in_scenes: ClassVar[bool] = False
    """It tests on scenes, in which several people are in view."""
    descriptive_keys: ClassVar[set[str]] = {"description", "core", "walks", "needs"}
    """The keys that change no score, and that `like` doesn't copy."""

    kind: str
    version: int = Field(default=1, ge=1)
    description: str = ""
    core: bool = False
    origin: Literal["published", "ours", "user"] = "user"
    walks: int | None = None
    needs: str = ""
    shares: list[Literal["subjects", "walks", "videos", "duplicates"]] = []
    primary: str | None = None
    validation: bool = False
    train: Selection | None = None
    test: Selection = EVERYTHING
    probe: Selection | None = None
    probes: dict[str, Selection] = {}

    @model_validator(mode="after")
    def _check_probes(self) -> Self:
        if self.probe is not None and self.probes:
            raise ValueError("give `probe` for one set, or `probes.NAME` for several, not both")
        if MEAN in self.probes or "" in self.probes:
            raise ValueError(f'a probe set needs a name, other than "{MEAN}"')
        if self.primary is not None and self.primary not in self.probes:
            raise ValueError("`primary` must name one of the probe sets")
        return self

    @property
    def closed_set(self) -> bool:
        """Whether training and testing hold the same people by design."""
        return False

    @property
    def alters_walks(self) -> bool:
        """Whether it tests on silhouettes that it makes itself, which no other input matches."""
        return self.in_scenes

    def definition(self) -> dict[str, Any]:
        """Return what decides the scores. Defaults are left out, so new keys change no board."""
        keys = self.model_dump(exclude=self.descriptive_keys, exclude_defaults=True)
        keys["version"] = self.version
        if digest := _plugin_code_digest(type(self)):
            keys["plug-in code"] = digest
        return keys

    def probe_sets(self) -> dict[str, Clauses]:
        """Return each probe set's selection. A single set has the empty name."""
        return self.probes or {"": self.probe or EVERYTHING}

    def gallery_of(self, name: str) -> Clauses | None:
        """Return the selection that a probe set is matched with, if it has one."""
        return getattr(self, "gallery", None)

    def selections(self) -> dict[str, Clauses]:
        """Return every selection, by its key in the file, such as `probes.nm`."""
        values: dict[str, object] = {}
        for key, value in self:
            if isinstance(value, dict):
                values |= {f"{key}.{name}": item for name, item in value.items()}
            else:
                values[key] = value
        return {key: value for key, value in values.items() if isinstance(value, ParsedSelection)}

    def columns(self) -> set[str]:
        """Return the columns that it scores by. Data with other labels there gets another board."""
        return set()

    def split(self, walks: pd.DataFrame) -> Split:
        """Return the rows of the training set, and of each probe set and its gallery."""
        in_test = select(walks, self.test)

        def rows(selection: Clauses | None, among: Any = True) -> Ints:
            if selection is None:
                return NO_ROWS
            return np.flatnonzero(select(walks, selection) & among)

        sides = {name: (self.gallery_of(name), one) for name, one in self.probe_sets().items()}
        pairings = [
            Pairing(name, rows(gallery, in_test), rows(probes, in_test))
            for name, (gallery, probes) in sides.items()
        ]
        split = Split(rows(self.train), pairings)
        return validation_split(walks, split, sides) if self.validation else split

    def check(self, walks: pd.DataFrame, split: Split) -> None:
        """Raise InapplicableError if no score is defined on these walks."""
        if not len(split.probes):
            raise InapplicableError("this data has none of its probes")
        if any(self.gallery_of(name) for name in self.probe_sets()):
            check_gallery(walks, split)

    def check_inputs(self, data: DatasetView, split: Split, inputs: tuple[str, ...]) -> None:
        """Raise InapplicableError unless a model that lists these `inputs` can be given them."""
        data.check_inputs(inputs, split)

    def roles_used(self, roles: Mapping[str, Traits]) -> list[str]:
        """Return the classes of a submission that take part, the main one first."""
        for role in self.roles:
            if role in roles:
                return [role]
        raise InapplicableError(f"it needs a {self.roles[0]}, and the file defines none")

    def training(
        self, data: DatasetView, split: Split, role: str, height: int
    ) -> AnyTraining | None:
        """Return what a class's `fit` is given, or None if the protocol has nothing for it."""
        if role not in self.roles or self.unit != "walk" or not len(split.train):
            return None
        subjects = data.table("walk")["subject"].iloc[split.train]
        return Training(data.name, split.train, *encode_labels(subjects))

    def variant(
        self, data: DatasetView, split: Split, roles: Mapping[str, Traits]
    ) -> dict[str, Any]:
        """Return whatever else must match for two results to share a board."""
        return {}

    @abstractmethod
    def evaluate(self, data: DatasetView, split: Split, model: ModelRunner) -> Scorecard:
        """Ask a submission for its outputs, and score them."""


def check_gallery(walks: pd.DataFrame, split: Split) -> None:
    """Raise InapplicableError if every model would score 100%, or every model 0%."""
    subjects = walks["subject"]
    if subjects.iloc[split.gallery].nunique() < 2:
        raise InapplicableError("its gallery has fewer than two subjects in this data")
    if not any(
        subjects.iloc[p.probes].isin(subjects.iloc[p.gallery]).any() for p in split.pairings
    ):
        raise InapplicableError(
            "no probe's subject has a walk in the gallery, so no model could match one. "
            f"A probe is of {subjects.iloc[split.probes[0]]!r}, and the gallery starts with "
            f"{subjects.iloc[split.gallery[0]]!r}. Give each person one id on both sides"
        )


def encode_labels(
    labels: "pd.Series[str]", order: list[str] | None = None
) -> tuple[Ints, list[str]]:
    """Return each label's index in `order`, or -1, and that order. The default is natural order."""
    order = sorted(map(str, labels.unique()), key=natural_key) if order is None else order
    return np.asarray(pd.Index(order).get_indexer(pd.Index(labels))), order


@cache
def _plugin_code_digest(kind: type[Kind]) -> str | None:
    """Return a hash of a plug-in's code, or None for a built-in kind.

    It is part of a board's identity, so scores from two versions of the code are never ranked
    together.
    """
    return None if kind.__module__.startswith("gaitbench.") else plugin_digest(kind)[:12]
