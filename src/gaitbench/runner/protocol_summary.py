"""Listing and explaining protocols."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..harness.errors import GaitbenchError
from ..protocols.dataset_view import open_dataset_view
from ..protocols.protocol import Protocol, all_protocols, available, find_protocols, one_protocol
from ..protocols.split import InapplicableError
from ..terminal import Terminal


@dataclass(frozen=True)
class ProtocolSummary:
    """A protocol. Its counts, audit and completeness are there once its data has been added."""

    name: str
    description: str
    definition: dict[str, Any]
    counts: pd.DataFrame
    audit: list[str]
    marks: list[str]


def list_protocols(pattern: str | None = None) -> pd.DataFrame:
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


def show_protocol(name: str, *, quiet: bool = False) -> ProtocolSummary:
    """Describe one protocol, by its name or its file, with its counts and leak audit."""
    return summarise(one_protocol(name), quiet=quiet)


def summarise(protocol: Protocol, *, quiet: bool = False) -> ProtocolSummary:
    known = protocol.name, protocol.kind.description, protocol.kind.definition()
    if protocol.dataset not in available():
        advice = f"For counts and the audit, add {protocol.dataset}: gaitbench data add PATH"
        return ProtocolSummary(*known, pd.DataFrame(), [advice], [])
    try:
        with Terminal(quiet=quiet) as terminal:
            material = open_dataset_view(protocol.dataset, terminal.progress)
            applied = protocol.on(material)
    except InapplicableError as error:
        raise GaitbenchError(f"{protocol.name} can't be scored: {error}.") from None
    marks = {
        "synthetic data": material.synthetic,
        "composed scenes": material.composed and protocol.kind.in_scenes,
        "partial copy": not applied.complete(),
        "leaky split": applied.audit.leaky or bool(applied.audit.undeclared),
    }
    counts = pd.DataFrame(applied.counts())
    return ProtocolSummary(*known, counts, applied.audit.findings, [m for m in marks if marks[m]])


def _origin(protocol: Protocol) -> str:
    return "leaky" if protocol.kind.shares else protocol.kind.origin
