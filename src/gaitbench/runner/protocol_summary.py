"""Listing the protocols, and summarising one."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..harness.errors import GaitbenchError
from ..harness.observer import Observer
from ..harness.results.marks import COMPOSED, LEAKY, PARTIAL, SYNTHETIC
from ..protocols.dataset_view import open_dataset_view
from ..protocols.protocol import Protocol, all_protocols, available, find_protocols, one_protocol
from ..protocols.split import InapplicableError


@dataclass(frozen=True)
class ProtocolSummary:
    """One protocol's definition. It has counts, an audit and marks once its data has been added.

    Attributes:
        name: The protocol's name, such as `casia-b/lt`.
        description: What it measures, in a few sentences.
        definition: Its settings, as in its TOML file.
        counts: The subjects and walks in its training set, its galleries and its probe sets.
        audit: What the check for leaks between training and test data found.
        marks: The words that its board would carry, such as `partial copy`.

    Example:
        >>> gaitbench.show_protocol("walkers/per-view").counts
    """

    name: str
    description: str
    definition: dict[str, Any]
    counts: pd.DataFrame
    audit: list[str]
    marks: list[str]


def list_protocols(pattern: str | None) -> pd.DataFrame:
    """Return a row for each protocol, or for each that fits a pattern."""
    ready = available()
    rows = [
        [
            p.name,
            p.kind.kind,
            p.kind.version,
            p.kind.core,
            p.dataset in ready,
            _origin(p),
            p.kind.description,
        ]
        for p in (find_protocols(pattern) if pattern else all_protocols())
    ]
    columns = ["protocol", "kind", "version", "core", "ready", "split", "description"]
    return pd.DataFrame(rows, columns=columns)


def summarise_protocol(name: str, key: str | None, observer: Observer) -> ProtocolSummary:
    """Describe the protocol with a name. A `key` picks one of the several in a TOML file."""
    if key is None:
        protocol = one_protocol(name)
    else:
        found = {protocol.key: protocol for protocol in find_protocols(name)}
        if key not in found:
            raise GaitbenchError(f"{name} has no protocol {key}. Pick one of: {', '.join(found)}.")
        protocol = found[key]
    known = protocol.name, protocol.kind.description, protocol.kind.definition()
    if protocol.dataset not in available():
        advice = f"For counts and the audit, add {protocol.dataset}: gaitbench data add PATH"
        return ProtocolSummary(*known, pd.DataFrame(), [advice], [])
    try:
        dataset = open_dataset_view(protocol.dataset, observer.progress)
        applied = protocol.on(dataset)
    except InapplicableError as error:
        raise GaitbenchError(f"{protocol.name} can't be scored: {error}.") from None
    marks = {
        SYNTHETIC: dataset.synthetic,
        COMPOSED: dataset.composed and protocol.kind.in_scenes,
        PARTIAL: not applied.complete(),
        LEAKY: applied.audit.leaky or bool(applied.audit.undeclared),
    }
    counts = pd.DataFrame(applied.counts())
    labels = [mark.label for mark, applies in marks.items() if applies]
    return ProtocolSummary(*known, counts, applied.audit.findings, labels)


def _origin(protocol: Protocol) -> str:
    return "leaky" if protocol.kind.shares else protocol.kind.origin
