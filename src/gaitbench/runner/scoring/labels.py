"""Turning the labels that other tools save into the ones that a protocol reads."""

import numpy as np
import pandas as pd

from ...harness.data.readers.path_labels import PathPattern
from ...harness.errors import GaitbenchError
from ...harness.metrics.identification.labels import JUNK, find_junk
from ...protocols.datasets.spec import DATASETS
from ...protocols.protocol import Protocol

OWN_ROLES = "embeddings"
"""The data set of outputs that name no protocol, and have roles of their own."""


def with_types(where: str, walks: pd.DataFrame, protocol: Protocol) -> pd.DataFrame:
    """Convert OpenGait's label, type and view, as `data add` converts the folders of pickles.

    The labels are left as they are if they have a condition or a run already.
    """
    if "type" not in walks or (walks[["condition", "run"]] != "").any(axis=None):
        return walks
    if protocol.entry.general:
        return walks.assign(condition=walks["type"])
    patterns = DATASETS[protocol.entry.dataset].pickle_patterns
    if not patterns and "role" in walks:
        return walks.assign(condition=walks["type"])
    paths = (walks["subject"] + "/" + walks["type"] + "/" + walks["view"]).str.rstrip("/")
    rows = [_labels(where, path, patterns, protocol) for path in paths]
    return walks.assign(**pd.DataFrame(rows, walks.index).fillna(""))


def _labels(
    where: str, path: str, patterns: list[PathPattern], protocol: Protocol
) -> dict[str, str]:
    for pattern in patterns:
        if labels := pattern.labels(path):
            return labels
    raise GaitbenchError(
        f"{where} has a walk whose label, type and view are {path!r}, which gaitbench can't "
        f"convert for {protocol.entry.title}. Give subject, condition, run and view, as "
        "docs/data/datasets.md lists them."
    )


def without_junk(walks: pd.DataFrame, protocol: Protocol) -> tuple[pd.DataFrame, list[str]]:
    """Take junk out of the gallery, and return the walks and a note on subject -1, if it is there.

    Market-1501's rules hold for outputs with roles and cameras that name no protocol.
    """
    subjects = walks["subject"].to_numpy(str)
    if JUNK not in subjects:
        return walks, []
    if protocol.dataset != OWN_ROLES or "camera" not in walks:
        return walks, [
            "Subject -1 is scored as a person. It is left out as junk only if the outputs have "
            "cameras and name no protocol."
        ]
    gallery, probes = (np.flatnonzero(walks["role"] == role) for role in ("gallery", "probe"))
    junk, note = find_junk(subjects[gallery], subjects[probes])
    kept = ~np.isin(np.arange(len(walks)), gallery[junk])
    return walks.assign(role=walks["role"].where(kept, "")), [note] if note else []
