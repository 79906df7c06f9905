"""Making a competition's key from a protocol."""

import secrets

import numpy as np

from ...harness.errors import GaitbenchError
from ..dataset_view import DatasetView
from ..inputs.dataset_inputs import known_inputs
from ..kinds.walks.identification import MAX_RANK, Identification
from ..protocol import AppliedProtocol
from ..split import InapplicableError, Split
from .grading import grade
from .key import PRIVATE, PUBLIC, CompetitionKey, Rules
from .predictions import Predictions

_COLUMNS = {"subject", "condition", "run", "view", "digest"}


def create_key(
    name: str, applied: AppliedProtocol, data: DatasetView, rules: Rules
) -> CompetitionKey:
    """Check a protocol and its rules, and return a key with a new random secret."""
    protocol, split = applied.protocol, applied.split
    _check_rules(rules)
    if type(protocol.kind) is not Identification:
        raise InapplicableError(f"it is a {protocol.kind.kind} protocol, not one of identification")
    split = split if rules.training else Split(split.train[:0], split.pairings)
    for side, rows in (("gallery", split.gallery), ("training set", split.train)):
        if shared := len(np.intersect1d(rows, split.probes if side == "gallery" else split.test)):
            raise InapplicableError(
                f"{shared:,} of the walks that it tests are in its {side} too, which would give "
                "their labels away. Write a protocol whose sides are apart"
            )
    inputs = (*rules.inputs, "silhouettes") if rules.heights else tuple(rules.inputs)
    data.check_inputs(inputs, split)
    rows = np.union1d(split.train, split.test)
    walks = applied.walks.iloc[rows][sorted(_COLUMNS | protocol.kind.columns())].astype(str)
    key = CompetitionKey(
        name=name,
        secret=secrets.token_hex(32),
        rules=rules,
        dataset=protocol.dataset,
        protocol=protocol.name,
        definition=protocol.kind.definition(),
        complete=applied.complete(),
        synthetic=data.synthetic,
        leaky=applied.audit.leaky,
        form=list(data.form(inputs)),
        rows=rows.tolist(),
        walks={str(column): walks[column].tolist() for column in walks},
        train=rows.searchsorted(split.train).tolist(),
        sets={
            p.name: (rows.searchsorted(p.gallery).tolist(), rows.searchsorted(p.probes).tolist())
            for p in split.pairings
        },
    )
    for part in (PUBLIC, PRIVATE):
        try:
            grade(key, Predictions.all_tied(key.sides), part)
        except InapplicableError:
            raise InapplicableError(
                f"with --public {rules.public:g}, no {part} probe can be scored. Pick another share"
            ) from None
    return key


def _check_rules(rules: Rules) -> None:
    known = known_inputs()
    faults = {
        f"--public is {rules.public:g}. Give a share of the subjects, such as 0.3.": (
            not 0 < rules.public < 1
        ),
        f"--ranks is {rules.ranks}. Give 1 to {MAX_RANK}.": not 1 <= rules.ranks <= MAX_RANK,
        f"--entries is {rules.entries}. Give 1 or more.": (
            rules.entries is not None and rules.entries < 1
        ),
        f"Give --input among: {', '.join(known)}.": not set(rules.inputs) <= set(known),
    }
    if any(faults.values()):
        raise GaitbenchError("\n".join(text for text, holds in faults.items() if holds))
