"""The organiser's key, which ties the anonymous ids in an export to the true labels."""

import base64
import hmac
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ...harness.arrays import Bools, Ints
from ..kinds.kind import encode_labels
from ..kinds.walks.identification import Identification
from ..kinds.walks.search import Grid
from ..split import Pairing, Split
from .export_format import FORMAT, ID_LENGTH

PUBLIC, PRIVATE, ALL = PARTS = ("public", "private", "all")


class Rules(BaseModel):
    """What an organiser chooses. `entries` is the most that one team may send."""

    public: float
    ranks: int
    entries: int | None
    heights: list[int]
    inputs: list[str]
    training: bool


class KnownIds(NamedTuple):
    """The ids that predictions may hold, each with its row."""

    probes: dict[str, int]
    galleries: dict[str, dict[str, int]]


class CompetitionKey(BaseModel):
    """A competition's secret, rules, protocol and labels. It is stored as key.json.

    It holds all that scoring needs, so it still works after the data set is removed. `walks` holds
    the labels of the protocol's walks, by column, and `rows` their rows in the data set. `train`,
    and each set's gallery and probes, are positions in `rows`.
    """

    format: int = FORMAT
    name: str
    secret: str
    rules: Rules
    dataset: str
    protocol: str
    definition: dict[str, Any]
    complete: bool
    synthetic: bool
    leaky: bool
    form: list[str] = []
    rows: list[int]
    walks: dict[str, list[str]]
    train: list[int]
    sets: dict[str, tuple[list[int], list[int]]]

    def opaque(self, letter: str, value: object) -> str:
        """Return an anonymous id for a value. It starts with a letter, so spreadsheets keep it."""
        code = hmac.digest(bytes.fromhex(self.secret), f"{letter} {value}".encode(), "sha256")
        return letter + base64.b32encode(code[:10]).decode().lower()[: ID_LENGTH - 1]

    @cached_property
    def kind(self) -> Identification:
        return Identification.model_validate(self.definition)

    @cached_property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.walks)

    @cached_property
    def split(self) -> Split:
        sets = [
            Pairing(name, *(np.array(side, np.int64) for side in sides))
            for name, sides in self.sets.items()
        ]
        return Split(np.array(self.train, np.int64), sets)

    @cached_property
    def grid(self) -> Grid:
        """The cells, made from the test walks alone as in `submit`, with codes for every walk."""
        test, split = self.split.test, self.split
        sets = [
            Pairing(p.name, test.searchsorted(p.gallery), test.searchsorted(p.probes))
            for p in split.pairings
        ]
        grid = self.kind.grid(self.table.iloc[test], sets)
        codes = np.full((2, len(self.rows)), -1)
        codes[:, test] = grid.row_of, grid.column_of
        return Grid(grid.rows, grid.columns, codes[0], codes[1], grid.counted)

    @cached_property
    def ids(self) -> list[str]:
        """Each walk's id. It starts with p for a probe, t for a training walk, or else w."""
        letters = np.full(len(self.rows), "w")
        letters[self.split.probes], letters[self.split.train] = "p", "t"
        return [self.opaque(letter, row) for row, letter in enumerate(letters)]

    @cached_property
    def galleries(self) -> dict[str, Ints]:
        """Each distinct list of walks that some probe is matched with, such as one view's."""
        lists = (
            pairing.gallery[self.grid.column_of[pairing.gallery] == column]
            for pairing in self.split.pairings
            for column in range(len(self.grid.columns) if len(pairing.probes) else 0)
        )
        return dict(sorted({self.gallery_id(rows): rows for rows in lists if len(rows)}.items()))

    def gallery_id(self, rows: Ints) -> str:
        return self.opaque("g", rows.tolist())

    @cached_property
    def sides(self) -> KnownIds:
        def by_id(rows: Ints) -> dict[str, int]:
            return dict(sorted((self.ids[row], row) for row in rows.tolist()))

        galleries = {name: by_id(rows) for name, rows in self.galleries.items()}
        return KnownIds(by_id(self.split.probes), galleries)

    @cached_property
    def depth(self) -> int:
        """How many walks a row lists: the ranks, and as many as `exclude_same` can remove."""
        spare = 0
        if camera := self.kind.exclude_same:
            sizes = (
                self.table.iloc[rows].groupby(["subject", camera]).size().max()
                for rows in self.galleries.values()
            )
            spare = int(max(sizes))
        return min(self.rules.ranks + spare, max(map(len, self.galleries.values())))

    @cached_property
    def public(self) -> Bools:
        """Which walks are public. Whole subjects are, so a board tells nothing of the others."""
        subjects = self.table["subject"]
        drawn = sorted(set(subjects.iloc[self.split.probes]), key=lambda s: self.opaque("d", s))
        return subjects.isin(drawn[: round(self.rules.public * len(drawn))]).to_numpy()

    def part(self, name: str) -> Split:
        """Return the protocol's split with the public probes, the private ones or all."""
        others = self.public != (name == PUBLIC) if name != ALL else np.zeros(0, bool)
        return self.split.without_test(np.zeros(0, np.int64), np.flatnonzero(others))

    @cached_property
    def subjects(self) -> tuple[Ints, list[str]]:
        """Each walk's code, or -1 if it is only trained on, and the tested subjects' names."""
        labels = self.table["subject"]
        return encode_labels(labels, encode_labels(labels.iloc[self.split.test])[1])
