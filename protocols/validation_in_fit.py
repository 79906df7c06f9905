"""The validation set that `train.split()` gives inside `fit`. It holds training walks only."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..harness.arrays import Ints
from ..harness.data.recordings import LABELS
from ..harness.execution.messages import Outputs, Request
from ..harness.hashing import fingerprint
from ..harness.plugin.training import PackedValidation
from .dataset_view import DatasetView
from .kinds.walks.walk_kind import WalkKind
from .protocol import Protocol, protocols_of, validation_variant
from .split import InapplicableError, Pairing, Split


@dataclass(frozen=True)
class ValidationScorer:
    """Scores a model in its worker. The split's rows are positions in the training set."""

    kind: WalkKind
    walks: pd.DataFrame
    split: Split

    def score(self, role: str, answer: Callable[[Request], Outputs]) -> dict[str, float]:
        outputs = [answer(one) for one in self.kind.plan("", self.walks, self.split, role, None)]
        card = self.kind.checked_score(self.walks, self.split, outputs)
        names = dict.fromkeys([*card.headline, *card.metrics])
        return {name: card.metrics[name].value for name in names}


def validation_protocol(protocol: Protocol) -> Protocol | None:
    """Return the protocol that `train.split()` uses.

    Protocols with the same training set all use the first built-in one's, so that they can still
    share a cached fit.
    """

    def training(one: Protocol) -> object:
        return one.kind.train, getattr(one.kind, "label", "subject"), one.kind.validation

    alike = [*protocols_of(protocol.dataset, protocol.entry), protocol]
    return validation_variant(next(one for one in alike if training(one) == training(protocol)))


def validation_for(protocol: Protocol, data: DatasetView, rows: Ints) -> PackedValidation | None:
    """Return what `train.split()` gives a fit on these rows, or None if it has too few people."""
    offered = validation_protocol(protocol)
    if not offered or not isinstance(kind := offered.kind, WalkKind):
        return None
    try:
        split = offered.on(data).split
    except InapplicableError:
        return None

    def places(side: Ints) -> Ints:
        return np.flatnonzero(np.isin(rows, side))

    if not (len(places(split.train)) and len(places(split.probes))):
        return None
    pairings = [Pairing(p.name, places(p.gallery), places(p.probes)) for p in split.pairings]
    columns = sorted({*LABELS, "frames", *kind.columns()})
    walks = data.table("walk")[columns].iloc[rows].reset_index(drop=True)
    sides = [side.tolist() for p in pairings for side in (p.gallery, p.probes)]
    return PackedValidation(
        kept=places(split.train),
        digest=fingerprint(kind.definition(), walks.to_numpy().tolist(), sides),
        content=pickle.dumps(ValidationScorer(kind, walks, Split(places(split.train), pairings))),
    )
