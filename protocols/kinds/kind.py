"""What every kind of protocol has: its keys in TOML, its split, and what it trains and asks."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, model_validator

from ...harness.arrays import Ints
from ...harness.execution.messages import AnyTraining, Training
from ...harness.execution.model_runner import ModelRunner
from ...harness.metrics.scorecard import Scorecard
from ...harness.natural_sort import natural_key
from ...harness.plugin.traits import Traits
from ..dataset_view import DatasetView, Unit
from ..selection import EVERYTHING, Clauses, Selection, select
from ..split import NO_ROWS, InapplicableError, Pairing, Split
from ..validation_split import validation_split

MEAN = "mean"


class Kind(BaseModel, ABC):
    """A protocol as its TOML table gives it. The keys are described in docs/evaluation/protocols.md."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    roles: ClassVar[tuple[str, ...]] = ("recognizer",)
    """The classes that can take part, by preference."""
    trained_roles: ClassVar[tuple[str, ...]] = ("recognizer",)
    """The classes that its training data can be lent to, with `--train-on`."""
    unit: ClassVar[Unit] = "walk"
    in_scenes: ClassVar[bool] = False
    descriptive_keys: ClassVar[set[str]] = {"description", "core", "walks", "needs"}
    """The keys that change no score, and that `like` doesn't copy."""

    kind: str
    version: int = Field(default=1, ge=1)
    description: str = ""
    core: bool = False
    origin: Literal["published", "ours", "user"] = "user"
    walks: int | None = None
    needs: str = ""
    shares: list[Literal["subjects", "walks", "duplicates"]] = []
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
        """Whether it tests on silhouettes of its own making, which no other input matches."""
        return self.in_scenes

    def definition(self) -> dict[str, Any]:
        """Return what decides the scores. Defaults are left out, so new keys change no board."""
        keys = self.model_dump(exclude=self.descriptive_keys, exclude_defaults=True)
        return {**keys, "version": self.version}

    def probe_sets(self) -> dict[str, Clauses]:
        return self.probes or {"": self.probe or EVERYTHING}

    def selections(self) -> dict[str, Clauses]:
        """Return every selection, by its key."""
        own = {"train": self.train, "test": self.test, "probe": self.probe}
        own |= {f"probes.{name}": selection for name, selection in self.probes.items()}
        return {key: selection for key, selection in own.items() if selection is not None}

    def columns(self) -> set[str]:
        """Return the columns that it reads, besides those in its selections."""
        return set()

    def gallery_of(self, name: str) -> Clauses | None:
        return None

    def split(self, walks: pd.DataFrame) -> Split:
        test = select(walks, self.test)

        def rows(selection: Clauses | None, among: Any = True) -> Ints:
            return (
                NO_ROWS if selection is None else np.flatnonzero(select(walks, selection) & among)
            )

        pairings = [
            Pairing(name, rows(self.gallery_of(name), test), rows(probes, test))
            for name, probes in self.probe_sets().items()
        ]
        split = Split(rows(self.train), pairings)
        if not self.validation:
            return split
        sides = {name: (self.gallery_of(name), one) for name, one in self.probe_sets().items()}
        return validation_split(walks, split, sides)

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
    def check(self, walks: pd.DataFrame, split: Split) -> None:
        """Raise InapplicableError if no score is defined on these walks."""

    @abstractmethod
    def evaluate(self, data: DatasetView, split: Split, model: ModelRunner) -> Scorecard:
        """Ask a submission for its outputs, and score them."""


def encode_labels(
    labels: "pd.Series[str]", order: list[str] | None = None
) -> tuple[Ints, list[str]]:
    """Return each label's index in `order`, by default the labels' natural order, or -1."""
    order = sorted(map(str, labels.unique()), key=natural_key) if order is None else order
    return np.asarray(pd.Index(order).get_indexer(pd.Index(labels))), order
